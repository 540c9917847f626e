// Arithmetic in `i32` is done again in `i64` and compared, so steps that wrap and cancel out are no
// fault. Arithmetic in `i64` is checked step by step, where it could go so far as to come round.

#include "legalize/index_overflow.hpp"

#include <algorithm>
#include <cmath>
#include <set>

namespace fetchop {
namespace {

/// What lies deeper in an index is taken as it is.
constexpr int max_depth = 200;
/// Choices within choices may multiply, so only so many are followed.
constexpr int max_choices = 6;

/// Bounds on a value in unlimited arithmetic.
struct Reach {
  double low;
  double high;

  [[nodiscard]] bool is_within(double size) const { return low >= -size && high < size; }
};

bool is_step(const KernelData& kernel, const Node& node) {
  if (node.type != Scalar::i32 && node.type != Scalar::i64) return false;
  if (node.op == Op::convert)
    return node.type == Scalar::i64 && kernel[node[0]].type == Scalar::i32;
  return node.op == Op::add || node.op == Op::sub || node.op == Op::mul || node.op == Op::neg;
}

/// The values that a choice or a `bounded` may pass on unchanged.
std::span<const Id> passed_on(const Node& node) {
  if (node.op == Op::select) return node.operands().subspan(1);
  return node.operands().first(node.op == Op::bounded ? 1 : 0);
}

/// One expression of `+ - *`.
class Arithmetic {
 public:
  Arithmetic(Rewriter& rewriter, const Ranges& ranges, Id result, bool is_proven_in_range)
      : rewriter_{rewriter}, ranges_{ranges}, kernel_{ranges.kernel()}, result_{result} {
    const Term& whole = term(result, 0);
    if (!whole.may_wrap_in_i32 && is_proven_in_range) return;
    // A value this close to the type's range comes out negative if it wraps at all.
    const bool stays_near = kernel_[result].type == Scalar::i32 && whole.reach.low >= -0x1p31 &&
                            whole.reach.high < 0x1p32;
    compares_ = whole.may_wrap_in_i32 && !stays_near;
    checks_steps_ = !whole.reach.is_within(0x1p64 - 0x1p50);
  }

  [[nodiscard]] bool may_wrap() const { return compares_ || checks_steps_; }

  /// The values that go into it.
  [[nodiscard]] std::vector<Id> inputs() const {
    std::vector<Id> found;
    for (const auto& [id, own] : terms_) {
      if (!own.is_step && is_signed(kernel_[id].type)) found.push_back(id);
    }
    return found;
  }

  void require_unwrapped(const std::function<void(IrValue)>& require) {
    if (!may_wrap()) return;
    require_ = require;
    const IrValue wide = in_i64(result_, true);
    if (compares_) require(wide.equals(image(result_).to(Scalar::i64)));
  }

 private:
  struct Term {
    Reach reach;
    /// It is arithmetic of the index, and not a value that goes into that.
    bool is_step = false;
    bool may_wrap_in_i32 = false;
    std::optional<IrValue> wide{};
  };

  IrValue image(Id id) { return {rewriter_.ir(), rewriter_[id]}; }

  const Term& term(Id id, int depth) {
    if (const auto known = terms_.find(id); known != terms_.end()) return known->second;
    const Node& node = kernel_[id];
    Term result{{static_cast<double>(ranges_[id].low), static_cast<double>(ranges_[id].high)}};
    // The host has checked what is marked as exact.
    if (!is_step(kernel_, node) || node.exact || depth == max_depth) return terms_[id] = result;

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
  IrValue in_i64(Id id, bool is_only_shifted = false) {
    Term& own = terms_.at(id);
    if (own.wide) return *own.wide;
    const Node& node = kernel_[id];
    if (!own.is_step ||
        (!own.may_wrap_in_i32 && ranges_.is_exact(id) && own.reach.is_within(0x1p63)))
      return own.wide.emplace(image(id).to(Scalar::i64));
    const auto is_small = [&](Id operand) { return terms_.at(operand).reach.is_within(0x1p54); };
    const bool shifts = is_only_shifted && (node.op == Op::add || node.op == Op::sub) &&
                        (is_small(node[0]) || is_small(node[1]));
    const IrValue first = in_i64(node[0], shifts);
    if (node.op == Op::convert) return own.wide.emplace(first);

    const Op op = node.op == Op::neg ? Op::sub : node.op;
    const IrValue a = node.op == Op::neg ? first.like(0) : first;
    const IrValue b = node.op == Op::neg ? first : in_i64(node[1], shifts);
    const IrValue result = a.wrapping(op, b);
    if (checks_steps_ && !shifts && !own.reach.is_within(0x1p63)) check_step(op, a, b, result);
    return own.wide.emplace(result);
  }

  void check_step(Op op, IrValue a, IrValue b, IrValue result) {
    if (op != Op::mul) {
      const IrValue has_left_sign_of_a = a ^ result;
      return require_((has_left_sign_of_a & (op == Op::add ? b ^ result : a ^ b)) >= 0);
    }
    // The high half of a product is slow, and two numbers of 32 bits cannot need it.
    const IrValue sizes = a.bits() | b.bits();
    when(sizes > std::numeric_limits<i32>::max(), [&] {
      const IrValue high_half = a.wrapping(Op::mul_hi, b);
      require_(high_half.equals(result >> 63));
    });
  }

  Rewriter& rewriter_;
  const Ranges& ranges_;
  const KernelData& kernel_;
  Id result_;
  std::function<void(IrValue)> require_;
  std::map<Id, Term> terms_;
  bool compares_ = false;
  bool checks_steps_ = false;
};

}  // namespace

IndexOverflow::IndexOverflow(Rewriter& rewriter, const Ranges& ranges)
    : rewriter_{rewriter}, ranges_{ranges}, kernel_{ranges.kernel()} {
  find_carriers();
}

void IndexOverflow::find_carriers() {
  // What each variable is given, and each loop starts and ends at.
  std::multimap<Id, Id> given;
  std::vector<std::pair<Id, CheckSubject>> pending;
  for (const Id id : kernel_.body()) {
    const Node& node = kernel_[id];
    if (node.op == Op::assign) given.emplace(node[0], node[1]);
    if (node.op == Op::variable && node[0] != Id::none) given.emplace(id, node[0]);
    if (node.op == Op::for_) given.insert({{id, node[0]}, {id, node[1]}});
    for (std::size_t at = 0; node.op == Op::address && at < node.operands().size(); ++at)
      pending.push_back({node[at], {FaultKind::index_overflow, node.symbol, at}});
  }

  std::map<Id, CheckSubject> reached;
  PerNode<bool> is_seen(kernel_.nodes.size());
  while (!pending.empty()) {
    const auto [id, subject] = pending.back();
    pending.pop_back();
    const Node& node = kernel_[id];
    if (is_seen[id] || !is_signed(node.type)) continue;
    is_seen[id] = true;
    for (const Id operand :
         is_step(kernel_, node) || node.op == Op::read ? node.operands() : passed_on(node))
      pending.emplace_back(operand, subject);
    for (auto [entry, last] = given.equal_range(id); entry != last; ++entry) {
      reached.emplace(id, subject);
      pending.emplace_back(entry->second, subject);
    }
  }

  for (std::size_t before = 1; std::exchange(before, carriers_.size()) != carriers_.size();) {
    for (const auto& [carrier, value] : given) {
      if (reached.contains(carrier) && !carriers_.contains(carrier) && may_wrap(value))
        carriers_.insert(*reached.find(carrier));
    }
  }
}

bool IndexOverflow::may_wrap(Id value) const {
  std::set<Id> seen;
  for (std::vector<Id> pending{value}; !pending.empty();) {
    const Arithmetic arithmetic{rewriter_, ranges_, pending.back(), false};
    pending.pop_back();
    if (arithmetic.may_wrap()) return true;
    for (const Id input : arithmetic.inputs()) {
      const Node& node = kernel_[input];
      if (node.op == Op::read && carriers_.contains(node[0])) return true;
      if (seen.insert(input).second)
        std::ranges::copy(passed_on(node), std::back_inserter(pending));
    }
  }
  return false;
}

void IndexOverflow::require_unwrapped(Id value, bool is_proven_in_range,
                                      const Requirement& require) {
  Arithmetic arithmetic{rewriter_, ranges_, value, is_proven_in_range};
  arithmetic.require_unwrapped(require);
  if (++depth_ <= max_choices) {
    for (const Id input : arithmetic.inputs()) {
      const Node& node = kernel_[input];
      if (flags_when_read_.contains(input)) require(!flags_when_read_.at(input));
      if (node.op == Op::bounded) require_unwrapped(node[0], false, require);
      for (std::size_t side = 1; node.op == Op::select && side <= 2; ++side) {
        if (!may_wrap(node[side])) continue;
        const IrValue condition{rewriter_.ir(), rewriter_[node[0]]};
        when(side == 1 ? condition : !condition,
             [&] { require_unwrapped(node[side], false, require); });
      }
    }
  }
  --depth_;
}

void IndexOverflow::track(Id id) {
  const Node& node = kernel_[id];
  const Id carrier = node.op == Op::read || node.op == Op::assign ? node[0] : id;
  if (!carriers_.contains(carrier)) return;
  if (node.op == Op::for_) {
    // A bound that has wrapped gives the wrong trips, even if they are none.
    check_index(node[0], false, carriers_.at(id));
    return check_index(node[1], false, carriers_.at(id));
  }
  if (node.op == Op::read) {
    flags_when_read_.emplace(id, flags_.at(carrier).get());
    return;
  }
  const IrValue no = truth(rewriter_.ir(), false);
  if (node.op == Op::variable) flags_[id] = Reference::variable("has_wrapped", no);
  const Reference& flag = flags_.at(carrier);
  if (node.op == Op::assign) flag.set(no);
  if (const Id value = node[node.op == Op::assign ? 1 : 0]; value != Id::none)
    require_unwrapped(value, false, [&](IrValue holds) { flag.set(flag.get() | !holds); });
}

void IndexOverflow::check_index(Id index, bool is_proven_in_range, CheckSubject subject) {
  subject.kind = FaultKind::index_overflow;
  require_unwrapped(index, is_proven_in_range, [&](IrValue holds) {
    const IrValue nothing = integer(rewriter_.ir(), 0, Scalar::i32);
    check(holds, subject, nothing, nothing);
  });
}

}  // namespace fetchop
