// The derivative of each operation.

#include "slopes.hpp"

#include <algorithm>
#include <numbers>

namespace fetchop {
namespace {

using std::numbers::ln10;
using std::numbers::ln2;
using std::numbers::pi;

/// A float of the kernel, in formulas with numbers of the host.
struct Formula {
  IrValue value;

  [[nodiscard]] Formula of(double number) const {
    return {constant(value.ir(), Constant::from_real(value.type(), number))};
  }
  [[nodiscard]] Formula of(Formula other) const { return other; }
  [[nodiscard]] Formula with(Op op, auto... others) const {
    return {value.wrapping(op, of(others).value...)};
  }
  Formula operator-() const { return with(Op::neg); }
  Formula operator+(auto other) const { return with(Op::add, other); }
  Formula operator-(auto other) const { return with(Op::sub, other); }
  Formula operator*(auto other) const { return with(Op::mul, other); }
  Formula operator/(auto other) const { return with(Op::div, other); }
  /// The product, but 0 where this is 0 and `factor` is not finite. Only the factor is replaced, so
  /// the product still has its own derivative where this is 0.
  [[nodiscard]] Formula scaling(Formula factor) const {
    const IrValue is_zero = with(Op::eq, 0).value;
    const IrValue is_void = is_zero & !factor.with(Op::isfinite).value;
    return *this * Formula{is_void.pick(of(0).value, factor.value)};
  }
  [[nodiscard]] Formula inverse() const { return of(1) / *this; }
  [[nodiscard]] Formula squared() const { return *this * *this; }
  /// `instead` where `a test b` holds.
  [[nodiscard]] Formula unless(Formula a, Op test, auto b, auto instead) const {
    return {a.with(test, b).value.pick(of(instead).value, value)};
  }
};

/// By reflection, a recurrence up to where the asymptotic series is exact enough, and that series.
Formula digamma(Formula x) {
  constexpr int steps = 12;
  const Formula positive = x.unless(x, Op::lt, 0.5, x.of(1) - x);
  const Formula far = positive + steps;
  const Formula step = far.squared().inverse();
  Formula series = x.of(0);
  for (const double term : {1.0 / 132, -1.0 / 240, 1.0 / 252, -1.0 / 120, 1.0 / 12})
    series = (series + term) * step;
  Formula sum = far.with(Op::log) - far.inverse() * 0.5 - series;
  for (int at = 0; at < steps; ++at) sum = sum - (positive + at).inverse();
  return sum.unless(x, Op::lt, 0.5, sum - x.with(Op::tanpi).inverse() * pi);
}

[[noreturn]] void refuse_slope(Op op, Formula x) {
  x.value.ir().refuse("'" + std::string{info(op).name} + "' has no gradient");
}

Formula unary_slope(Op op, Formula x) {
  const Formula one = x.of(1);
  const auto y = [&] { return x.with(op); };
  const auto per_pi = [&](Op plain) { return unary_slope(plain, x) / pi; };
  switch (op) {
    case Op::abs: return x.with(Op::sign);
    case Op::acos: return -unary_slope(Op::asin, x);
    case Op::acosh: return ((x - 1) * (x + 1)).with(Op::rsqrt);
    case Op::acospi: return per_pi(Op::acos);
    case Op::asin: return ((one - x) * (x + 1)).with(Op::rsqrt);
    case Op::asinh: return x.with(Op::hypot, 1).inverse();
    case Op::asinpi: return per_pi(Op::asin);
    case Op::atan: return (x.squared() + 1).inverse();
    case Op::atanh: return ((one - x) * (x + 1)).inverse();
    case Op::atanpi: return per_pi(Op::atan);
    case Op::cbrt: return (y().squared() * 3).inverse();
    case Op::cos: return -x.with(Op::sin);
    case Op::cosh: return x.with(Op::sinh);
    case Op::cospi: return x.with(Op::sinpi) * -pi;
    case Op::erf: return (-x.squared()).with(Op::exp) * (2 * std::numbers::inv_sqrtpi);
    case Op::erfc: return -unary_slope(Op::erf, x);
    case Op::exp:
    case Op::expm1: return x.with(Op::exp);
    case Op::exp2: return y() * ln2;
    case Op::exp10: return y() * ln10;
    case Op::lgamma: return digamma(x);
    case Op::log: return x.inverse();
    case Op::log2: return (x * ln2).inverse();
    case Op::log10: return (x * ln10).inverse();
    case Op::log1p: return (x + 1).inverse();
    case Op::rsqrt: return y() / x * -0.5;
    case Op::sin: return x.with(Op::cos);
    case Op::sinh: return x.with(Op::cosh);
    case Op::sinpi: return x.with(Op::cospi) * pi;
    case Op::sqrt: return x.of(0.5) / y();
    case Op::tan: return y().squared() + 1;
    case Op::tanh: return x.with(Op::cosh).squared().inverse();
    case Op::tanpi: return (y().squared() + 1) * pi;
    case Op::tgamma: return y() * digamma(x);
    case Op::degrees: return x.of(180 / pi);
    case Op::radians: return x.of(pi / 180);
    default: refuse_slope(op, x);
  }
}

/// 1 where `own` wins, and a half at a tie. A NaN loses.
Formula share(Op wins, Formula own, Formula other) {
  return own.of(0)
      .unless(own, wins, other, 1)
      .unless(own, Op::eq, other, 0.5)
      .unless(other, Op::ne, other, 1);
}

Formula binary_slope(Op op, std::size_t at, Formula a, Formula b) {
  const bool first = at == 0;
  const Formula own = first ? a : b;
  const Formula other = first ? b : a;
  const auto y = [&] { return a.with(op, b); };
  switch (op) {
    case Op::div: return -y() / b;
    case Op::rem:
    case Op::mod:
    case Op::remainder: return ((y() - a) / b).with(Op::rint);
    case Op::min: return share(Op::lt, own, other);
    case Op::max: return share(Op::gt, own, other);
    case Op::minmag:
    case Op::maxmag: return a.of(0).unless(y(), Op::eq, own, 1).unless(a, Op::eq, b, 0.5);
    case Op::atan2: {
      const Formula size = a.with(Op::hypot, b);
      return (first ? b : -a) / size / size;
    }
    case Op::atan2pi: return binary_slope(Op::atan2, at, a, b) / pi;
    case Op::copysign: return a.with(Op::sign).with(Op::mul, a.of(1).with(Op::copysign, b));
    case Op::fdim: return share(Op::gt, a, b) * (first ? 1 : -1);
    case Op::hypot: return own / y();
    case Op::pow:
    case Op::powr:
      if (first) return b.scaling(a.with(Op::pow, b - 1));
      return y().scaling(a.with(Op::log));
    default: refuse_slope(op, a);
  }
}

/// Of the functions whose second operand is an integer.
Formula scaled_slope(Op op, Formula x, IrValue n) {
  if (op == Op::ldexp) return {x.of(1).value.wrapping(op, n)};
  const Formula power{n.to(x.value.type())};
  if (op == Op::rootn) {
    const Formula root{x.value.wrapping(op, n)};
    return Formula{root.value.wrapping(Op::pown, n.like(1).wrapping(Op::sub, n))} / power;
  }
  const Formula lower{x.value.wrapping(op, n.wrapping(Op::sub, 1))};
  return power.scaling(lower);
}

/// The slope is 1 or -1 everywhere.
bool is_linear(Op op, std::size_t at) {
  const bool in_first =
      op == Op::rem || op == Op::mod || op == Op::remainder || op == Op::nextafter;
  return op == Op::add || op == Op::sub || op == Op::neg || op == Op::convert ||
         (in_first && at == 0) || (op == Op::fma && at == 2);
}

}  // namespace

bool passes_gradient(Op op, std::size_t at) {
  constexpr std::array steps{Op::stop_grad, Op::ceil,  Op::floor, Op::logb,
                             Op::rint,      Op::round, Op::trunc, Op::sign};
  if (op == Op::select) return at != 0;
  if (op == Op::copysign || op == Op::nextafter) return at == 0;
  return std::ranges::find(steps, op) == steps.end() &&
         (op == Op::convert || operand_type(op, at, Scalar::f32) == Scalar::f32);
}

bool slope_reads(Op op, std::size_t at, std::size_t other) {
  if (is_linear(op, at)) return false;
  if (op == Op::select) return other == 0;
  if (op == Op::mul || op == Op::fma || (op == Op::div && at == 0)) return other == 1 - at;
  return true;
}

IrValue pull_back(Op op, std::size_t at, IrValue gradient,
                  const std::function<IrValue(std::size_t)>& operand) {
  const Formula given{gradient};
  if (is_linear(op, at))
    return (op == Op::neg || (op == Op::sub && at == 1) ? -given : given).value;
  const IrValue zero = gradient.like(0);
  if (op == Op::select)
    return at == 1 ? operand(0).pick(gradient, zero) : operand(0).pick(zero, gradient);

  const Formula slope = [&] {
    if (op == Op::mul || op == Op::fma) return Formula{operand(1 - at)};
    if (op == Op::div && at == 0) return Formula{operand(1)}.inverse();
    const Formula first{operand(0)};
    if (info(op).arity == 1) return unary_slope(op, first);
    const IrValue second = operand(1);
    return info(op).signature == Signature::scaled ? scaled_slope(op, first, second)
                                                   : binary_slope(op, at, first, {second});
  }();
  if (gradient.ir().kernel()[slope.value].op == Op::constant) return (given * slope).value;
  // In `x > 0 ? sqrt(x) : 0`, the side that was not chosen must add 0, and not 0 times NaN.
  return given.scaling(slope).value;
}

}  // namespace fetchop
