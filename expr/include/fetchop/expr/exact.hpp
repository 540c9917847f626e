#pragma once

#include <array>

#include "fetchop/expr/type.hpp"

namespace fetchop {

/// How the exact sum of one float type is held: as an integer count of the smallest subnormal, in
/// digits of 16 bits from the lowest up, followed by three counts of special operands.
///
/// Each digit has an `i64` limb to itself, so a launch can add to it without carrying. Between
/// launches, every digit but the signed top one lies in [0, 2^16), and each count is 0 or 1.
struct ExactFormat {
  static constexpr int digit_bits = 16;
  enum class Special : u8 { infinity, minus_infinity, nan };

  constexpr explicit ExactFormat(Scalar real)
      : precision{real == Scalar::f64   ? 53
                  : real == Scalar::f32 ? 24
                  : real == Scalar::f16 ? 11
                                        : 8},
        top_exponent{(1 << (bits_of(real) - precision)) - 1} {}

  /// The bits of a significand, with the hidden one.
  int precision;
  /// The exponent field of infinities and NaNs.
  int top_exponent;

  /// The bits of a significand once it is aligned with its lowest digit.
  [[nodiscard]] constexpr int aligned_bits() const { return precision + digit_bits - 1; }
  [[nodiscard]] constexpr int digits() const {
    return (top_exponent + aligned_bits() / digit_bits * digit_bits) / digit_bits + 1;
  }
  [[nodiscard]] constexpr int limb_of(Special kind) const {
    return digits() + static_cast<int>(kind);
  }
  [[nodiscard]] constexpr int limbs() const { return limb_of(Special::nan) + 1; }
};

/// The accumulator of a float, or of a vector or matrix of floats.
constexpr Type exact_type(Type real) {
  return {Scalar::i64, static_cast<u8>(real.components()),
          static_cast<u8>(ExactFormat{real.scalar}.limbs()), real.scalar};
}

/// An unrounded sum, which is zero at first. An array of them can be passed for any float array
/// that a kernel only adds to. Equal sums have equal bytes, on every device.
template <ElementType T>
  requires(is_float(scalar_of<T>))
struct Exact {
  std::array<i64, exact_type(type_of<T>).components()> limbs{};

  bool operator==(const Exact&) const = default;
};

template <class T>
inline constexpr Type type_of<Exact<T>> = exact_type(type_of<T>);

}  // namespace fetchop
