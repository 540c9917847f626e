#include "analysis.hpp"

#include <algorithm>

#include "fetchop/compiler/evaluate.hpp"
#include "slice.hpp"

namespace fetchop {
namespace {

constexpr i64 preferred_lanes = 256;

/// How long an operation takes, in additions.
i64 steps_of(Op op) {
  constexpr std::array instructions{Op::sqrt, Op::floor,    Op::ceil,     Op::trunc, Op::rint,
                                    Op::fma,  Op::copysign, Op::popcount, Op::clz};
  if (!is_library_function(op)) return 1;
  return std::ranges::count(instructions, op) > 0 ? 4 : 32;
}

std::vector<Analysis::Region> find_regions(const KernelData& kernel) {
  std::vector<Analysis::Region> regions{{kernel.launch, 0}};
  std::size_t current = 0;
  bool has_jumped = false;
  Id branch_end{};
  for (const Id id : kernel.body()) {
    const Op op = kernel[id].op;
    if (id == kernel[regions[current].marker].end) current = regions[current].parent;
    regions[current].nodes += steps_of(op);
    has_jumped = has_jumped || is_jump(op);
    if (op == Op::if_ || op == Op::else_) branch_end = std::max(branch_end, kernel[id].end);
    if (op == Op::atomic || op == Op::update)
      regions[current].updates.push_back({kernel.array_of(id), !has_jumped && id > branch_end});
    if (is_loop(op)) {
      regions.push_back(
          {id, current, regions[current].copies * unrolled_trips(kernel, id).value_or(0)});
      current = regions.size() - 1;
    }
  }
  return regions;
}

std::vector<Id> find_own_counters(const KernelData& kernel, const ArrayEffects& effects) {
  std::vector<Id> counters = effects.owned ? kernel.axes : std::vector<Id>{};
  const auto indices = kernel[kernel[effects.atomic][0]].operands();
  for (std::size_t at = 0; at < indices.size(); ++at) {
    const Id index = indices[at];
    const auto has_index = [&](Id access) { return kernel[kernel[access][0]][at] == index; };
    if ((kernel[index].op == Op::index || kernel[index].op == Op::for_) &&
        std::ranges::all_of(effects.accesses, has_index) &&
        std::ranges::count(counters, index) == 0)
      counters.push_back(index);
  }
  return counters;
}

Id find_row_counter(const KernelData& kernel, SymbolId array, const ArrayEffects& effects) {
  const std::size_t rank = kernel[array].rank();
  if (effects.atomic == Id::none || rank < 2) return Id::none;
  const auto last_index = [&](Id access) { return kernel[kernel[access][0]][rank - 1]; };
  const Id counter = last_index(effects.atomic);
  const bool counts = (counter == kernel.axes.back() && kernel.axes.size() > 1) ||
                      (kernel[counter].op == Op::for_ && kernel.integer(kernel[counter][2]) == 1);
  const auto has_counter = [&](Id access) { return last_index(access) == counter; };
  return counts && std::ranges::all_of(effects.accesses, has_counter) ? counter : Id::none;
}

}  // namespace

i64 declared_bytes(const KernelData& kernel, Role role) {
  i64 bytes = 0;
  for (const SymbolId id : kernel.symbols.keys()) {
    if (kernel[id].role == role) bytes += kernel.fixed_size(id) * bytes_of(kernel[id].type.scalar);
  }
  return bytes;
}

std::optional<i64> unrolled_trips(const KernelData& kernel, Id loop) {
  constexpr i64 max_trips = 16;
  constexpr i64 max_effects = 48;
  const Node& node = kernel[loop];
  if (node.op != Op::for_ || kernel.has_groups() || kernel.integer(node[2]) != 1)
    return std::nullopt;
  const auto begin = kernel.integer(node[0]);
  const auto end = kernel.integer(node[1]);
  const i64 trips = begin && end ? exactly(Op::sub, *end, *begin).value_or(0) : 0;
  if (trips < 1 || trips > max_trips) return std::nullopt;
  // Only effects that no pass adds or drops are counted, so that every pass gets the same answer.
  i64 effects = 0;
  bool updates = false;
  for (Id id = next(loop); id != node.end; id = next(id)) {
    const Op op = kernel[id].op;
    if (is_jump(op)) return std::nullopt;
    updates = updates || op == Op::atomic;
    effects += op == Op::atomic || op == Op::store || op == Op::assign || op == Op::update ? 1 : 0;
    if (!is_loop(op)) continue;
    const auto inner = unrolled_trips(kernel, id);
    if (!inner) return std::nullopt;
    effects += *inner * *inner;
  }
  return updates && trips * effects <= max_effects ? std::optional{trips} : std::nullopt;
}

std::optional<i64> Analysis::updates_per_item(SymbolId array) const {
  i64 total = 0;
  for (const Region& region : regions) {
    const auto sites = std::ranges::count(region.updates, array, &Update::array);
    if (sites > 0 && region.copies == 0) return std::nullopt;
    total += sites * region.copies;
  }
  return total;
}

Analysis::Analysis(const Kernel& analysed, const Target& for_target,
                   const CompileOptions& with_options, std::vector<Shadow> with_shadows)
    : kernel{*analysed},
      target{for_target},
      options{with_options},
      ranges{kernel},
      effects{analyse_effects(ranges)},
      shadows{std::move(with_shadows)},
      regions{find_regions(kernel)},
      private_bytes{declared_bytes(kernel, Role::private_)},
      uncountable(kernel.symbols.size(), Id::none),
      row_counters(kernel.symbols.size(), Id::none),
      own_counters(kernel.symbols.size()) {
  if (std::min({target.compute_units, target.max_lanes, target.local_bytes}) < 1)
    throw ArgumentError{"a target needs at least one compute unit, one lane and some local memory"};
  has_barrier =
      std::ranges::any_of(kernel.nodes, [](const Node& node) { return node.op == Op::barrier; }) ||
      declared_bytes(kernel, Role::local) > 0;
  lanes = std::clamp<i64>(max_private_bytes_per_group / std::max<i64>(private_bytes, 1), 1,
                          std::min(preferred_lanes, target.max_lanes));
  if (kernel.has_groups()) lanes = kernel.lanes();
  for (const SymbolId id : kernel.symbols.keys()) {
    const ArrayEffects& array = effects[id];
    if (array.used_old_value != Id::none && array.combines_by(AtomicOp::add))
      uncountable[id] = Slice{kernel, array.accesses}.obstacle();
    if (kernel[id].is_global()) row_counters[id] = find_row_counter(kernel, id, array);
    if (is_narrow_sum(id)) own_counters[id] = find_own_counters(kernel, array);
    if (kernel[id].is_global() && array.is_written())
      unrepeatable = std::min({unrepeatable, array.load, array.used_old_value, array.misfit});
  }
}

}  // namespace fetchop
