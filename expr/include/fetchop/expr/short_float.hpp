#pragma once

#include <cstdint>

namespace fetchop {

namespace detail {
std::uint16_t round_to_short_float(double value, int fraction_bits);
float widen_short_float(std::uint16_t bits, int fraction_bits);
}  // namespace detail

/// A 16-bit float on the host. It converts; arithmetic goes through `float`.
template <int FractionBits>
struct ShortFloat {
  std::uint16_t bits = 0;

  constexpr ShortFloat() = default;
  /// Rounds to nearest, ties to even.
  explicit ShortFloat(double value) : bits{detail::round_to_short_float(value, FractionBits)} {}

  operator float() const { return detail::widen_short_float(bits, FractionBits); }
};

}  // namespace fetchop
