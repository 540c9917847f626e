#include "emit/ir_value.hpp"
#include "fetchop/compiler/rewriter.hpp"
#include "legalize/legalize.hpp"

namespace fetchop {
namespace {

/// For each value, the innermost loop whose counter it is computed from, or else the launch.
PerNode<Id> counters_used(const KernelData& kernel) {
  PerNode<Id> counters(kernel.nodes.size(), kernel.launch);
  for (const Id id : kernel.body()) {
    for (const Id operand : kernel[id].operands())
      counters[id] = std::max(counters[id], counters[operand]);
    if (kernel[id].op == Op::for_) counters[id] = id;
  }
  return counters;
}

}  // namespace

Kernel hide_float_steps(const KernelData& kernel) {
  const PerNode<Id> counters = counters_used(kernel);
  Rewriter rewriter{kernel};
  return rewriter.run([&](Id id) -> std::optional<Id> {
    const Node& node = kernel[id];
    if (!is_float(node.type) || (node.op != Op::add && node.op != Op::sub)) return std::nullopt;
    // Sums that change with the counter stay, since an `fma` is not made into vector code.
    const Id loop = kernel.loop_around(id);
    if (loop == Id::none || counters[id] == loop) return std::nullopt;
    const IrValue step{rewriter.ir(), rewriter[node[1]]};
    const IrValue sign = step.like(node.op == Op::add ? 1 : -1);
    return rewriter.ir().apply(Op::fma, {step, sign, rewriter[node[0]]});
  });
}

}  // namespace fetchop
