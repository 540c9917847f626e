#pragma once

#include "fetchop/expr/operations.hpp"

// X(name, enumerator, arity with the pointer, kinds, combiner, plain operation)
#define FETCHOP_ATOMICS(X)                                                       \
  X(atomic_inc, inc, 1, integers, AtomicOp::add, add)                            \
  X(atomic_dec, dec, 1, integers, AtomicOp::add, sub)                            \
  X(atomic_add, add, 2, numbers, AtomicOp::add, add)                             \
  X(atomic_sub, sub, 2, numbers, AtomicOp::add, sub)                             \
  X(atomic_mul, mul, 2, numbers, AtomicOp::mul, mul)                             \
  X(atomic_div, div, 2, numbers, std::nullopt, div)                              \
  X(atomic_min, min, 2, numbers, AtomicOp::min, min)                             \
  X(atomic_max, max, 2, numbers, AtomicOp::max, max)                             \
  X(atomic_and, bit_and, 2, integers, AtomicOp::bit_and, bit_and)                \
  X(atomic_or, bit_or, 2, integers, AtomicOp::bit_or, bit_or)                    \
  X(atomic_xor, bit_xor, 2, integers, AtomicOp::bit_xor, bit_xor)                \
  X(atomic_logical_and, logical_and, 2, integers, AtomicOp::logical_and, erased) \
  X(atomic_logical_or, logical_or, 2, integers, AtomicOp::logical_or, erased)    \
  X(atomic_xchg, xchg, 2, numbers, std::nullopt, erased)                         \
  X(atomic_inc_wrap, inc_wrap, 2, unsigned_integers, std::nullopt, erased)       \
  X(atomic_dec_wrap, dec_wrap, 2, unsigned_integers, std::nullopt, erased)       \
  X(atomic_cmpxchg, cmpxchg, 3, numbers, std::nullopt, erased)

namespace fetchop {

enum class AtomicOp : u8 {
#define FETCHOP_ENUMERATOR(name, enumerator, ...) enumerator,
  FETCHOP_ATOMICS(FETCHOP_ENUMERATOR)
#undef FETCHOP_ENUMERATOR

  /// `atomic_reduce`, which applies the `Monoid` of its array and yields no old value.
  reduce,
};

struct AtomicInfo {
  AtomicOp op;
  std::string_view name;
  std::size_t arity;
  Kinds kinds;
  /// The atomic that combines two partial results of this one, as `add` does for `sub`. Updates
  /// with the same combiner may be regrouped; those without one depend on their order.
  std::optional<AtomicOp> combiner;
  /// The operation that gives the new content from the old and the operand, or `erased`.
  Op plain;
};

/// The atomics that have arithmetic of their own, which is all but `reduce`.
inline constexpr std::array atomic_table{
#define FETCHOP_ROW(name, enumerator, arity, kinds, combiner, plain) \
  AtomicInfo{AtomicOp::enumerator, #name, arity, Kinds::kinds, combiner, Op::plain},
    FETCHOP_ATOMICS(FETCHOP_ROW)
#undef FETCHOP_ROW
};

inline constexpr AtomicInfo atomic_reduce_info{AtomicOp::reduce, "atomic_reduce",  2,
                                               Kinds::numbers,   AtomicOp::reduce, Op::erased};

constexpr const AtomicInfo& info(AtomicOp op) {
  return op == AtomicOp::reduce ? atomic_reduce_info : atomic_table[static_cast<u8>(op)];
}

constexpr std::optional<AtomicOp> atomic_named(std::string_view name) {
  for (const AtomicInfo& row : atomic_table) {
    if (row.name == name) return row.op;
  }
  return std::nullopt;
}

/// The atomic that `a[i] op= v` stands for.
constexpr std::optional<AtomicOp> compound_atomic(Op operation) {
  for (const AtomicInfo& row : atomic_table) {
    if (row.plain == operation && row.arity == 2) return row.op;
  }
  return std::nullopt;
}

}  // namespace fetchop
