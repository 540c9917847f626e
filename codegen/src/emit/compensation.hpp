#pragma once

#include "emit/ir_value.hpp"

namespace fetchop {

/// Kahan's summation. `excess` starts as 0, and holds how much too large rounding has made `sum`,
/// which is taken off the next operand.
inline void add_compensated(const Reference& sum, const Reference& excess, IrValue operand) {
  const IrValue before = sum.get();
  const IrValue corrected = operand.wrapping(Op::sub, excess.get());
  const IrValue after = before.wrapping(Op::add, corrected);
  const IrValue error = after.wrapping(Op::sub, before).wrapping(Op::sub, corrected);
  // An infinite sum has no error to carry, and would otherwise turn into NaN.
  excess.set(error.wrapping(Op::isfinite).pick(error, 0));
  sum.set(after);
}

/// Knuth's two-sum: what rounding takes from `a + b`, exactly.
inline IrValue rounding_error(IrValue a, IrValue b) {
  const IrValue sum = a.wrapping(Op::add, b);
  const IrValue share_of_b = sum.wrapping(Op::sub, a);
  const IrValue error_of_a = a.wrapping(Op::sub, sum.wrapping(Op::sub, share_of_b));
  return error_of_a.wrapping(Op::add, b.wrapping(Op::sub, share_of_b));
}

}  // namespace fetchop
