#pragma once

#include "fetchop/expr/operations.hpp"

// X(name, enumerator, arity with the pointer, kinds, family, plain operation)
#define FETCHOP_ATOMICS(X)                                             \
  X(atomic_inc, inc, 1, integers, sum, add)                            \
  X(atomic_dec, dec, 1, integers, sum, sub)                            \
  X(atomic_add, add, 2, numbers, sum, add)                             \
  X(atomic_sub, sub, 2, numbers, sum, sub)                             \
  X(atomic_mul, mul, 2, numbers, product, mul)                         \
  X(atomic_div, div, 2, numbers, none, div)                            \
  X(atomic_min, min, 2, numbers, minimum, min)                         \
  X(atomic_max, max, 2, numbers, maximum, max)                         \
  X(atomic_and, bit_and, 2, integers, bit_and, bit_and)                \
  X(atomic_or, bit_or, 2, integers, bit_or, bit_or)                    \
  X(atomic_xor, bit_xor, 2, integers, bit_xor, bit_xor)                \
  X(atomic_logical_and, logical_and, 2, integers, logical_and, erased) \
  X(atomic_logical_or, logical_or, 2, integers, logical_or, erased)    \
  X(atomic_xchg, xchg, 2, numbers, none, erased)                       \
  X(atomic_inc_wrap, inc_wrap, 2, unsigned_integers, none, erased)     \
  X(atomic_dec_wrap, dec_wrap, 2, unsigned_integers, none, erased)     \
  X(atomic_cmpxchg, cmpxchg, 3, numbers, none, erased)

namespace fetchop {

enum class AtomicOp : u8 {
#define FETCHOP_ENUMERATOR(name, enumerator, ...) enumerator,
  FETCHOP_ATOMICS(FETCHOP_ENUMERATOR)
#undef FETCHOP_ENUMERATOR
};

/// Updates of one family commute and associate, so they may be regrouped.
enum class Family : u8 {
  none,
  sum,
  product,
  minimum,
  maximum,
  bit_and,
  bit_or,
  bit_xor,
  logical_and,
  logical_or,
};

struct AtomicInfo {
  AtomicOp op;
  std::string_view name;
  std::size_t arity;
  Kinds kinds;
  Family family;
  /// The operation that gives the new content from the old and the operand, or `erased`.
  Op plain;
};

inline constexpr std::array atomic_table{
#define FETCHOP_ROW(name, enumerator, arity, kinds, family, plain) \
  AtomicInfo{AtomicOp::enumerator, #name, arity, Kinds::kinds, Family::family, Op::plain},
    FETCHOP_ATOMICS(FETCHOP_ROW)
#undef FETCHOP_ROW
};

constexpr const AtomicInfo& info(AtomicOp op) { return atomic_table[static_cast<u8>(op)]; }

constexpr std::optional<AtomicOp> atomic_named(std::string_view name) {
  for (const AtomicInfo& row : atomic_table) {
    if (row.name == name) return row.op;
  }
  return std::nullopt;
}

/// The atomic that combines two results of a family.
constexpr AtomicOp combiner_of(Family family) {
  for (const AtomicInfo& row : atomic_table) {
    if (row.family == family && row.arity == 2) return row.op;
  }
  return AtomicOp::xchg;
}

/// The atomic that `a[i] op= v` stands for.
constexpr std::optional<AtomicOp> compound_atomic(Op operation) {
  for (const AtomicInfo& row : atomic_table) {
    if (row.plain == operation && row.arity == 2) return row.op;
  }
  return std::nullopt;
}

}  // namespace fetchop
