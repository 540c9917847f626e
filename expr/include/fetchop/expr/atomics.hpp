#pragma once

#include "fetchop/expr/places.hpp"

namespace fetchop {

/// The old value of an atomic that has already been recorded, exactly once, where it was written.
template <ElementType T>
class AtomicExpression : public Value<T> {
 public:
  AtomicExpression(AtomicOp op, detail::Handle old_value)
      : Value<T>{std::move(old_value)}, op_{op} {}

  [[nodiscard]] AtomicOp operation() const { return op_; }

 private:
  AtomicOp op_;
};

/// `inc` and `dec`.
template <ElementType T>
class UnaryAtomicExpression : public AtomicExpression<T> {
  using AtomicExpression<T>::AtomicExpression;
};

/// An atomic of a pointer and one value.
template <ElementType T>
class BinaryAtomicExpression : public AtomicExpression<T> {
  using AtomicExpression<T>::AtomicExpression;
};

/// `cmpxchg`.
template <ElementType T>
class TernaryAtomicExpression : public AtomicExpression<T> {
  using AtomicExpression<T>::AtomicExpression;
};

template <AtomicOp Operation>
struct AtomicOperation;

namespace detail {

template <AtomicOp Operation, class T>
constexpr void check_atomic() {
  constexpr Kinds kinds = info(Operation).kinds;
  constexpr bool fits = includes(kinds, scalar_of<T>);
  static_assert(fits || kinds != Kinds::integers, "this atomic needs an integer type");
  static_assert(fits || kinds != Kinds::unsigned_integers,
                "this atomic needs an unsigned integer type");
  static_assert(fits || kinds != Kinds::numbers, "atomics need numbers, not bool");
  static_assert(Operation != AtomicOp::cmpxchg || ScalarType<T>,
                "cmpxchg needs a scalar; take one component");
}

/// Adapts a user's function, which may return a host number, to handles.
template <class Argument, class Result, class Function>
auto on_handles(Function& function, Here where) {
  return [&function, where](Handle argument) {
    const auto ir = argument.ir;
    return value_of(ir, Operand<Result>{function(Value<Argument>{std::move(argument)}), where},
                    type_of<Result>);
  };
}

}  // namespace detail

// Each macro covers one arity. `method` is the member's name, and `name` the free function's.
#define FETCHOP_METHOD_1(method)                                          \
  auto method(Here where = Here::current()) const {                       \
    return record<AtomicOp::method, UnaryAtomicExpression<T>>({}, where); \
  }
#define FETCHOP_METHOD_2(method)                                                      \
  auto method(const Operand<T>& value) const {                                        \
    return record<AtomicOp::method, BinaryAtomicExpression<T>>({value}, value.where); \
  }
#define FETCHOP_METHOD_3(method)                                                                 \
  auto method(const Operand<T>& expected, const Operand<T>& value) const {                       \
    return record<AtomicOp::method, TernaryAtomicExpression<T>>({expected, value}, value.where); \
  }
#define FETCHOP_METHOD(name, method, arity, ...) FETCHOP_METHOD_##arity(method)

/// The address of an element, or of one component, of a writable global array or a local array.
/// Each atomic is a member too: `p.add(v)` is `atomic_add(p, v)`.
template <ElementType T, AddressSpace Space>
class PointerExpression {
  static_assert(Space == AddressSpace::global || Space == AddressSpace::local);

 public:
  using value_type = T;

  explicit PointerExpression(detail::Handle place) : place_{std::move(place)} {}

  [[nodiscard]] const detail::Handle& handle() const { return place_; }

  FETCHOP_ATOMICS(FETCHOP_METHOD)

 private:
  template <AtomicOp>
  friend struct AtomicOperation;

  template <AtomicOp Operation, class Result>
  Result record(detail::Inputs values, Here where) const {
    detail::check_atomic<Operation, T>();
    return Result{Operation, detail::atomic(Operation, place_, values, where)};
  }

  detail::Handle place_;
};

#define FETCHOP_FUNCTION_1(name, method)                                    \
  template <class T, AddressSpace Space>                                    \
  UnaryAtomicExpression<T> name(const PointerExpression<T, Space>& pointer, \
                                Here where = Here::current()) {             \
    return pointer.method(where);                                           \
  }
#define FETCHOP_FUNCTION_2(name, method)                                          \
  template <class T, AddressSpace Space>                                          \
  BinaryAtomicExpression<T> name(const PointerExpression<T, Space>& pointer,      \
                                 const std::type_identity_t<Operand<T>>& value) { \
    return pointer.method(value);                                                 \
  }
#define FETCHOP_FUNCTION_3(name, method)                                            \
  template <class T, AddressSpace Space>                                            \
  TernaryAtomicExpression<T> name(const PointerExpression<T, Space>& pointer,       \
                                  const std::type_identity_t<Operand<T>>& expected, \
                                  const std::type_identity_t<Operand<T>>& value) {  \
    return pointer.method(expected, value);                                         \
  }
#define FETCHOP_FUNCTION(name, method, arity, ...) FETCHOP_FUNCTION_##arity(name, method)

/// `atomic_add(&a[i], v)`, and so on for each row of the table.
FETCHOP_ATOMICS(FETCHOP_FUNCTION)

#undef FETCHOP_METHOD
#undef FETCHOP_METHOD_1
#undef FETCHOP_METHOD_2
#undef FETCHOP_METHOD_3
#undef FETCHOP_FUNCTION
#undef FETCHOP_FUNCTION_1
#undef FETCHOP_FUNCTION_2
#undef FETCHOP_FUNCTION_3

/// A read that is meant to race with other items' writes. No component of it tears.
template <class T, AddressSpace Space>
Value<T> atomic_load(const PointerExpression<T, Space>& pointer, Here where = Here::current()) {
  return Value<T>{detail::atomic_load(pointer.handle(), where)};
}

/// A write that is meant to race with other items' reads and writes. No component of it tears.
template <class T, AddressSpace Space>
void atomic_store(const PointerExpression<T, Space>& pointer,
                  const std::type_identity_t<Operand<T>>& value) {
  detail::atomic_store(pointer.handle(), value);
}

/// Stores `function(old)`, and returns `old`. The function may be retried, so it has no effects.
template <ScalarType T, AddressSpace Space, class Function>
Value<T> atomic_update(const PointerExpression<T, Space>& pointer, Function function,
                       Here where = Here::current()) {
  return Value<T>{
      detail::update(pointer.handle(), detail::on_handles<T, T>(function, where), {}, where)};
}

/// Stores `function(old)` if `condition(function(old))` holds, and returns whether it did.
template <ScalarType T, AddressSpace Space, class Function, class Condition>
Value<bool> atomic_if(const PointerExpression<T, Space>& pointer, Function function,
                      Condition condition, Here where = Here::current()) {
  return Value<bool>{detail::update(pointer.handle(), detail::on_handles<T, T>(function, where),
                                    detail::on_handles<T, bool>(condition, where), where)};
}

}  // namespace fetchop
