#pragma once

#include "fetchop/operators/basic.hpp"

/// Operators that combine values by key. A key that is out of range is a fault.
namespace fetchop::operators {

/// `(in keys[n], out counts[bins])`
template <std::integral Key = i32, std::integral Count = u32>
Operator bincount() {
  Builder k{"bincount"};
  const auto keys = k.in<Key>("keys", {"n"});
  const auto counts = k.out<Count>("counts", {"bins"});
  k.parallel(keys.size(), [&](const Index& i) { counts[keys[i]] += 1; });
  return Operator{k.finish()}.with({.indices = {"keys"}, .counts = {"counts"}});
}

/// `(in keys[n], in values[n], inout target[bins])`
template <ElementType T, std::size_t Rank = 1, std::integral Key = i32>
Operator index_add() {
  using Rows = detail::Rows<Rank>;
  Builder k{"index_add"};
  const auto keys = k.in<Key>("keys", {"n"});
  const auto values = Rows::template in<T>(k, "values", "n");
  const auto target = Rows::template inout<T>(k, "target", "bins");
  Rows::parallel(
      k, "n", [&](const Index& i, const auto&... j) { target(keys[i], j...) += values(i, j...); });
  return Operator{k.finish()}.with({.indices = {"keys"}});
}

enum class Reduce : u8 { sum, product, mean, min, max, argmin, argmax };

namespace detail {

template <class T, AtomicOp Combine, std::size_t Rank, class Key>
Operator scatter() {
  Builder k{"scatter_reduce"};
  const auto keys = k.in<Key>("keys", {"n"});
  const auto values = Rows<Rank>::template in<T>(k, "values", "n");
  const auto result = Rows<Rank>::template out<T>(k, "result", "bins", empty_value<T>(Combine));
  Rows<Rank>::parallel(k, "n", [&](const Index& i, const auto&... j) {
    AtomicOperation<Combine>{}(result.at(keys[i], j...), values(i, j...));
  });
  return Operator{k.finish()}.with({.indices = {"keys"}});
}

template <class T, std::size_t Rank>
Operator means() {
  static_assert(is_float(scalar_of<T>), "a mean needs floats");
  using Number = ComponentOf<Wide<T>>;
  Builder k{"means"};
  const auto sums = Rows<Rank>::template in<Wide<T>>(k, "sums", "bins");
  const auto counts = k.in<u32>("counts", {"bins"});
  const auto result = Rows<Rank>::template out<T>(k, "result", "bins");
  Rows<Rank>::parallel(k, "bins", [&](const Index& bin, const auto&... j) {
    result(bin, j...) = cast<ComponentOf<T>>(sums(bin, j...) / cast<Number>(max(counts[bin], 1)));
  });
  return Operator{k.finish()};
}

/// The lowest index at which each bin's best value stands, or all ones.
template <ScalarType T, std::size_t Rank, class Key>
Operator first_winners() {
  Builder k{"first_winners"};
  const auto keys = k.in<Key>("keys", {"n"});
  const auto values = Rows<Rank>::template in<T>(k, "values", "n");
  const auto best = Rows<Rank>::template in<T>(k, "best", "bins");
  const auto first = Rows<Rank>::template out<u32>(k, "first", "bins", ~u32{0});
  Rows<Rank>::parallel(k, "n", [&](const Index& i, const auto&... j) {
    const auto key = keys[i];
    k.if_(values(i, j...) == best(key, j...),
          [&] { atomic_min(first.at(key, j...), item_number(i)); });
  });
  return Operator{k.finish()};
}

}  // namespace detail

/// `(in keys[n], in values[n], out result[bins])`. An empty bin gets 0 for `sum` and `mean`, 1 for
/// `product`, and the type's extreme for `min` and `max`. `argmin` and `argmax` give the lowest
/// index of the best value as an `i64`, or -1. NaN never wins.
template <ElementType T, Reduce How = Reduce::sum, std::size_t Rank = 1, std::integral Key = i32>
Operator scatter_reduce() {
  constexpr AtomicOp combine = How == Reduce::product                        ? AtomicOp::mul
                               : How == Reduce::min || How == Reduce::argmin ? AtomicOp::min
                               : How == Reduce::max || How == Reduce::argmax ? AtomicOp::max
                                                                             : AtomicOp::add;
  if constexpr (How != Reduce::mean && How < Reduce::argmin) {
    return detail::scatter<T, combine, Rank, Key>();
  } else {
    Graph g{"scatter_reduce"};
    const Wire keys = g.in<Key>("keys", {"n"});
    const Wire values = detail::Rows<Rank>::template in<T>(g, "values", "n");
    const Feed bins = named("bins", g.extent("bins"));
    using Combined = std::conditional_t<How == Reduce::mean, detail::Wide<T>, T>;
    const Wire combined = g.apply(detail::scatter<Combined, combine, Rank, Key>(),
                                  {keys, detail::converted<Combined, T, Rank>(g, values), bins});
    if constexpr (How == Reduce::mean) {
      const Wire counts = g.apply(bincount<Key>(), {keys, bins});
      g.output("result", g.apply(detail::means<T, Rank>(), {combined, counts}));
    } else {
      const Wire first = g.apply(detail::first_winners<T, Rank, Key>(), {keys, values, combined});
      const auto with_sign = [](const Value<u32>& index) { return cast<i64>(cast<i32>(index)); };
      g.output("result", g.apply(map<u32, Rank>(with_sign), {first}));
    }
    return g.finish().with({.indices = {"keys"}});
  }
}

enum class Boundary : u8 { checked, periodic };

/// Cloud-in-cell: `(in positions[n], in weights[n], out grid[n0, n1, ...])`. Node j lies at the
/// coordinate j, and each weight is spread linearly over the nodes around its position.
template <ScalarType T, std::size_t Dimensions = 3, ElementType Weight = T>
Operator deposit(Boundary boundary = Boundary::checked) {
  return [&]<std::size_t... Axis>(std::index_sequence<Axis...>) {
    Builder k{"deposit"};
    const auto positions = k.in<detail::Point<T, Dimensions>>("positions", {"n"});
    const auto weights = k.in<Weight>("weights", {"n"});
    const auto grid = k.out<Weight>("grid", {"n" + std::to_string(Axis)...});
    k.parallel(positions.size(), [&](const Index& i) {
      const auto position = positions[i];
      const auto weight = weights[i];
      const auto neighbours = [&](std::size_t axis) {
        const auto x = detail::coordinate(position, axis);
        const auto nodes = cast<T>(grid.extent(axis));
        const auto corners = [](const auto& low, const auto& high, const auto& beyond) {
          return std::array{std::pair{cast<i32>(low), 1 - beyond},
                            std::pair{cast<i32>(high), beyond}};
        };
        if (boundary == Boundary::checked) {
          // A position on the last node lies at the far end of the last cell.
          const auto is_last = x == nodes - 1;
          const auto low = stop_grad(select(is_last, max(x - 1, 0), floor(x)));
          return corners(low, select(is_last, x, low + 1), x - low);
        }
        // The rest is exact. If the quotient is more than one off, it is out of range, and faults.
        const auto rest = fma(-floor(floor(x) / nodes), nodes, floor(x));
        const auto low = select(rest < 0, rest + nodes, select(rest >= nodes, rest - nodes, rest));
        return corners(low, select(low + 1 == nodes, 0, low + 1), x - floor(x));
      };
      const std::array<decltype(neighbours(0)), Dimensions> around{neighbours(Axis)...};
      for (std::size_t corner = 0; corner < 1U << Dimensions; ++corner) {
        const std::array chosen{around[Axis][corner >> (Dimensions - 1 - Axis) & 1]...};
        grid(chosen[Axis].first...) +=
            weight * cast<ComponentOf<Weight>>((... * chosen[Axis].second));
      }
    });
    return Operator{k.finish()};
  }(std::make_index_sequence<Dimensions>{});
}

}  // namespace fetchop::operators
