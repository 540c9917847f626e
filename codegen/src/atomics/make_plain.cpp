// The passes that change one atomic at a time.

#include <algorithm>

#include "atomics/passes.hpp"
#include "emit/atomic_result.hpp"

namespace fetchop {
namespace {

class PlainRewriter {
 public:
  explicit PlainRewriter(const KernelData& kernel)
      : kernel_{kernel}, from_{kernel}, ir_{from_.ir()} {}

  Kernel run() {
    return from_.run([this](Id id) {
      return kernel_[id].op == Op::atomic ? rewrite_atomic(id) : rewrite_update(id);
    });
  }

 private:
  std::optional<Id> rewrite_atomic(Id id) {
    const Node atomic = from_.translated(id);
    if (atomic.is_atomic_reduce()) return reduce(*kernel_.monoid_of(id), atomic);
    if (sharing_of(atomic) == Sharing::shared) return std::nullopt;
    const Reference cell{ir_, atomic[0]};
    const IrValue old = cell.get();
    cell.set(new_content(atomic.atomic(), old, operands_of(ir_, atomic, 1)));
    return old;
  }

  Id reduce(const Monoid& monoid, const Node& atomic) {
    const Components operand = operand_of(ir_, atomic);
    if (sharing_of(atomic) == Sharing::exclusive) {
      accumulate(monoid, Element::at(ir_, atomic[0], std::ssize(operand)), operand);
      return Id::none;
    }
    // Many reductions soon stop changing a cell, and then need not write it.
    const Reference seen = Reference::variable("old", operand[0]);
    const Components old{IrValue{ir_, ir_.begin_update(atomic[0])}};
    seen.set(old[0]);
    const IrValue proposed{ir_, ir_.begin_update_test(combine(monoid, old, operand)[0])};
    ir_.end_update(differ({proposed}, {seen.get()}));
    return Id::none;
  }

  /// An exclusive `atomic_update` or `atomic_if` runs its functions once.
  std::optional<Id> rewrite_update(Id id) {
    const Op op = kernel_[id].op;
    if (op == Op::update && sharing_of(kernel_[id]) == Sharing::exclusive) {
      const Reference cell{ir_, from_[kernel_[id][0]]};
      return update_.emplace(OpenUpdate{cell, cell.get()}).old;
    }
    if (!update_ || (op != Op::update_test && op != Op::update_end)) return std::nullopt;
    const IrValue given{ir_, from_[kernel_[id][0]]};
    if (op == Op::update_test) return update_->proposed = given;
    const OpenUpdate update = *std::exchange(update_, {});
    if (kernel_[id].type != Scalar::boolean) {
      update.cell.set(given);
      return update.old;
    }
    when(given, [&] { update.cell.set(update.proposed); });
    return given;
  }

  struct OpenUpdate {
    Reference cell;
    IrValue old;
    IrValue proposed{};
  };

  const KernelData& kernel_;
  Rewriter from_;
  IrBuilder& ir_;
  std::optional<OpenUpdate> update_;
};

bool is_atomic(const Node& node) { return node.op == Op::atomic || node.op == Op::update; }

}  // namespace

Program mark_exclusive(const Program& program, const Lowering& lowering) {
  return with_each_kernel(program, [&](const Kernel& kernel) {
    KernelData marked = *kernel;
    for (const Id id : marked.body()) {
      if (!is_atomic(marked[id])) continue;
      const Strategy strategy = lowering.schedule.arrays[marked.array_of(id)].strategy;
      marked.nodes[id].exact = strategy == Strategy::serial || strategy == Strategy::owned ||
                               strategy == Strategy::columns;
    }
    return Kernel{std::move(marked)};
  });
}

Program filter(const Program& program, const Lowering& lowering) {
  const std::vector<SymbolId> arrays = arrays_with(lowering, Strategy::filtered);
  if (arrays.empty()) return program;
  return with_each_kernel(program, [&](const Kernel& kernel) {
    Rewriter from{*kernel};
    IrBuilder& ir = from.ir();
    return from.run([&](Id id) -> std::optional<Id> {
      if ((*kernel)[id].op != Op::atomic || std::ranges::count(arrays, kernel->array_of(id)) == 0)
        return std::nullopt;
      const Node atomic = from.translated(id);
      const Reference seen = Reference::variable("seen", Reference{ir, atomic[0]}.peek());
      const IrValue before = seen.get();
      when(new_content(atomic.atomic(), before, operands_of(ir, atomic, 1)).differs(before),
           [&] { seen.set({ir, ir.append(atomic)}); });
      return seen.get();
    });
  });
}

Program make_plain(const Program& program, const Lowering& /*lowering*/) {
  return with_each_kernel(program, [](const Kernel& kernel) {
    const bool has_work = std::ranges::any_of(kernel->nodes, [](const Node& node) {
      return node.is_atomic_reduce() || (is_atomic(node) && sharing_of(node) == Sharing::exclusive);
    });
    return has_work ? PlainRewriter{*kernel}.run() : kernel;
  });
}

}  // namespace fetchop
