#pragma once

#include <limits>

#include "fetchop/expr/host.hpp"
#include "fetchop/operators/graph.hpp"

/// What the ready-made operators share.
namespace fetchop::operators::detail {

template <std::size_t, class T>
using Repeated = T;

/// Arrays of `Rank` dimensions that differ in the first alone, and a domain over one of them.
template <std::size_t Rank, class = std::make_index_sequence<Rank - 1>>
struct Rows;

template <std::size_t Rank, std::size_t... Inner>
struct Rows<Rank, std::index_sequence<Inner...>> {
  static constexpr std::array names{"d1", "d2", "d3"};

  template <class T, class Owner>
  static auto in(Owner& owner, std::string_view name, const Extent& rows) {
    return owner.template in<T>(name, {rows, names[Inner]...});
  }
  template <class T>
  static auto inout(Builder& k, std::string_view name, const Extent& rows) {
    return k.inout<T>(name, {rows, names[Inner]...});
  }
  template <class T, class Initial = T>
  static auto out(Builder& k, std::string_view name, const Extent& rows,
                  const Initial& initial = {}) {
    return k.out<T>(name, {rows, names[Inner]...}, initial);
  }
  /// `body` takes the row, and then the other indices.
  static void parallel(Builder& k, std::string_view rows, auto body) {
    k.parallel(
        {k.extent(rows), k.extent(names[Inner])...},
        [&](const Index& row, const Repeated<Inner, Index>&... rest) { body(row, rest...); });
  }
};

/// What a cell of a reduction holds while nothing has been combined into it.
template <class T>
ComponentOf<T> empty_value(AtomicOp op) {
  using Number = ComponentOf<T>;
  if (op != AtomicOp::min && op != AtomicOp::max) return Number(op == AtomicOp::mul ? 1 : 0);
  if constexpr (is_float(scalar_of<T>)) {
    return Number((op == AtomicOp::min ? 1.0F : -1.0F) * std::numeric_limits<float>::infinity());
  } else {
    return op == AtomicOp::min ? std::numeric_limits<Number>::max()
                               : std::numeric_limits<Number>::min();
  }
}

/// A point with `Dimensions` coordinates: a scalar or a vector.
template <class T, std::size_t Dimensions>
using Point = HostType<scalar_of<T>, static_cast<int>(Dimensions)>;

template <class P>
Value<ComponentOf<P>> coordinate(const Value<P>& point, std::size_t dimension) {
  if constexpr (ScalarType<P>) {
    return point;
  } else {
    return point[dimension];
  }
}

/// An item's index as a `u32`; a fault if it does not fit with room to spare.
inline Value<u32> item_number(const Index& i) { return cast<u32>(bounded(i, i64{1} << 31)); }

}  // namespace fetchop::operators::detail
