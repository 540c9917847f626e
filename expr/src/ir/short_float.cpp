#include "fetchop/expr/short_float.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace fetchop::detail {
namespace {

constexpr unsigned sign_bit = 0x8000;

constexpr int exponent_bias(int fraction_bits) { return (1 << (14 - fraction_bits)) - 1; }
constexpr unsigned infinity_bits(int fraction_bits) { return sign_bit - (1U << fraction_bits); }

}  // namespace

std::uint16_t round_to_short_float(double value, int fraction_bits) {
  const unsigned infinity = infinity_bits(fraction_bits);
  const int bias = exponent_bias(fraction_bits);
  unsigned magnitude = 0;
  if (std::isnan(value)) {
    magnitude = infinity | (1U << (fraction_bits - 1));
  } else if (value != 0) {
    const int exponent = std::max(std::ilogb(value), 1 - bias);
    if (exponent > bias) {
      magnitude = infinity;
    } else {
      // The hidden bit, and a carry out of the fraction, both add to the exponent field.
      const double significand =
          std::nearbyint(std::ldexp(std::abs(value), fraction_bits - exponent));
      magnitude = (static_cast<unsigned>(exponent + bias - 1) << fraction_bits) +
                  static_cast<unsigned>(significand);
    }
  }
  return static_cast<std::uint16_t>((std::signbit(value) ? sign_bit : 0) | magnitude);
}

float widen_short_float(std::uint16_t bits, int fraction_bits) {
  const unsigned magnitude = bits & (sign_bit - 1);
  const unsigned fraction = magnitude & ((1U << fraction_bits) - 1);
  const int field = static_cast<int>(magnitude >> fraction_bits);
  float value = 0;
  if (magnitude >= infinity_bits(fraction_bits)) {
    value = std::bit_cast<float>(0x7f80'0000U | (fraction << (23 - fraction_bits)));
  } else {
    const unsigned significand = field == 0 ? fraction : fraction | (1U << fraction_bits);
    value = std::ldexp(static_cast<float>(significand),
                       std::max(field, 1) - exponent_bias(fraction_bits) - fraction_bits);
  }
  return (bits & sign_bit) != 0 ? -value : value;
}

}  // namespace fetchop::detail
