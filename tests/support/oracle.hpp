#pragma once

#include <boost/multiprecision/cpp_int.hpp>
#include <cmath>

#include "fetchop/expr/constant.hpp"

namespace fetchop::test {

/// The sum in unbounded integers. The nearest float is then found by bisection over bit patterns,
/// which shares nothing with the way that generated code rounds.
class Oracle {
 public:
  explicit Oracle(Scalar type) : type_{type} {}

  void add(Constant value, i64 times = 1) {
    const double real = value.real();
    if (std::isfinite(real)) total_ += units(real) * times;
    if (!std::isfinite(real)) special_ += real;
  }

  [[nodiscard]] double rounded() const { return Constant::from_bits(type_, bits()).real(); }

  [[nodiscard]] u64 bits() const {
    if (!std::isfinite(special_))
      return Constant::from_real(type_, std::isnan(special_) ? std::nan("") : special_).bits();
    const u64 infinity = Constant::from_real(type_, HUGE_VAL).bits();
    const auto size_of = [&](u64 pattern) -> cpp_int {
      const auto finite = [&](u64 at) { return units(Constant::from_bits(type_, at).real()); };
      return pattern < infinity ? finite(pattern) : 2 * finite(pattern - 1) - finite(pattern - 2);
    };
    const cpp_int size = abs(total_);
    u64 low = 0;
    for (u64 high = infinity; high - low > 1;) {
      const u64 middle = low + (high - low) / 2;
      (size_of(middle) <= size ? low : high) = middle;
    }
    const cpp_int excess = 2 * size - size_of(low) - size_of(low + 1);
    const u64 nearest = low + (excess > 0 || (excess == 0 && low % 2 == 1) ? 1 : 0);
    return nearest | u64{total_ < 0} << (bits_of(type_) - 1);
  }

 private:
  using cpp_int = boost::multiprecision::cpp_int;

  static cpp_int units(double real) {
    int exponent = 0;
    const auto significand = static_cast<i64>(std::ldexp(std::frexp(real, &exponent), 53));
    return cpp_int{significand} * (cpp_int{1} << (exponent + 1100));
  }

  Scalar type_;
  cpp_int total_;
  double special_ = 0;
};

}  // namespace fetchop::test
