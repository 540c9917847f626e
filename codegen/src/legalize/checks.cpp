#include <set>

#include <map>
#include "emit/check.hpp"
#include "fetchop/compiler/analysis/polynomial.hpp"
#include "fetchop/compiler/rewriter.hpp"
#include "legalize/index_overflow.hpp"
#include "legalize/legalize.hpp"

namespace fetchop {
namespace {

/// Proofs try each recent fact in turn, so their number is capped.
constexpr std::size_t max_facts_tried = 6;

class CheckInserter {
 public:
  /// `is_small` tells for each symbol whether its extents are within `narrow_limit`.
  CheckInserter(const KernelData& kernel, const Analysis& analysis, bool narrow,
                PerSymbol<bool> is_small)
      : analysis_{analysis},
        kernel_{kernel},
        is_small_{std::move(is_small)},
        narrow_{narrow},
        ranges_{kernel_, narrow_ ? narrow_limit : max_extent},
        rewriter_{kernel_},
        overflow_{rewriter_, ranges_} {}

  Kernel run() {
    return rewriter_.run([this](Id id) { return rewrite(id); });
  }

 private:
  struct Scope {
    Id marker;
    std::size_t facts;
    std::size_t checked;
  };

  IrValue image(Id old) { return {rewriter_.ir(), rewriter_[old]}; }

  /// Notes what follows from `condition` having the value `truth`.
  void learn(Id condition, bool truth, int depth = 0) {
    const Node& node = kernel_[condition];
    if (depth > 4) return;
    if (node.op == Op::logical_not) return learn(node[0], !truth, depth + 1);
    if (node.op == (truth ? Op::bit_and : Op::bit_or)) {
      learn(node[0], truth, depth + 1);
      return learn(node[1], truth, depth + 1);
    }
    if (node.op < Op::lt || node.op > Op::ge || !is_integer(kernel_[node[0]].type)) return;
    const bool left_is_less = (node.op == Op::lt || node.op == Op::le) == truth;
    const bool strictly = (node.op == Op::lt || node.op == Op::gt) == truth;
    const Polynomial gap = Polynomial::of(ranges_, node[1]) - Polynomial::of(ranges_, node[0]);
    facts_.push_back(gap * (left_is_less ? 1 : -1) - (strictly ? 1 : 0));
  }

  void track_scopes(Id id) {
    const Node& node = kernel_[id];
    const Id marker = closes_scope(node.op) ? scopes_.back().marker : Id::none;
    if (marker != Id::none) {
      facts_.resize(scopes_.back().facts);
      for (; checked_order_.size() > scopes_.back().checked; checked_order_.pop_back())
        checked_.erase(checked_order_.back());
      scopes_.pop_back();
    }
    if (opens_scope(node.op)) scopes_.push_back({id, facts_.size(), checked_order_.size()});
    if (node.op == Op::if_ || node.op == Op::break_unless) learn(node[0], true);
    if (marker == Id::none || kernel_[marker].op != Op::if_) return;
    const Op last = kernel_[previous(id)].op;
    if (node.op == Op::else_ || (is_jump(last) && last != Op::break_unless))
      learn(kernel_[marker][0], false);
  }

  [[nodiscard]] bool is_within(Id index, Id extent) const {
    if (ranges_[index].low >= 0 && ranges_[index].high < ranges_[extent].low) return true;
    const auto facts = std::span{facts_}.last(std::min(facts_.size(), max_facts_tried));
    const Polynomial position = Polynomial::of_index(ranges_, index);
    return is_never_negative(ranges_, position, facts) &&
           is_never_negative(ranges_, Polynomial::of(ranges_, extent) - 1 - position, facts);
  }

  void require_within(Id index, Id extent, CheckSubject subject) {
    if (!checked_.emplace(index, extent).second) return;
    checked_order_.emplace_back(index, extent);
    const bool is_proven = is_within(index, extent);
    overflow_.check_index(index, is_proven, subject);
    if (is_proven) return;
    // Narrow checks vectorise better.
    check_index(image(index), image(extent), subject, narrow_ || is_small_[subject.array]);
  }

  void check_address(const Node& address) {
    const Symbol& array = kernel_[address.symbol];
    for (std::size_t at = 0; at < array.extents.size(); ++at) {
      if (!array.jagged || at != 1) {
        require_within(
            address[at], array.extents[at],
            {at < array.rank() ? FaultKind::index : FaultKind::component, address.symbol, at});
      } else if (!counts_row(address)) {
        overflow_.check_index(address[1], false, {FaultKind::row_index, address.symbol, at});
        const IrValue length{rewriter_.ir(),
                             rewriter_.ir().row_length(address.symbol, image(address[0]))};
        check_index(image(address[1]), length, {FaultKind::row_index, address.symbol, at}, narrow_);
      }
    }
  }

  /// Whether the address is `a[i, j]` inside `for j in 0..len(a[i])`.
  [[nodiscard]] bool counts_row(const Node& address) const {
    const Node& loop = kernel_[address[1]];
    if (loop.op != Op::for_ || ranges_[address[1]].low < 0 || ranges_[loop[2]].low < 0)
      return false;
    const Node& end = kernel_[loop[1]];
    return end.op == Op::row_length && end.symbol == address.symbol && end[0] == address[0];
  }

  /// Returns the value to go on with.
  IrValue require_nonzero(Id old, FaultKind kind) {
    const IrValue value = image(old);
    if (!ranges_[old].contains(0)) return value;
    const IrValue nonzero = value.differs(0);
    check(nonzero, {kind}, value, value);
    // A lane that faults before a barrier runs on, and must not trap.
    return analysis_.lanes_cooperate ? nonzero.pick(value, 1) : value;
  }

  void check_bounds_read_on_device() {
    for (const Id axis : kernel_.axes) {
      const Id bound = kernel_[axis][0];
      if (bound != kernel_[axis][1] && ranges_[bound].low < 0)
        check(image(bound) >= 0, {FaultKind::negative_bound}, image(bound), image(bound));
    }
  }

  void check_node(const Node& old, Node& node) {
    const bool divides = old.op == Op::div || old.op == Op::rem || old.op == Op::mod ||
                         (old.op == Op::atomic && old.atomic() == AtomicOp::div);
    if (is_access(old.op)) check_address(kernel_[old[0]]);
    // The host has checked what is exact already.
    if (divides && is_integer(old.type) && !old.exact)
      node.slots[1] = require_nonzero(old[1], FaultKind::zero_divisor);
    if (old.op == Op::for_) node.slots[2] = require_nonzero(old[2], FaultKind::zero_step);
    if (old.op == Op::row_length)
      require_within(old[0], kernel_[old.symbol].extents[0], {FaultKind::index, old.symbol});
    if (old.op == Op::bounded && !is_within(old[0], old[1])) {
      check_index(image(old[0]), image(old[1]).at_least(0), {FaultKind::component}, false);
    }
    if (old.op == Op::launch) check_bounds_read_on_device();
    if (old.op == Op::convert && kernel_.may_fault(old)) {
      const IrValue zero = integer(rewriter_.ir(), 0, Scalar::i32);
      check(!image(old[0]).wrapping(Op::isnan), {FaultKind::nan_to_integer}, zero, zero);
    }
  }

  /// Under a constant limit the value is clamped too, so that it is safe to use before its check
  /// has been looked at. Compilers drop the clamp wherever the check comes first.
  IrValue value_of_bounded(const Node& old) {
    const IrValue value = image(old[0]);
    const i64 limit = kernel_.integer(old[1]).value_or(0);
    if (limit <= 0 || analysis_.options.unchecked || is_within(old[0], old[1])) return value;
    return value.to(Scalar::u64).at_most(limit - 1).to(value.type());
  }

  std::optional<Id> rewrite(Id id) {
    const Node& old = kernel_[id];
    Node node = rewriter_.translated(id);
    if (!analysis_.options.unchecked) {
      overflow_.track(id);
      check_node(old, node);
    }
    track_scopes(id);
    if (old.op == Op::bounded) return value_of_bounded(old);
    if (old.op == Op::stop_grad) return node[0];
    if (old.op <= Op::shl || old.op == Op::mod || old.op == Op::for_)
      node.exact = ranges_.is_exact(id);
    if (old.op == Op::mod && ranges_[old[0]].low >= 0 && is_integer(old.type)) node.op = Op::rem;
    return rewriter_.ir().append(node);
  }

  const Analysis& analysis_;
  const KernelData& kernel_;
  PerSymbol<bool> is_small_;
  bool narrow_;
  Ranges ranges_;
  Rewriter rewriter_;
  IndexOverflow overflow_;
  /// Each is at least 0 at the current node.
  std::vector<Polynomial> facts_;
  /// The pairs of index and extent that are known to be in range at the current node.
  std::set<std::pair<Id, Id>> checked_;
  std::vector<std::pair<Id, Id>> checked_order_;
  std::vector<Scope> scopes_;
};

}  // namespace

Kernel insert_checks(const Analysis& analysis, const Schedule& schedule) {
  PerSymbol<bool> is_small;
  for (const Schedule::Array& array : schedule.arrays)
    is_small.add(array.most_cells <= narrow_limit);
  KernelData checked = *CheckInserter{analysis.kernel, analysis, schedule.narrow, is_small}.run();

  // Passes copy a user's reduction into the steps when these have long had their checks.
  std::map<const Monoid*, std::shared_ptr<const Monoid>> monoids;
  for (Symbol& array : checked.symbols) {
    if (!array.monoid) continue;
    std::shared_ptr<const Monoid>& monoid = monoids[array.monoid.get()];
    if (!monoid) {
      const KernelData& function = *array.monoid->function.value();
      monoid = Monoid::define(
          CheckInserter{function, analysis, false, PerSymbol<bool>(function.symbols.size())}.run(),
          array.monoid->is_exact);
    }
    array.monoid = monoid;
  }
  return Kernel{std::move(checked)};
}

}  // namespace fetchop
