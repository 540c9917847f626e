// LLVM takes quadratic time over the comparisons and exits of many checks, but cannot see into a
// call. So a check becomes a call that only notes its failure. Until the batch ends, loads go to
// the start of their buffer once anything has failed, and writes are skipped.
//
//   check(j < n); let x = a[j];      note(&failure, j, n, j < n, site);
//                                    let x = a[failure[0] != 0 ? 0 : j];
//                                    ...
//                                    check(failure[0] == 0) with what was noted;

#include <algorithm>

#include "emit/check.hpp"
#include "fetchop/compiler/rewriter.hpp"
#include "legalize/legalize.hpp"
#include "opencl/helpers.hpp"

namespace fetchop {
namespace {

/// The operands of a check that differ within a batch: its site, index and extent.
constexpr std::array<std::size_t, 3> noted_operands{4, 1, 2};
constexpr std::size_t item_operand = 3;

class CheckBatcher {
 public:
  CheckBatcher(const KernelData& kernel, i64 checks_in_batch)
      : kernel_{kernel},
        checks_in_batch_{checks_in_batch},
        is_used_(kernel.nodes.size()),
        rewriter_{kernel},
        ir_{rewriter_.ir()} {
    for (const Node& node : kernel.nodes) {
      for (const Id operand : node.operands()) is_used_[operand] = true;
    }
  }

  Kernel run() {
    notes_ = ir_.add_symbol("failure", Role::private_, Type{Scalar::i64});
    const Id size = ir_.literal(noted_operands.size(), Scalar::i64);
    ir_.edit(notes_).extents = {size};
    return rewriter_.run([this](Id id) { return rewrite(id); });
  }

 private:
  /// The checks that may have failed unnoticed, which all belong to one item.
  struct Batch {
    int checks = 0;
    Id item = Id::none;
  };

  Reference note(std::size_t at) {
    return Reference::at(notes_, integer(ir_, static_cast<i64>(at), Scalar::i32));
  }
  IrValue has_failed() { return note(0).get().differs(0); }

  void end_batch() {
    if (std::exchange(batch_.checks, 0) == 0) return;
    Node check = Node::make(Op::check, Scalar::none, {!has_failed()});
    for (std::size_t at = 0; at < noted_operands.size(); ++at)
      check.slots[noted_operands[at]] = note(at).get();
    check.slots[item_operand] = rewriter_[batch_.item];
    ir_.append(check);
  }

  std::optional<Id> add_to_batch(Id id) {
    const Node& old = kernel_[id];
    // What follows these checks would trap or loop, and cannot be sent elsewhere as a load can.
    const FaultKind kind = CheckSubject::of(old).kind;
    const bool must_exit = kind == FaultKind::zero_divisor || kind == FaultKind::zero_step;
    if (must_exit || batch_.checks >= checks_in_batch_ || batch_.item != old[item_operand])
      end_batch();
    if (must_exit) return std::nullopt;

    const std::vector<IrValue> operands = operands_of(ir_, rewriter_.translated(id));
    Node call = Node::make(Op::report, Scalar::none,
                           {note(0).place(), operands[1], operands[2], operands[0], operands[4]});
    call.detail = notes_failure;
    ir_.append(call);
    batch_ = {batch_.checks + 1, old[item_operand]};
    return Id::none;
  }

  /// A batch lasts through branches, since nothing in them can do harm either.
  void follow_branch(Id id) {
    const Node& node = kernel_[id];
    if (node.op == Op::if_) return outer_batches_.push_back({id, batch_, batch_});
    Branch& branch = outer_batches_.back();
    if (batch_.item > branch.marker ||
        (branch.before.checks > 0 && batch_.item != branch.before.item))
      end_batch();
    if (batch_.checks > branch.after.checks) branch.after = batch_;
    batch_ = node.op == Op::else_ ? branch.before : branch.after;
    if (node.op == Op::end) outer_batches_.pop_back();
  }

  std::optional<Id> guard_access(Id id) {
    Node node = rewriter_.translated(id);
    if (is_read(node.op)) {
      Node address = ir_.kernel()[node[0]];
      const IrValue index{ir_, address[0]};
      address.slots[0] = has_failed().pick(index.like(0), index);
      node.slots[0] = ir_.append(address);
      return ir_.append(node);
    }
    when(!has_failed(), [&] { ir_.append(node); });
    return Id::none;
  }

  std::optional<Id> rewrite(Id id) {
    const Node& node = kernel_[id];
    if (id < kernel_.body().first) return std::nullopt;
    if (id == kernel_.body().first) {
      ir_.declare(notes_, Hint::uninitialised);
      note(0).set(integer(ir_, 0, Scalar::i64));
    }
    if (node.op == Op::check) return add_to_batch(id);
    if (node.op == Op::if_ || node.op == Op::else_ ||
        (!outer_batches_.empty() && id == kernel_.statement_end(outer_batches_.back().marker))) {
      follow_branch(id);
    } else if (is_access(node.op) && (is_read(node.op) || !is_used_[id])) {
      if (batch_.checks > 0) return guard_access(id);
    } else if (node.op >= Op::launch || node.op == Op::atomic || node.op == Op::barrier) {
      end_batch();
    }
    return std::nullopt;
  }

  struct Branch {
    Id marker;
    Batch before;
    Batch after;
  };

  const KernelData& kernel_;
  i64 checks_in_batch_;
  PerNode<bool> is_used_;
  Rewriter rewriter_;
  IrBuilder& ir_;
  /// The noted operands of the first check to fail.
  SymbolId notes_ = SymbolId::none;
  Batch batch_;
  std::vector<Branch> outer_batches_;
};

}  // namespace

Kernel batch_checks(const Kernel& kernel, const MachineModel& model) {
  // Lanes that have failed must still agree on what they pass to a subgroup function.
  if (std::ranges::count(kernel->nodes, Op::check, &Node::op) < model.min_checks_to_batch ||
      std::ranges::count(kernel->nodes, Op::subgroup, &Node::op) > 0)
    return kernel;
  return CheckBatcher{*kernel, model.checks_in_batch}.run();
}

}  // namespace fetchop
