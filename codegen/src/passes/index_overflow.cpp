// Arithmetic in `i32` is done again in `i64` and compared, so steps that wrap and cancel out are no
// fault. Arithmetic in `i64` is checked step by step, where it could go so far as to come round.

#include "index_overflow.hpp"

#include <algorithm>
#include <cmath>
#include <map>

namespace fetchop {
namespace {

/// What lies deeper in an index is taken as it is.
constexpr int max_depth = 200;

/// Bounds on a value in unlimited arithmetic.
struct Reach {
  double low;
  double high;

  [[nodiscard]] bool is_within(double size) const { return low >= -size && high < size; }
};

class OverflowChecker {
 public:
  OverflowChecker(Rewriter& rewriter, const Ranges& ranges, CheckSubject subject)
      : rewriter_{rewriter}, ranges_{ranges}, kernel_{ranges.kernel()}, subject_{subject} {
    subject_.kind = FaultKind::index_overflow;
  }

  void run(Id index, bool is_proven_in_range) {
    const Term& whole = term(index, 0);
    if (!whole.may_wrap_in_i32 && is_proven_in_range) return;
    // A value this close to the type's range comes out negative if it wraps at all.
    const bool stays_near = kernel_[index].type == Scalar::i32 && whole.reach.low >= -0x1p31 &&
                            whole.reach.high < 0x1p32;
    const bool compares = whole.may_wrap_in_i32 && !stays_near;
    checks_steps_ = !whole.reach.is_within(0x1p64 - 0x1p50);
    if (!compares && !checks_steps_) return;
    const Val wide = in_i64(index, true);
    if (compares) require(wide.equals(image(index).to(Scalar::i64)));
  }

 private:
  struct Term {
    Reach reach;
    /// It is arithmetic of the index, and not a value that goes into that.
    bool is_step = false;
    bool may_wrap_in_i32 = false;
    std::optional<Val> wide{};
  };

  Val image(Id id) { return {rewriter_.ir(), rewriter_[id]}; }

  void require(Val condition) {
    const Val nothing = integer(rewriter_.ir(), 0, Scalar::i32);
    check(condition, subject_, nothing, nothing);
  }

  [[nodiscard]] bool is_step(const Node& node) const {
    if (node.type != Scalar::i32 && node.type != Scalar::i64) return false;
    if (node.op == Op::convert)
      return node.type == Scalar::i64 && kernel_[node[0]].type == Scalar::i32;
    return node.op == Op::add || node.op == Op::sub || node.op == Op::mul || node.op == Op::neg;
  }

  const Term& term(Id id, int depth) {
    if (const auto known = terms_.find(id); known != terms_.end()) return known->second;
    const Node& node = kernel_[id];
    Term result{{static_cast<double>(ranges_[id].low), static_cast<double>(ranges_[id].high)}};
    // The host has checked what is marked as exact.
    if (!is_step(node) || node.exact || depth == max_depth) return terms_[id] = result;

    const Term& a = term(node[0], depth + 1);
    const Term& b = node[1] == Id::none ? a : term(node[1], depth + 1);
    const auto [least, most] =
        std::minmax({a.reach.low * b.reach.low, a.reach.low * b.reach.high,
                     a.reach.high * b.reach.low, a.reach.high * b.reach.high});
    const Reach reach =
        node.op == Op::add   ? Reach{a.reach.low + b.reach.low, a.reach.high + b.reach.high}
        : node.op == Op::sub ? Reach{a.reach.low - b.reach.high, a.reach.high - b.reach.low}
        : node.op == Op::mul ? Reach{least, most}
        : node.op == Op::neg ? Reach{-a.reach.high, -a.reach.low}
                             : a.reach;
    // Far beyond any integer, the size no longer matters, and must not reach infinity.
    result.reach = {std::max(reach.low, -0x1p100), std::min(reach.high, 0x1p100)};
    result.is_step = true;
    result.may_wrap_in_i32 = a.may_wrap_in_i32 || b.may_wrap_in_i32 ||
                             (node.type == Scalar::i32 && !ranges_.is_exact(id));
    return terms_[id] = result;
  }

  /// With `is_only_shifted`, the index is this value plus small ones. A step that wraps by a little
  /// then leaves the index far out of range, and needs no check of its own.
  Val in_i64(Id id, bool is_only_shifted = false) {
    Term& own = terms_.at(id);
    if (own.wide) return *own.wide;
    const Node& node = kernel_[id];
    if (!own.is_step ||
        (!own.may_wrap_in_i32 && ranges_.is_exact(id) && own.reach.is_within(0x1p63)))
      return own.wide.emplace(image(id).to(Scalar::i64));
    const auto is_small = [&](Id operand) { return terms_.at(operand).reach.is_within(0x1p54); };
    const bool shifts = is_only_shifted && (node.op == Op::add || node.op == Op::sub) &&
                        (is_small(node[0]) || is_small(node[1]));
    const Val first = in_i64(node[0], shifts);
    if (node.op == Op::convert) return own.wide.emplace(first);

    const Op op = node.op == Op::neg ? Op::sub : node.op;
    const Val a = node.op == Op::neg ? first.like(0) : first;
    const Val b = node.op == Op::neg ? first : in_i64(node[1], shifts);
    const Val result = a.wrapping(op, b);
    if (checks_steps_ && !shifts && !own.reach.is_within(0x1p63)) check_step(op, a, b, result);
    return own.wide.emplace(result);
  }

  void check_step(Op op, Val a, Val b, Val result) {
    if (op != Op::mul) {
      const Val has_left_sign_of_a = a ^ result;
      return require((has_left_sign_of_a & (op == Op::add ? b ^ result : a ^ b)) >= 0);
    }
    // The high half of a product is slow, and two numbers of 32 bits cannot need it.
    const Val sizes = a.bits() | b.bits();
    when(sizes > std::numeric_limits<i32>::max(), [&] {
      const Val high_half = a.wrapping(Op::mul_hi, b);
      require(high_half.equals(result >> 63));
    });
  }

  Rewriter& rewriter_;
  const Ranges& ranges_;
  const KernelData& kernel_;
  CheckSubject subject_;
  std::map<Id, Term> terms_;
  bool checks_steps_ = false;
};

}  // namespace

void check_for_overflow(Rewriter& rewriter, const Ranges& ranges, Id index, bool is_proven_in_range,
                        CheckSubject subject) {
  OverflowChecker{rewriter, ranges, subject}.run(index, is_proven_in_range);
}

}  // namespace fetchop
