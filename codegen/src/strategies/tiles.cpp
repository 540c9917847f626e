#include "tiles.hpp"

#include "reduction.hpp"

namespace fetchop {
namespace {

/// More would leave room for too few groups on a compute unit.
constexpr i64 max_local_bytes = 48 << 10;
/// For the driver, and for register accumulators.
constexpr i64 reserved_bytes = 4 << 10;

}  // namespace

i64 tile_capacity(const Analysis& analysis, const Variant& variant, SymbolId array) {
  const i64 room =
      std::max<i64>(std::min(analysis.target.local_bytes, max_local_bytes) - reserved_bytes, 0);
  std::array<i64, 2> bytes_per_cell{};
  for (const SymbolId id : variant.arrays.keys()) {
    if (has_tile(analysis, variant.arrays[id].strategy))
      bytes_per_cell[variant.arrays[id].has_small_tile ? 1 : 0] +=
          bytes_of(Reduction{analysis, id}.type());
  }
  const auto [large, small] = bytes_per_cell;
  const i64 equal_share = room / std::max<i64>(large + small, 1);
  if (equal_share <= small_tile_cells) return equal_share;
  return variant.arrays[array].has_small_tile ? small_tile_cells
                                              : (room - small * small_tile_cells) / large;
}

IrValue local_passes(Frame& frame) {
  std::optional<IrValue> most;
  for (const SymbolId id : frame.variant.arrays.keys()) {
    if (frame.variant.arrays[id].strategy != Strategy::local_copies) continue;
    const IrValue passes =
        frame.cells(id).ceil_div(tile_capacity(frame.analysis, frame.variant, id));
    most = most && Id{*most} != Id{passes} ? most->at_least(passes) : passes;
  }
  return most.value();
}

}  // namespace fetchop
