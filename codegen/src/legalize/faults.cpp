// A lane that faults returns, or leaves the block that the schedule has marked for it.
//
// Neither will do when the user's own barriers follow. There a check only sets a flag, and the lane
// runs on to every barrier, touching no memory and leaving its loops. What all lanes do together
// must stay in step, so that stops only for a check that all lanes have failed together.

#include <algorithm>

#include "emit/check.hpp"
#include "fetchop/compiler/analysis/uniformity.hpp"
#include "fetchop/compiler/rewriter.hpp"
#include "legalize/legalize.hpp"

namespace fetchop {
namespace {

constexpr std::ptrdiff_t max_nested_exits = 32;

class FaultLowerer {
 public:
  FaultLowerer(const KernelData& kernel, const Plan& plan, bool never_exits)
      : kernel_{kernel},
        plan_{plan},
        rewriter_{kernel},
        ir_{rewriter_.ir()},
        never_exits_{never_exits},
        steers_(kernel.nodes.size()) {
    for (const Id id : kernel.body()) {
      if (kernel[id].op == Op::barrier) end_of_barriers_ = next(outermost_loop_end(id));
    }
    if (never_exits) end_of_barriers_ = kernel.body().last;
    const auto ids =
        Keys<Id>{next(kernel.axes.back()), std::max(end_of_barriers_, next(kernel.axes.back()))};
    for (const Id id : ids) {
      if (kernel[id].op == Op::check && catcher(id) == Id::none && !uniformity_)
        find_steering_loops();
    }
  }

  Kernel run() {
    return rewriter_.run([this](Id id) { return rewrite(id); });
  }

 private:
  [[nodiscard]] Id outermost_loop_end(Id id) const {
    for (Id loop = kernel_.loop_around(id); loop != Id::none; loop = kernel_.loop_around(loop))
      id = kernel_[loop].end;
    return id;
  }

  [[nodiscard]] Id catcher(Id id) const {
    Id scope = never_exits_ ? Id::none : kernel_[id].scope;
    while (scope != Id::none &&
           (kernel_[scope].op != Op::block || kernel_[scope].hint() != Hint::catches_faults))
      scope = kernel_[scope].scope;
    return scope;
  }

  /// A loop steers the group if a barrier lies in it, or might depend on what it computes. A
  /// faulted lane must stay in those.
  void find_steering_loops() {
    const Uniformity& uniformity = uniformity_.emplace(kernel_);
    for (const Id id : kernel_.body()) {
      const Node& node = kernel_[id];
      const bool escapes =
          (node.op == Op::leave || node.op == Op::return_) && uniformity.is_converged(id);
      const bool assigns = node.op == Op::assign && uniformity.is_uniform(node[0]);
      if (node.op != Op::barrier && node.op != Op::subgroup && !escapes && !assigns) continue;
      const Id outside = assigns || node.op == Op::leave ? node[0] : Id{};
      for (Id loop = kernel_.loop_around(id); loop != Id::none && loop > outside;
           loop = kernel_.loop_around(loop))
        steers_[loop] = true;
    }
  }

  /// Whether every lane, faulted or not, runs the node with the same operands.
  [[nodiscard]] bool is_collective(Id id) const {
    const Id loop = kernel_.loop_around(id);
    return uniformity_->is_converged(id) && (loop == Id::none || steers_[loop]) &&
           std::ranges::all_of(kernel_[id].operands().first(1),
                               [&](Id operand) { return uniformity_->is_uniform(operand); }) &&
           (kernel_[id].op == Op::check || uniformity_->is_uniform(id));
  }

  [[nodiscard]] bool runs_on(Id id) const {
    return uniformity_ && kernel_.body().contains(id) && id < end_of_barriers_;
  }

  void lower_check(Id id) {
    const std::vector<IrValue> operands = operands_of(ir_, rewriter_.translated(id));
    when(!operands[0], [&] {
      const Id record =
          Reference::at(plan_.fault_record, {ir_, ir_.parameter(plan_.fault_offset)}).place();
      ir_.append(Node::make(Op::report, Scalar::none,
                            {record, operands[1], operands[2], operands[3], operands[4]}));
      if (const Id block = catcher(id); block != Id::none) {
        ir_.leave(rewriter_[block]);
      } else if (runs_on(id)) {
        faulted_.set(truth(ir_, true));
        if (is_collective(id)) halted_.set(truth(ir_, true));
      } else {
        ir_.jump(Op::return_);
      }
    });
  }

  Id unless(const Reference& flag, Id id) {
    const Scalar type = kernel_[id].type;
    const bool yields = type != Scalar::none && is_used_[id];
    const Reference result =
        yields ? Reference::variable("value", constant(ir_, Constant::zero(type))) : Reference{};
    when(!flag.get(), [&] {
      const IrValue value{ir_, rewriter_.copy(id)};
      if (yields) result.set(value);
    });
    return yields ? Id{result.get()} : Id::none;
  }

  std::optional<Id> rewrite(Id id) {
    const Node& node = kernel_[id];
    if (uniformity_ && id == next(kernel_.axes.back())) {
      faulted_ = Reference::variable("faulted", truth(ir_, false));
      halted_ = Reference::variable("halted", truth(ir_, false));
      is_used_ = PerNode<bool>(kernel_.nodes.size());
      for (const Node& user : kernel_.nodes) {
        for (const Id operand : user.operands()) is_used_[operand] = true;
      }
    }
    if (uniformity_ && node.scope == kernel_.launch && id >= end_of_barriers_ &&
        !closes_scope(node.op) && !std::exchange(has_returned_, true)) {
      when(faulted_.get(), [&] { ir_.jump(Op::return_); });
    }
    if (node.op == Op::check) {
      lower_check(id);
      may_have_faulted_ = may_have_faulted_ || runs_on(id);
      return Id::none;
    }
    if (!uniformity_ || !kernel_.body().contains(id) || has_returned_) return std::nullopt;
    if (is_loop(node.op)) {
      for (const Id inner : kernel_.inside(id))
        may_have_faulted_ = may_have_faulted_ || kernel_[inner].op == Op::check;
    }
    if (!may_have_faulted_) return std::nullopt;
    if (is_access(node.op)) return unless(is_collective(id) ? halted_ : faulted_, id);
    if (!is_loop(node.op)) return std::nullopt;
    const Id loop = rewriter_.copy(id);
    when((steers_[id] ? halted_ : faulted_).get(), [&] { ir_.jump(Op::break_); });
    return loop;
  }

  const KernelData& kernel_;
  const Plan& plan_;
  Rewriter rewriter_;
  IrBuilder& ir_;
  /// Every check sets the flag, for drivers that cannot take many exits.
  bool never_exits_;
  /// No barrier is reached from this node on.
  Id end_of_barriers_{};
  // Only where faulted lanes must run on.
  std::optional<Uniformity> uniformity_;
  PerNode<bool> steers_;
  PerNode<bool> is_used_;
  Reference faulted_;
  /// The same in all lanes.
  Reference halted_;
  bool may_have_faulted_ = false;
  bool has_returned_ = false;
};

}  // namespace

Kernel lower_faults(const Kernel& kernel, const Target& target, const Plan& plan) {
  const auto checks = std::ranges::count(kernel->nodes, Op::check, &Node::op);
  // Intel's compiler loses assignments on the way from a jump to a subgroup function.
  const bool converges = target.subgroups != Extension::ptx &&
                         std::ranges::count(kernel->nodes, Op::subgroup, &Node::op) > 0;
  return checks == 0 ? kernel
                     : FaultLowerer{*kernel, plan,
                                    converges || (target.nests_exits && checks > max_nested_exits)}
                           .run();
}

}  // namespace fetchop
