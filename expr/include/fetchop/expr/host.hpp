#pragma once

#include <atomic>

#include "fetchop/expr/atomics.hpp"
#include "fetchop/expr/host_arithmetic.hpp"

/// The atomics on ordinary host memory, with the results that they have on a device. All are
/// relaxed, and safe to call from many threads. Vectors and matrices are atomic per component.
namespace fetchop::host {

namespace detail {

/// A 16-bit float is a class, and its atomics work on the bits inside.
template <ScalarType T>
auto atomic_view(T& cell) {
  if constexpr (std::is_class_v<T>) {
    return std::atomic_ref{cell.bits};
  } else {
    return std::atomic_ref{cell};
  }
}

/// Stores `function(old)` if `condition` accepts it. Returns the old value and whether it stored.
template <ScalarType T, class Function, class Condition>
std::pair<T, bool> retry(T* cell, Function function, Condition condition) {
  const auto view = atomic_view(*cell);
  auto seen = view.load(std::memory_order_relaxed);
  for (;;) {
    const auto old = std::bit_cast<T>(seen);
    const auto proposed = static_cast<T>(function(old));
    if (!condition(proposed)) return {old, false};
    if (view.compare_exchange_weak(seen, std::bit_cast<decltype(seen)>(proposed),
                                   std::memory_order_relaxed))
      return {old, true};
  }
}

template <AtomicOp Operation, ElementType T>
T apply(T* cell, const T& value = {}, const T& replacement = {}) {
  fetchop::detail::check_atomic<Operation, T>();
  constexpr auto relaxed = std::memory_order_relaxed;
  constexpr bool integral = std::is_integral_v<T>;
  if constexpr (!ScalarType<T>) {
    T old{};
    for (std::size_t at = 0; at < old.components.size(); ++at)
      old[at] = apply<Operation>(&(*cell)[at], value[at]);
    return old;
  } else if constexpr (integral && info(Operation).combiner == AtomicOp::add) {
    return atomic_view(*cell).fetch_add(result_of(Operation, T{}, value), relaxed);
  } else if constexpr (integral && Operation == AtomicOp::xchg) {
    return atomic_view(*cell).exchange(value, relaxed);
  } else {
    if constexpr (integral && Operation == AtomicOp::div) {
      if (value == 0) throw ArgumentError{"atomic_div: division by zero"};
    }
    return retry(
               cell, [&](T old) { return result_of(Operation, old, value, replacement); },
               [](T) { return true; })
        .first;
  }
}

}  // namespace detail

#define FETCHOP_FUNCTION_1(name, op)          \
  template <ElementType T>                    \
  T name(T* cell) {                           \
    return detail::apply<AtomicOp::op>(cell); \
  }
#define FETCHOP_FUNCTION_2(name, op)                      \
  template <ElementType T>                                \
  T name(T* cell, const std::type_identity_t<T>& value) { \
    return detail::apply<AtomicOp::op>(cell, value);      \
  }
#define FETCHOP_FUNCTION_3(name, op)                                                               \
  template <ElementType T>                                                                         \
  T name(T* cell, const std::type_identity_t<T>& expected, const std::type_identity_t<T>& value) { \
    return detail::apply<AtomicOp::op>(cell, expected, value);                                     \
  }
#define FETCHOP_FUNCTION(name, op, arity, ...) FETCHOP_FUNCTION_##arity(name, op)

/// `host::atomic_add(&cell, v)`, and so on for each row of the table.
FETCHOP_ATOMICS(FETCHOP_FUNCTION)

#undef FETCHOP_FUNCTION
#undef FETCHOP_FUNCTION_1
#undef FETCHOP_FUNCTION_2
#undef FETCHOP_FUNCTION_3

template <ElementType T>
T atomic_load(T* cell) {
  if constexpr (ScalarType<T>) {
    return std::bit_cast<T>(detail::atomic_view(*cell).load(std::memory_order_relaxed));
  } else {
    T seen{};
    for (std::size_t at = 0; at < seen.components.size(); ++at)
      seen[at] = atomic_load(&(*cell)[at]);
    return seen;
  }
}

template <ElementType T>
void atomic_store(T* cell, const std::type_identity_t<T>& value) {
  if constexpr (ScalarType<T>) {
    const auto view = detail::atomic_view(*cell);
    view.store(std::bit_cast<typename decltype(view)::value_type>(value),
               std::memory_order_relaxed);
  } else {
    for (std::size_t at = 0; at < value.components.size(); ++at)
      atomic_store(&(*cell)[at], value[at]);
  }
}

template <ScalarType T, class Function>
T atomic_update(T* cell, Function function) {
  return detail::retry(cell, function, [](T) { return true; }).first;
}

template <ScalarType T, class Function, class Condition>
bool atomic_if(T* cell, Function function, Condition condition) {
  return detail::retry(cell, function, condition).second;
}

}  // namespace fetchop::host

namespace fetchop {

/// An atomic as a value that generic code can pass around. It takes a `PointerExpression` inside a
/// kernel, and a plain pointer on the host.
template <AtomicOp Operation>
struct AtomicOperation {
  static constexpr AtomicOp op = Operation;

  template <class T, AddressSpace Space>
    requires(info(Operation).arity == 1)
  auto operator()(const PointerExpression<T, Space>& pointer, Here where = Here::current()) const {
    return pointer.template record<Operation, UnaryAtomicExpression<T>>({}, where);
  }
  template <class T, AddressSpace Space>
    requires(info(Operation).arity == 2)
  auto operator()(const PointerExpression<T, Space>& pointer,
                  const std::type_identity_t<Operand<T>>& value) const {
    return pointer.template record<Operation, BinaryAtomicExpression<T>>({value}, value.where);
  }
  template <class T, AddressSpace Space>
    requires(info(Operation).arity == 3)
  auto operator()(const PointerExpression<T, Space>& pointer,
                  const std::type_identity_t<Operand<T>>& expected,
                  const std::type_identity_t<Operand<T>>& value) const {
    return pointer.cmpxchg(expected, value);
  }

  template <ElementType T, class... Values>
    requires(sizeof...(Values) + 1 == info(Operation).arity)
  T operator()(T* cell, const Values&... values) const {
    return host::detail::apply<Operation>(cell, static_cast<T>(values)...);
  }
};

/// `ops::add`, `ops::logical_or`, and so on.
namespace ops {
#define FETCHOP_OPERATION(name, op, ...) inline constexpr AtomicOperation<AtomicOp::op> op{};
FETCHOP_ATOMICS(FETCHOP_OPERATION)
#undef FETCHOP_OPERATION
}  // namespace ops

}  // namespace fetchop
