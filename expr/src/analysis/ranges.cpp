#include "fetchop/compiler/analysis/ranges.hpp"

#include <algorithm>
#include <bit>

#include "fetchop/compiler/evaluate.hpp"

namespace fetchop {
namespace {

constexpr i64 infinity = Interval::infinity;
constexpr i64 minus_infinity = Interval::minus_infinity;

bool is_infinite(i64 value) { return value == infinity || value == minus_infinity; }

i64 saturating_product(i64 a, i64 b) {
  if (a == 0 || b == 0) return 0;
  const i64 overflow = (a < 0) == (b < 0) ? infinity : minus_infinity;
  return is_infinite(a) || is_infinite(b) ? overflow : exactly(Op::mul, a, b).value_or(overflow);
}

/// Whatever cannot be computed goes to `unknown`, the side on which the bound is weakest.
i64 saturating_sum(i64 a, i64 b, i64 unknown) {
  return is_infinite(a) || is_infinite(b) ? unknown : exactly(Op::add, a, b).value_or(unknown);
}

Interval hull(Interval a, Interval b) { return {std::min(a.low, b.low), std::max(a.high, b.high)}; }

i64 largest_magnitude(Interval a) { return std::max(a.high, (-a).high); }

/// One below the largest divisor.
i64 largest_rest(Interval divisor) {
  const i64 largest = largest_magnitude(divisor);
  return largest == infinity ? infinity : std::max<i64>(largest - 1, 0);
}

std::optional<Interval> quotient(Interval a, Interval b) {
  if (b.low < 0) return std::nullopt;
  const i64 least = std::max<i64>(b.low, 1);
  const auto shrink = [least](i64 bound) { return is_infinite(bound) ? bound : bound / least; };
  return hull({shrink(a.low), shrink(a.high)}, {0, 0});
}

}  // namespace

Interval Interval::of(Scalar type) {
  if (type == Scalar::boolean) return {0, 1};
  if (!is_integer(type)) return {};
  return {Constant::lowest(type).integer(),
          type == Scalar::u64 ? infinity : Constant::highest(type).integer()};
}

bool Interval::fits(Scalar type) const {
  const Interval all = of(type);
  return is_bounded() && low >= all.low && high <= all.high;
}

Interval operator+(Interval a, Interval b) {
  return {saturating_sum(a.low, b.low, minus_infinity), saturating_sum(a.high, b.high, infinity)};
}

Interval operator*(Interval a, Interval b) {
  const auto [low, high] =
      std::minmax({saturating_product(a.low, b.low), saturating_product(a.low, b.high),
                   saturating_product(a.high, b.low), saturating_product(a.high, b.high)});
  return {low, high};
}

Ranges::Ranges(const KernelData& kernel, i64 extent_limit)
    : kernel_{kernel},
      extent_limit_{extent_limit},
      intervals_(kernel.nodes.size()),
      exact_(kernel.nodes.size()) {
  for (const Id id : kernel.nodes.keys()) {
    const Node& node = kernel[id];
    const Interval all = Interval::of(node.type);
    intervals_[id] = all;
    if (!is_integer(node.type)) continue;
    if (node.op == Op::for_) {
      intervals_[id] = counter(node);
      const Interval step = intervals_[node[2]];
      const bool by_one = kernel.integer(node[2]) == 1 || kernel.integer(node[2]) == -1;
      exact_[id] = node.exact || by_one ||
                   ((step.low > 0 || (step.high < 0 && kernel.integer(node[2]))) &&
                    (intervals_[id] + step).fits(node.type));
    } else if (const auto value = unwrapped(node)) {
      const bool wraps_never =
          node.op == Op::convert ? is_signed(node.type) == is_signed(kernel[node[0]].type) &&
                                       bytes_of(node.type) >= bytes_of(kernel[node[0]].type)
                                 : node.op != Op::neg && node.op != Op::mul && node.op != Op::add &&
                                       node.op != Op::sub && node.op != Op::shl;
      exact_[id] = node.exact || wraps_never || value->fits(node.type);
      if (exact_[id])
        intervals_[id] = {std::max(value->low, all.low), std::min(value->high, all.high)};
    } else {
      exact_[id] = node.exact;
    }
  }
}

Interval Ranges::counter(const Node& loop) const {
  const Interval begin = intervals_[loop[0]];
  const Interval end = intervals_[loop[1]];
  const Interval step = intervals_[loop[2]];
  if (step.low >= 0) return {begin.low, std::max(begin.low, (end + Interval{-1, -1}).high)};
  return hull(begin, end);
}

/// The range of the mathematical result, where there is a rule for it.
std::optional<Interval> Ranges::unwrapped(const Node& node) const {
  const auto operand = [&](std::size_t at) {
    return node[at] == Id::none ? Interval{} : intervals_[node[at]];
  };
  const Interval a = operand(0);
  const Interval b = operand(1);
  const auto shift_factor = [&]() -> std::optional<Interval> {
    const auto count = kernel_.integer(node[1]);
    if (!count || *count > 62) return std::nullopt;
    return Interval{i64{1} << *count, i64{1} << *count};
  };
  switch (node.op) {
    case Op::constant: {
      const auto value = static_cast<i64>(node.bits);
      return value < 0 && !is_signed(node.type) ? Interval{infinity - 1, infinity}
                                                : Interval{value, value};
    }
    case Op::parameter:
      if (kernel_[node.symbol].role != Role::extent) return std::nullopt;
      [[fallthrough]];
    case Op::row_length: return Interval{0, extent_limit_};
    case Op::index: return Interval{0, std::clamp<i64>(b.high, 1, extent_limit_) - 1};
    case Op::convert: return is_float(kernel_[node[0]].type) ? std::nullopt : std::optional{a};
    case Op::neg: return -a;
    case Op::add: return a + b;
    case Op::sub: return a + -b;
    case Op::mul: return a * b;
    case Op::div: return quotient(a, b);
    case Op::rem:
      if (b.low < 0) return std::nullopt;
      return Interval{a.low < 0 ? std::max(a.low, -largest_rest(b)) : 0,
                      std::clamp<i64>(a.high, 0, largest_rest(b))};
    case Op::mod: return b.low < 0 ? std::nullopt : std::optional{Interval{0, largest_rest(b)}};
    case Op::bounded:
      return kernel_.integer(node[1]) ? std::optional{Interval{0, largest_rest(b)}} : std::nullopt;
    case Op::shl: {
      const auto factor = shift_factor();
      return factor ? std::optional{a * *factor} : std::nullopt;
    }
    case Op::shr:
      return a.low < 0 ? std::nullopt : quotient(a, shift_factor().value_or(Interval{1, 1}));
    case Op::bit_and:
      if (a.low < 0 && b.low < 0) return std::nullopt;
      return Interval{0, std::min(a.low < 0 ? infinity : a.high, b.low < 0 ? infinity : b.high)};
    case Op::bit_or:
    case Op::bit_xor:
      if (a.low < 0 || b.low < 0) return std::nullopt;
      return Interval{
          0, static_cast<i64>(std::bit_ceil(static_cast<u64>(std::max(a.high, b.high)) + 1) - 1)};
    case Op::min: return Interval{std::min(a.low, b.low), std::min(a.high, b.high)};
    case Op::max: return Interval{std::max(a.low, b.low), std::max(a.high, b.high)};
    case Op::select: return hull(b, operand(2));
    case Op::clz:
    case Op::popcount: return Interval{0, bits_of(node.type)};
    default: return std::nullopt;
  }
}

}  // namespace fetchop
