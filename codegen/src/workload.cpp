#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "choice.hpp"
#include "fetchop/expr/evaluate.hpp"

namespace fetchop {
namespace {

constexpr double guessed_trips = 16;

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

}  // namespace

Workload::Workload(const Analysis& analysis, const Situation& situation)
    : largest{situation.reach}, arrays(analysis.kernel.symbols.size()) {
  const KernelData& kernel = analysis.kernel;
  std::vector<Constant> scalars = situation.scalars;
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
      arrays[id].cells = total(symbol.extents.size(), symbol.position,
                               [&] { return fmt::format("an extent of '{}'", symbol.name); });
      arrays[id].widest = std::max(arrays[id].cells,
                                   std::ranges::max(std::span{sizes}.first(symbol.extents.size())));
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
  const auto trips = [&](const Node& loop) {
    const std::optional<double> known = known_trips(loop);
    predictable = predictable && known.has_value();
    return known.value_or(guessed_trips);
  };
  std::vector<double> runs;
  runs.reserve(analysis.regions.size());
  for (const Analysis::Region& region : analysis.regions) {
    runs.push_back(runs.empty() ? static_cast<double>(items)
                                : runs[region.parent] * trips(kernel[region.marker]));
    steps += runs.back() * static_cast<double>(region.nodes);
    for (const Analysis::Update& update : region.updates) {
      arrays[update.array].updates += runs.back();
      arrays[update.array].sure_updates += update.is_sure ? runs.back() : 0;
    }
  }
  for (const SymbolId id : kernel.symbols.keys()) {
    if (analysis.row_counters[id] == Id::none) continue;
    const Node& counter = kernel[analysis.row_counters[id]];
    const double elements = counter.op == Op::for_ ? known_trips(counter).value_or(1)
                                                   : static_cast<double>(values[counter[1]]);
    arrays[id].run = std::max(1.0, elements * static_cast<double>(kernel[id].type.components()));
  }
}

}  // namespace fetchop
