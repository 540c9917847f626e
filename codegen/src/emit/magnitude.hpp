#pragma once

#include "emit/ir_value.hpp"

namespace fetchop {

/// How many NaNs of one sign `f32` or `f64` has.
constexpr i64 nan_count(Scalar type) { return (i64{1} << (type == Scalar::f32 ? 23 : 52)) - 1; }

/// Unsigned integers that are ordered as `maxmag` or `minmag` prefers floats: by magnitude, then by
/// sign, and with the NaNs at the end that loses.
class MagnitudeOrder {
 public:
  /// NaNs lie above all numbers, so for `maxmag` the circle of integers is turned by their number.
  MagnitudeOrder(Op op, Scalar type)
      : type_{type}, turn_{op == Op::maxmag ? 2 * nan_count(type) : 0} {}

  [[nodiscard]] IrValue rank(IrValue value) const {
    const IrValue magnitude = value.bits() << 1;
    const IrValue is_positive = value.bits().wrapping(Op::bit_not) >> (bits_of(type_) - 1);
    return (magnitude | is_positive).wrapping(Op::add, turn_);
  }

  [[nodiscard]] IrValue value(IrValue rank) const {
    const IrValue unturned = rank.wrapping(Op::sub, turn_);
    const IrValue sign = unturned.wrapping(Op::bit_not) << (bits_of(type_) - 1);
    return (sign | (unturned >> 1)).as(type_);
  }

 private:
  Scalar type_;
  i64 turn_;
};

}  // namespace fetchop
