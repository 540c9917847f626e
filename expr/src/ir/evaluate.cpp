#include "fetchop/compiler/evaluate.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "fetchop/expr/host_arithmetic.hpp"

namespace fetchop {
namespace {

template <class Number>
std::optional<Constant> compare(Op op, Number a, Number b) {
  switch (op) {
    case Op::lt: return Constant::of(a < b);
    case Op::le: return Constant::of(a <= b);
    case Op::gt: return Constant::of(a > b);
    case Op::ge: return Constant::of(a >= b);
    case Op::eq: return Constant::of(a == b);
    case Op::ne: return Constant::of(a != b);
    default: return std::nullopt;
  }
}

u64 magnitude(Constant value) { return value.is_negative() ? 0 - value.bits() : value.bits(); }

bool is_less(Constant a, Constant b) {
  return is_signed(a.type()) ? a.integer() < b.integer() : a.bits() < b.bits();
}

/// `wrapped` is what moving `a` up or down has given, in wrapping arithmetic.
u64 saturated(Constant a, u64 wrapped, bool rises) {
  const Constant result = Constant::from_bits(a.type(), wrapped);
  if (!(rises ? is_less(result, a) : is_less(a, result))) return wrapped;
  return (rises ? Constant::highest(a.type()) : Constant::lowest(a.type())).bits();
}

/// Rounded down.
u64 half_of(Constant value) {
  return value.is_negative() ? ~(~value.bits() / 2) : value.bits() / 2;
}

/// The result before it is cut to its type. Working on magnitudes makes `MIN / -1` wrap.
std::optional<u64> integer_bits(Op op, Constant a, Constant b) {
  const u64 x = a.bits();
  const u64 y = b.bits();
  const auto count = static_cast<int>(y % static_cast<u64>(bits_of(a.type())));

  const auto with_sign = [](bool negative, u64 value) { return negative ? 0 - value : value; };
  if (y == 0 && (op == Op::div || op == Op::rem || op == Op::mod)) return std::nullopt;
  switch (op) {
    case Op::neg: return 0 - x;
    case Op::logical_not: return x ^ 1U;
    case Op::bit_not: return ~x;
    case Op::add: return x + y;
    case Op::sub: return x - y;
    case Op::mul: return x * y;
    case Op::div: return with_sign(a.is_negative() != b.is_negative(), magnitude(a) / magnitude(b));
    case Op::rem: return with_sign(a.is_negative(), magnitude(a) % magnitude(b));
    case Op::mod: {
      const u64 rest = magnitude(a) % magnitude(b);
      return a.is_negative() && rest != 0 ? magnitude(b) - rest : rest;
    }
    case Op::shl: return x << count;
    case Op::shr: return is_signed(a.type()) ? static_cast<u64>(a.integer() >> count) : x >> count;
    case Op::bit_and: return x & y;
    case Op::bit_or: return x | y;
    case Op::bit_xor: return x ^ y;
    case Op::min: return is_less(a, b) ? x : y;
    case Op::max: return is_less(a, b) ? y : x;
    case Op::abs: return magnitude(a);
    case Op::add_sat: return saturated(a, x + y, !b.is_negative());
    case Op::sub_sat: return saturated(a, x - y, b.is_negative());
    case Op::hadd: return half_of(a) + half_of(b) + (x & y & 1);
    case Op::rhadd: return half_of(a) + half_of(b) + ((x | y) & 1);
    case Op::clz:
      return std::min(std::countl_zero(x << (64 - bits_of(a.type()))), bits_of(a.type()));
    case Op::bounded:
      return !a.is_negative() && !b.is_negative() && x < y ? std::optional{x} : std::nullopt;
    default: return std::nullopt;
  }
}

/// `f64` has more than twice the digits of the shorter floats, so rounding again is harmless.
std::optional<Constant> evaluate_float(Op op, Constant a, Constant b) {
  const Scalar type = a.type();
  const double x = a.real();
  const double y = b.real();
  const u64 sign = u64{1} << (bits_of(type) - 1);
  const auto rounded = [type](double value) { return Constant::from_real(type, value); };
  switch (op) {
    case Op::stop_grad: return a;
    case Op::neg: return Constant::from_bits(type, a.bits() ^ sign);
    case Op::abs: return Constant::from_bits(type, a.bits() & ~sign);
    case Op::add: return rounded(x + y);
    case Op::sub: return rounded(x - y);
    case Op::mul: return rounded(x * y);
    case Op::div: return rounded(x / y);
    case Op::rem: return rounded(std::fmod(x, y));
    case Op::mod: {
      const double rest = std::fmod(x, y);
      const Constant lifted = rounded(rest < 0 ? rest + std::abs(y) : std::abs(rest));
      return lifted.real() >= std::abs(y) ? rounded(0) : lifted;
    }
    case Op::min: return host::lowers(x, y) ? b : a;
    case Op::max: return host::raises(x, y) ? b : a;
    case Op::maxmag:
      return (std::abs(x) == std::abs(y) ? host::raises(x, y)
                                         : host::raises(std::abs(x), std::abs(y)))
                 ? b
                 : a;
    case Op::minmag:
      return (std::abs(x) == std::abs(y) ? host::lowers(x, y)
                                         : host::lowers(std::abs(x), std::abs(y)))
                 ? b
                 : a;
    case Op::floor: return rounded(std::floor(x));
    case Op::ceil: return rounded(std::ceil(x));
    case Op::trunc: return rounded(std::trunc(x));
    case Op::isnan: return Constant::of(std::isnan(x));
    case Op::isinf: return Constant::of(std::isinf(x));
    case Op::isfinite: return Constant::of(std::isfinite(x));
    default: return compare(op, x, y);
  }
}

Constant saturate(Scalar to, double value) {
  const Constant low = Constant::lowest(to);
  if (value <= static_cast<double>(low.integer())) return low;
  if (value >= std::ldexp(1.0, bits_of(to) - (is_signed(to) ? 1 : 0))) return Constant::highest(to);
  return Constant::from_bits(
      to, value < 0 ? static_cast<u64>(static_cast<i64>(value)) : static_cast<u64>(value));
}

Constant integer_to_float(Scalar to, Constant value) {
  u64 size = magnitude(value);
  // Folding the bits that `f64` would drop into a sticky one leaves a single rounding.
  constexpr u64 dropped = 0x7ff;
  if (to != Scalar::f64 && size >> 53 != 0 && (size & dropped) != 0)
    size = (size & ~dropped) | (dropped + 1);
  const auto real = static_cast<double>(size);
  return Constant::from_real(to, value.is_negative() ? -real : real);
}

bool overflows(const Node& node, std::span<const Constant> operands, Constant result) {
  const i64 a = operands.front().integer();
  const i64 b = operands.back().integer();
  if (!is_signed(node.type) && (a < 0 || b < 0 || result.integer() < 0)) return true;
  if (node.op == Op::add || node.op == Op::sub || node.op == Op::mul)
    return exactly(node.op, a, b) != result.integer();
  return operands.front() == Constant::lowest(node.type) && b == -1;
}

}  // namespace

std::optional<Constant> convert(Scalar to, Constant value) {
  if (to == value.type()) return value;
  if (!is_float(value.type())) {
    return is_float(to) ? integer_to_float(to, value) : Constant::from_bits(to, value.bits());
  }
  const double real = value.real();
  if (is_float(to)) return Constant::from_real(to, real);
  if (to == Scalar::boolean) return Constant::of(real != 0);
  return std::isnan(real) ? std::nullopt : std::optional{saturate(to, real)};
}

std::optional<Constant> evaluate(Op op, Scalar result, std::span<const Constant> operands) {
  const Constant a = operands.front();
  const Constant b = operands.back();
  if (op == Op::convert) return convert(result, a);
  if (op == Op::bitcast) return Constant::from_bits(result, a.bits());
  if (op == Op::select) return operands[a.bits() != 0 ? 1 : 2];
  if (is_float(a.type())) return a.type() == b.type() ? evaluate_float(op, a, b) : std::nullopt;
  if (const auto bits = integer_bits(op, a, b)) return Constant::from_bits(result, *bits);
  return is_signed(a.type()) ? compare(op, a.integer(), b.integer())
                             : compare(op, a.bits(), b.bits());
}

std::optional<i64> exactly(Op op, i64 a, i64 b) {
  i64 result = 0;
  const bool overflows = op == Op::mul   ? __builtin_mul_overflow(a, b, &result)
                         : op == Op::add ? __builtin_add_overflow(a, b, &result)
                                         : __builtin_sub_overflow(a, b, &result);
  return overflows ? std::nullopt : std::optional{result};
}

HostValues::HostValues(const KernelData& kernel, std::vector<Constant>& scalars)
    : values_(kernel.prelude().size()) {
  for (const Id id : kernel.prelude()) {
    const Node& node = kernel[id];
    if (node.op == Op::constant) {
      values_[id] = node.constant();
    } else if (node.op == Op::parameter) {
      values_[id] = scalars[kernel[node.symbol].slot + node.detail];
    } else if (is_computed(node.op)) {
      std::array<Constant, 3> known;
      const std::span operands{known.data(), std::min(node.operands().size(), known.size())};
      bool complete = true;
      for (std::size_t at = 0; at < operands.size(); ++at) {
        operands[at] = values_[node[at]];
        complete = complete && operands[at].type() != Scalar::none;
      }
      if (!complete) continue;
      const auto value = evaluate(node.op, node.type, operands);
      if (node.exact && (!value || overflows(node, operands, *value))) {
        throw ArgumentError{kernel.locate(id),
                            fmt::format("an extent or bound of kernel '{}' {} with these arguments",
                                        kernel.name, value ? "overflows" : "divides by zero")};
      }
      values_[id] = value.value_or(Constant{});
    }
  }
  for (const Symbol& symbol : kernel.symbols) {
    if (symbol.role == Role::derived) scalars[symbol.slot] = values_[symbol.value];
  }
}

}  // namespace fetchop
