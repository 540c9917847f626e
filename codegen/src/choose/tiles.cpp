#include "choose/tiles.hpp"

#include <bit>

#include "atomics/accumulator.hpp"
#include "atomics/record_exchange.hpp"

namespace fetchop {

namespace {

/// At most so much local memory holds one value for each lane: to fold registers, to scan tickets,
/// or as the spare record of a wide reduction.
i64 exchange_bytes(const Analysis& analysis) {
  // Scalars of one size share an array.
  constexpr i64 one_of_each_size = 1 + 2 + 4 + 8;
  i64 bytes = one_of_each_size;
  const auto takes_tickets = [](const ArrayEffects& effects) {
    return effects.fixed_cells && effects.used_old_value != Id::none;
  };
  if (std::ranges::any_of(analysis.effects, takes_tickets))
    bytes += bytes_of(Scalar::u32) + bytes_of(Scalar::u64);
  for (const Symbol& array : analysis.kernel.symbols) {
    if (cell_width(array) > 1) bytes += RecordExchange::bytes_of_record(*array.monoid);
  }
  return bytes * analysis.lanes;
}

i64 bytes_per_cell(const Analysis& analysis, SymbolId array) {
  const Accumulator accumulator{analysis, array};
  if (accumulator.width() == 1) return accumulator.bytes();
  return bytes_of(Scalar::u32) + RecordExchange::bytes_of_record(accumulator.monoid());
}

}  // namespace

bool has_room_to_fold(const Analysis& analysis) {
  return analysis.runs_in_chunks() ||
         declared_bytes(analysis.kernel, Role::local) + exchange_bytes(analysis) <=
             analysis.target.local_bytes;
}

void share_local_memory(const Analysis& analysis, const LaunchSizes& sizes, Schedule& schedule) {
  const MachineModel& model = analysis.model();
  const auto is_tiled = [&](SymbolId id) {
    return has_tile(analysis, schedule.arrays[id].strategy);
  };
  const auto is_small = [&](SymbolId id) {
    return sizes.arrays[id].cells <= model.small_tile_cells;
  };

  i64 small = 0;
  i64 large = 0;
  for (const SymbolId id : schedule.arrays.keys()) {
    schedule.arrays[id].tile_cells = 0;
    if (is_tiled(id)) (is_small(id) ? small : large) += bytes_per_cell(analysis, id);
  }
  if (small + large == 0) return;

  const i64 taken = declared_bytes(analysis.kernel, Role::local) +
                    std::max(model.reserved_local_bytes, exchange_bytes(analysis));
  const i64 room =
      std::max<i64>(std::min(analysis.target.local_bytes, model.max_local_bytes) - taken, 0);
  const i64 equal_share = room / (small + large);
  // Small arrays leave to large ones what they would only use for more replicas.
  const bool shares_equally = large == 0 || equal_share <= model.small_tile_cells;
  for (const SymbolId id : schedule.arrays.keys()) {
    if (!is_tiled(id)) continue;
    schedule.arrays[id].tile_cells = shares_equally ? equal_share
                                     : is_small(id)
                                         ? model.small_tile_cells
                                         : (room - small * model.small_tile_cells) / large;
  }
}

i64 replicas_in_tile(const ArrayInLaunch& subject) {
  const i64 room = std::min({subject.tile_cells / std::max<i64>(subject.cells(), 1),
                             subject.model().max_replicas, subject.analysis.lanes});
  return static_cast<i64>(std::bit_floor(static_cast<u64>(std::max<i64>(room, 1))));
}

}  // namespace fetchop
