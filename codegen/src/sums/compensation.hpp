#pragma once

#include "val.hpp"

namespace fetchop {

/// Kahan's summation. `excess` starts as 0, and holds how much too large rounding has made `sum`,
/// which is taken off the next operand.
inline void add_compensated(const Cell& sum, const Cell& excess, Val operand) {
  const Val before = sum.get();
  const Val corrected = operand.wrapping(Op::sub, excess.get());
  const Val after = before.wrapping(Op::add, corrected);
  const Val error = after.wrapping(Op::sub, before).wrapping(Op::sub, corrected);
  // An infinite sum has no error to carry, and would otherwise turn into NaN.
  excess.set(error.wrapping(Op::isfinite).pick(error, 0));
  sum.set(after);
}

/// Knuth's two-sum: what rounding takes from `a + b`, exactly.
inline Val rounding_error(Val a, Val b) {
  const Val sum = a.wrapping(Op::add, b);
  const Val share_of_b = sum.wrapping(Op::sub, a);
  const Val error_of_a = a.wrapping(Op::sub, sum.wrapping(Op::sub, share_of_b));
  return error_of_a.wrapping(Op::add, b.wrapping(Op::sub, share_of_b));
}

}  // namespace fetchop
