#pragma once

#include "fetchop/operators/reductions.hpp"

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

enum class Reduce : u8 {
  sum,
  product,
  mean,
  min,
  max,
  argmin,
  argmax,
  variance,
  min_or_nan,
  max_or_nan
};

namespace detail {

/// `(in keys[n], in values[n], out result[bins])`, whose cells start as `empty`. `update` takes the
/// address of a cell, a value, and the value's index.
template <class T, class Cell, std::size_t Rank, class Key>
Operator scatter_by(ComponentOf<Cell> empty, auto update) {
  Builder k{"scatter_reduce"};
  const auto keys = k.in<Key>("keys", {"n"});
  const auto values = Rows<Rank>::template in<T>(k, "values", "n");
  const auto result = Rows<Rank>::template out<Cell>(k, "result", "bins", empty);
  Rows<Rank>::parallel(k, "n", [&](const Index& i, const auto&... j) {
    const auto cell = result.at(keys[i], j...);
    update(cell, Value<T>{values(i, j...)}, i);
  });
  return Operator{k.finish()}.with({.indices = {"keys"}});
}

template <class T, AtomicOp Combine, std::size_t Rank, class Key>
Operator scatter() {
  return scatter_by<T, T, Rank, Key>(empty_value<T>(Combine),
                                     [](const auto& cell, const Value<T>& value, const Index&) {
                                       AtomicOperation<Combine>{}(cell, value);
                                     });
}

template <class T, AtomicOp Extreme, std::size_t Rank, class Key>
Operator scatter_extremes_or_nan() {
  return scatter_by<T, T, Rank, Key>(
      empty_value<T>(Extreme), [](const auto& cell, const Value<T>& value, const Index&) {
        atomic_reduce(cell, extreme_or_nan<ComponentOf<T>, Extreme>(), value);
      });
}

/// A `scatter_reduce` of several operators. `connect` takes the graph, the keys, the values and the
/// number of bins, and returns the result.
template <class T, std::size_t Rank, class Key>
Operator scatter_graph(auto connect) {
  Graph g{"scatter_reduce"};
  const Wire keys = g.in<Key>("keys", {"n"});
  const Wire values = Rows<Rank>::template in<T>(g, "values", "n");
  g.output("result", connect(g, keys, values, named("bins", g.extent("bins"))));
  return g.finish().with({.indices = {"keys"}});
}

/// One pass over the items, as `scatter_by` makes it, and then `result_of` each cell.
template <class T, class Cell, std::size_t Rank, class Key>
Operator scatter_and_map(ComponentOf<Cell> empty, auto update, auto result_of) {
  return scatter_graph<T, Rank, Key>([&](Graph& g, const Wire& keys, const Wire& values,
                                         const Feed& bins) {
    const Wire cells = g.apply(scatter_by<T, Cell, Rank, Key>(empty, update), {keys, values, bins});
    return g.apply(map<Cell, Rank>(result_of), {cells});
  });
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

template <class T, std::size_t Rank, class Key>
Operator scatter_means() {
  return scatter_graph<T, Rank, Key>(
      [](Graph& g, const Wire& keys, const Wire& values, const Feed& bins) {
        const Wire sums = g.apply(scatter<Wide<T>, AtomicOp::add, Rank, Key>(),
                                  {keys, converted<Wide<T>, T, Rank>(g, values), bins});
        return g.apply(means<T, Rank>(), {sums, g.apply(bincount<Key>(), {keys, bins})});
      });
}

template <class T, std::size_t Rank, class Key>
Operator scatter_variances() {
  static_assert(ScalarType<T> && is_float(scalar_of<T>), "a variance needs scalar floats");
  const auto update = [](const auto& cell, const Value<T>& value, const Index&) {
    atomic_reduce(cell, pooled_moments(), make<Moments>(1, cast<f64>(value), 0));
  };
  const auto variance = [](const Value<Moments>& bin) {
    return cast<T>(bin.z() / max(bin.x(), 1));
  };
  return scatter_and_map<T, Moments, Rank, Key>(0, update, variance);
}

template <ScalarType T, AtomicOp Extreme, std::size_t Rank, class Key>
Operator scatter_winners() {
  const auto update = [](const auto& cell, const Value<T>& value, const Index& i) {
    if constexpr (ScalarType<Candidate<T>>) {
      atomic_min(cell, candidate<Extreme>(value, i));
    } else {
      atomic_reduce(cell, least_pair(), candidate<Extreme>(value, i));
    }
  };
  return scatter_and_map<T, Candidate<T>, Rank, Key>(no_candidate, update, index_of<T>);
}

}  // namespace detail

/// `(in keys[n], in values[n], out result[bins])`. An empty bin gets 0 for `sum`, `mean` and
/// `variance`, 1 for `product`, and the type's extreme for the minima and maxima. `argmin` and
/// `argmax` give the lowest index of the best value as an `i64`, or -1. NaN never wins, except in
/// `min_or_nan` and `max_or_nan`. `variance` divides by the count, and needs `f64` on the device.
template <ElementType T, Reduce How = Reduce::sum, std::size_t Rank = 1, std::integral Key = i32>
Operator scatter_reduce() {
  constexpr AtomicOp combine =
      How == Reduce::product                                                     ? AtomicOp::mul
      : How == Reduce::min || How == Reduce::argmin || How == Reduce::min_or_nan ? AtomicOp::min
      : How == Reduce::max || How == Reduce::argmax || How == Reduce::max_or_nan ? AtomicOp::max
                                                                                 : AtomicOp::add;
  if constexpr (How == Reduce::mean) {
    return detail::scatter_means<T, Rank, Key>();
  } else if constexpr (How == Reduce::variance) {
    return detail::scatter_variances<T, Rank, Key>();
  } else if constexpr (How == Reduce::argmin || How == Reduce::argmax) {
    return detail::scatter_winners<T, combine, Rank, Key>();
  } else if constexpr (How == Reduce::min_or_nan || How == Reduce::max_or_nan) {
    return detail::scatter_extremes_or_nan<T, combine, Rank, Key>();
  } else {
    return detail::scatter<T, combine, Rank, Key>();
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
