#pragma once

#include "fetchop/expr/value.hpp"

namespace fetchop {

namespace detail {

/// The type that an operation works in: the scalar of its first device operand of that role, in
/// the shape of its first vector or matrix.
template <Op Operation, class... Arguments>
constexpr Type working_type() {
  constexpr std::array types{described<Arguments>()...};
  constexpr std::array on_device{DeviceValue<Arguments>...};
  Type working = types[leading_operand(Operation)];
  bool settled = false;
  for (std::size_t at = 0; at < types.size(); ++at) {
    if (working.rank() == 0) working = types[at].with(working.scalar);
    if (!settled && on_device[at] && operand_type(Operation, at, Scalar::i8) == Scalar::i8) {
      working.scalar = types[at].scalar;
      settled = true;
    }
  }
  return working;
}

template <Op Operation, class... Arguments>
constexpr Type call_type() {
  constexpr std::array types{described<Arguments>()...};
  constexpr Type working = working_type<Operation, Arguments...>();
  const Type a = types.front();
  const Type b = types.back();
  switch (info(Operation).signature) {
    case Signature::folded: return {working.scalar};
    case Signature::transposed: return a.rank() == 2 ? Type{a.scalar, a.columns, a.rows} : a;
    case Signature::product:
      return a.rank() == 2 ? Type{working.scalar, a.rows, b.columns}
                           : Type{working.scalar, b.columns};
    default: return working.with(result_type(Operation, working.scalar));
  }
}

template <Op Operation, class... Arguments>
auto call(Here where, const Arguments&... arguments) {
  constexpr Scalar working = working_type<Operation, Arguments...>().scalar;
  constexpr bool agree = [] {
    std::size_t at = 0;
    const auto fits = [&at](bool on_device, Scalar given) {
      const Scalar needed = operand_type(Operation, at++, working);
      return !on_device || given == needed || (needed == Scalar::none && is_integer(given));
    };
    return (fits(DeviceValue<Arguments>, described<Arguments>().scalar) && ...);
  }();
  static_assert(agree, "the types differ, and nothing is promoted; convert with cast<T>(x)");
  check_kind<Operation, working>();
  constexpr Type result = call_type<Operation, Arguments...>();
  return Value<HostType<result.scalar, result.rows, result.columns>>{
      apply(Operation, working, {input(arguments, where)...})};
}

template <Op Operation, class... Arguments>
concept Callable = sizeof...(Arguments) == info(Operation).arity && (DeviceValue<Arguments> || ...);

template <class T, class Function>
Lazy lazily(const Input& neighbour, Function& function) {
  return [&] {
    return value_of(neighbour.handle->ir, Operand<T>{function(), neighbour.where}, type_of<T>);
  };
}

}  // namespace detail

#define FETCHOP_FUNCTION(name, operation)                                       \
  template <class A>                                                            \
    requires detail::Callable<Op::operation, A>                                 \
  auto name(const A& a, Here where = Here::current()) {                         \
    return detail::call<Op::operation>(where, a);                               \
  }                                                                             \
  template <class A, class B>                                                   \
    requires detail::Callable<Op::operation, A, B>                              \
  auto name(const A& a, const B& b, Here where = Here::current()) {             \
    return detail::call<Op::operation>(where, a, b);                            \
  }                                                                             \
  template <class A, class B, class C>                                          \
    requires detail::Callable<Op::operation, A, B, C>                           \
  auto name(const A& a, const B& b, const C& c, Here where = Here::current()) { \
    return detail::call<Op::operation>(where, a, b, c);                         \
  }
#define FETCHOP_OWN_NAME(name, ...) FETCHOP_FUNCTION(name, name)

/// Every function of the operation table, under each of its names.
FETCHOP_FUNCTION(mod, mod)
FETCHOP_FUNCTION(select, select)
FETCHOP_FUNCTION(bounded, bounded)
FETCHOP_FUNCTION(stop_grad, stop_grad)
FETCHOP_BUILTINS(FETCHOP_OWN_NAME)
FETCHOP_COMPOSITES(FETCHOP_OWN_NAME)
FETCHOP_ALIASES(FETCHOP_FUNCTION)

#undef FETCHOP_OWN_NAME
#undef FETCHOP_FUNCTION

/// Converts each component. Floats become integers by truncating and saturating.
template <ScalarType To, DeviceValue From>
auto cast(const From& value, Here where = Here::current()) {
  return Value<WithComponents<typename From::value_type, scalar_of<To>>>{
      detail::convert(scalar_of<To>, detail::input(value, where))};
}

/// The same bits as another type of the same size.
template <ScalarType To, DeviceValue From>
auto bitcast(const From& value, Here where = Here::current()) {
  static_assert(bytes_of(scalar_of<To>) == bytes_of(detail::described<From>().scalar),
                "bitcast needs types of one size");
  return Value<WithComponents<typename From::value_type, scalar_of<To>>>{
      detail::bitcast(scalar_of<To>, detail::input(value, where))};
}

/// A vector or matrix from its components in order, or from one scalar for all.
template <ElementType T, class... Pieces>
  requires(DeviceValue<Pieces> || ...)
Value<T> make(const Pieces&... pieces) {
  constexpr std::size_t given = (detail::described<Pieces>().components() + ...);
  static_assert(given == type_of<T>.components() || given == 1,
                "give every component, or one for all");
  return Value<T>{detail::compose(type_of<T>, {detail::input(pieces, {})...})};
}

/// `left && right()`: the right side runs only if it is needed.
template <std::invocable Right>
Value<bool> and_then(const Expression<bool>& left, Right right, Here where = Here::current()) {
  const detail::Input first{left.handle(), where};
  return Value<bool>{detail::short_circuit(Op::bit_and, first, detail::lazily<bool>(first, right))};
}

/// `left || right()`.
template <std::invocable Right>
Value<bool> or_else(const Expression<bool>& left, Right right, Here where = Here::current()) {
  const detail::Input first{left.handle(), where};
  return Value<bool>{detail::short_circuit(Op::bit_or, first, detail::lazily<bool>(first, right))};
}

/// `condition ? then() : otherwise()`. Unlike `select`, it runs only one side.
template <std::invocable Then, std::invocable Otherwise>
auto choose(const Expression<bool>& condition, Then then, Otherwise otherwise,
            Here where = Here::current()) {
  constexpr Type type =
      detail::working_type<Op::select, bool, std::decay_t<std::invoke_result_t<Then>>,
                           std::decay_t<std::invoke_result_t<Otherwise>>>();
  using T = HostType<type.scalar, type.rows, type.columns>;
  const detail::Input test{condition.handle(), where};
  return Value<T>{
      detail::choose(test, detail::lazily<T>(test, then), detail::lazily<T>(test, otherwise))};
}

}  // namespace fetchop
