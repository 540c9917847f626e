#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "analysis/launch_sizes.hpp"
#include "fetchop/compiler/evaluate.hpp"

namespace fetchop {
namespace {

/// The product of some sizes, each of which is checked. `describe` names them in an error.
template <class Describe>
i64 checked_product(const KernelData& kernel, std::span<const i64> sizes, Position where,
                    Describe describe) {
  i64 total = 1;
  // A zero among huge sizes must not hide an overflow in products of the others.
  i64 without_zeros = 1;
  for (const i64 size : sizes) {
    if (size < 0)
      throw ArgumentError{
          kernel.locate(where),
          fmt::format("{} is {} with these arguments, but cannot be negative", describe(), size)};
    without_zeros =
        exactly(Op::mul, without_zeros, std::max<i64>(size, 1)).value_or(Interval::infinity);
    if (without_zeros > max_extent)
      throw ArgumentError{
          kernel.locate(where),
          fmt::format("{} is too large with these arguments; the limit is 2^48 in all",
                      describe())};
    total *= size;
  }
  return total;
}

void require_room_to_count(const KernelData& kernel, SymbolId counts, i64 items) {
  const Symbol& array = kernel[counts];
  const u64 most = Constant::highest(array.type.scalar).bits();
  if (static_cast<u64>(items) <= most) return;
  throw ArgumentError{
      kernel.locate(array.position),
      fmt::format("kernel '{}': {} items are too many to count in '{}', since {} ends at {}; use a "
                  "wider type for the counts",
                  kernel.name, items, array.shown_name(), name_of(array.type.scalar), most)};
}

}  // namespace

LaunchSizes::LaunchSizes(const Analysis& analysis, const LaunchArguments& arguments)
    : largest{arguments.reach}, arrays(analysis.kernel.symbols.size()) {
  const KernelData& kernel = analysis.kernel;
  std::vector<Constant> scalars = arguments.scalars;
  const HostValues values{kernel, scalars};
  std::array<i64, 2 * max_rank> sizes{};
  const auto total = [&](std::size_t count, Position where, auto describe) {
    const std::span used{sizes.data(), count};
    const i64 result = checked_product(kernel, used, where, describe);
    for (const i64 size : used) largest = std::max({largest, size, result});
    return result;
  };

  for (const SymbolId id : kernel.symbols.keys()) {
    const Symbol& symbol = kernel[id];
    if (symbol.role == Role::extent) {
      sizes[0] = scalars[symbol.slot].integer();
      total(1, symbol.position, [&] { return fmt::format("the extent '{}'", symbol.name); });
    } else if (symbol.is_array_parameter()) {
      std::ranges::transform(symbol.extents, sizes.begin(),
                             [&](Id extent) { return values[extent]; });
      const i64 size = total(symbol.extents.size(), symbol.position,
                             [&] { return fmt::format("an extent of '{}'", symbol.name); });
      arrays[id].cells = size / cell_width(symbol);
      arrays[id].bytes = size * bytes_of(symbol.type.scalar);
      arrays[id].widest =
          std::max(size, std::ranges::max(std::span{sizes}.first(symbol.extents.size())));
    }
  }
  std::ranges::transform(kernel.axes, sizes.begin(),
                         [&](Id axis) { return values[kernel[axis][1]]; });
  items = total(kernel.axes.size(), kernel[kernel.launch].position,
                [&] { return fmt::format("a launch bound of kernel '{}'", kernel.name); });
  workers =
      std::clamp<i64>((items + analysis.grain() - 1) / analysis.grain(), 1, analysis.max_workers());

  const auto known_trips = [&](const Node& loop) -> std::optional<double> {
    if (loop.op == Op::for_ &&
        std::ranges::all_of(loop.operands(), [&](Id id) { return values.knows(id); }) &&
        values[loop[2]] != 0) {
      const double length =
          static_cast<double>(values[loop[1]]) - static_cast<double>(values[loop[0]]);
      // The upper half of `u64` looks negative here.
      if (loop.type != Scalar::u64 ||
          std::min({values[loop[0]], values[loop[1]], values[loop[2]]}) >= 0)
        return std::max(0.0, std::ceil(length / static_cast<double>(values[loop[2]])));
    }
    return std::nullopt;
  };
  struct Runs {
    double count;
    bool is_guess;
  };
  std::vector<Runs> runs;
  runs.reserve(analysis.regions.size());
  for (const Analysis::Region& region : analysis.regions) {
    Runs own{static_cast<double>(items), false};
    if (!runs.empty()) {
      const std::optional<double> trips = known_trips(kernel[region.marker]);
      predictable = predictable && trips.has_value();
      own = {runs[region.parent].count * trips.value_or(analysis.model().guessed_trips),
             runs[region.parent].is_guess || !trips};
    }
    runs.push_back(own);
    operations += own.count * static_cast<double>(region.operations);
    arithmetic += own.count * static_cast<double>(region.arithmetic);
    for (const Analysis::Update& update : region.updates) {
      arrays[update.array].updates += own.count;
      arrays[update.array].sure_updates += update.is_sure ? own.count : 0;
      arrays[update.array].most_operands += own.is_guess ? HUGE_VAL : own.count;
    }
  }
  for (const SymbolId id : kernel.symbols.keys()) {
    if (kernel[id].counts_items) require_room_to_count(kernel, id, items);
    if (!arguments.layouts[id].distinct) continue;
    for (const Id counter : analysis.own_counters[id]) {
      const Node& node = kernel[counter];
      const double values_taken = node.op == Op::index ? static_cast<double>(values[node[1]])
                                                       : known_trips(node).value_or(1);
      arrays[id].most_operands /= std::max(values_taken, 1.0);
    }
  }
  for (const SymbolId id : kernel.symbols.keys()) {
    if (analysis.row_counters[id] == Id::none) continue;
    const Node& counter = kernel[analysis.row_counters[id]];
    const double elements = counter.op == Op::for_ ? known_trips(counter).value_or(1)
                                                   : static_cast<double>(values[counter[1]]);
    const i64 cells_each = static_cast<i64>(kernel[id].type.components()) / cell_width(kernel[id]);
    arrays[id].run = std::max(1.0, elements * static_cast<double>(cells_each));
  }
}

}  // namespace fetchop
