#pragma once

#include "fetchop/operators/rows.hpp"

/// Operators over the elements of arrays. With a `Rank` above 1, arrays have that many dimensions.
namespace fetchop::operators {

/// `(in x, out y)`, where `function` makes a device value of another.
template <ElementType T, std::size_t Rank = 1, class Function>
Operator map(Function function) {
  using Rows = detail::Rows<Rank>;
  using Result = typename std::invoke_result_t<Function, Value<T>>::value_type;
  Builder k{"map"};
  const auto x = Rows::template in<T>(k, "x", "n");
  const auto y = Rows::template out<Result>(k, "y", "n");
  Rows::parallel(k, "n", [&](const auto&... at) { y(at...) = function(x(at...)); });
  return Operator{k.finish()};
}

/// `(in a, in b, out y)`
template <ElementType A, ElementType B, std::size_t Rank = 1, class Function>
Operator map(Function function) {
  using Rows = detail::Rows<Rank>;
  using Result = typename std::invoke_result_t<Function, Value<A>, Value<B>>::value_type;
  Builder k{"map"};
  const auto a = Rows::template in<A>(k, "a", "n");
  const auto b = Rows::template in<B>(k, "b", "n");
  const auto y = Rows::template out<Result>(k, "y", "n");
  Rows::parallel(k, "n", [&](const auto&... at) { y(at...) = function(a(at...), b(at...)); });
  return Operator{k.finish()};
}

namespace detail {

/// The type in which sums of `T` are kept.
template <class T>
using Wide = WithComponents<T, promoted(scalar_of<T>)>;

/// The array with the components of `To`.
template <class To, class From, std::size_t Rank = 1>
Wire converted(Graph& g, const Wire& array) {
  if (std::same_as<To, From>) return array;
  return g.apply(map<From, Rank>([](const auto& x) { return cast<ComponentOf<To>>(x); }), {array});
}

}  // namespace detail

/// `(in source[m], in indices[n], out gathered[n])`
template <ElementType T, std::size_t Rank = 1, std::integral Key = i32>
Operator gather() {
  using Rows = detail::Rows<Rank>;
  Builder k{"gather"};
  const auto source = Rows::template in<T>(k, "source", "m");
  const auto indices = k.in<Key>("indices", {"n"});
  const auto gathered = Rows::template out<T>(k, "gathered", "n");
  Rows::parallel(k, "n", [&](const Index& i, const auto&... j) {
    gathered(i, j...) = source(indices[i], j...);
  });
  return Operator{k.finish()}.with({.indices = {"indices"}});
}

/// `(in x, out result[1])`, for `add`, `mul`, `min` or `max`.
template <ElementType T, AtomicOp Combine = AtomicOp::add, std::size_t Rank = 1>
Operator reduce() {
  static_assert(Combine == AtomicOp::add || Combine == AtomicOp::mul || Combine == AtomicOp::min ||
                    Combine == AtomicOp::max,
                "reduce takes add, mul, min or max");
  using Rows = detail::Rows<Rank>;
  Builder k{"reduce"};
  const auto x = Rows::template in<T>(k, "x", "n");
  const auto result = k.out<T>("result", {1}, detail::empty_value<T>(Combine));
  Rows::parallel(k, "n",
                 [&](const auto&... at) { AtomicOperation<Combine>{}(result.at(0), x(at...)); });
  return Operator{k.finish()};
}

}  // namespace fetchop::operators
