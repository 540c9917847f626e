// Once llvmpipe's budget of trips is spent, every later loop of the work-item runs once. So a loop
// of two trips at the very end shows whether any loop before it was cut short.

#include <algorithm>

#include "emit/check.hpp"
#include "fetchop/compiler/rewriter.hpp"
#include "legalize/legalize.hpp"

namespace fetchop {
namespace {

void check_that_loops_run(IrBuilder& ir, const Plan& plan) {
  // The compiler cannot know that the offset's top bit is clear, and so has to keep the loop.
  const IrValue two = (IrValue{ir, ir.parameter(plan.fault_offset)} >> 31) + 2;
  const Reference trail = Reference::variable("trail", two.like(0));
  count("trip", two,
        [&](IrValue) { trail.set(trail.get().wrapping(Op::mul, 3).wrapping(Op::add, 1)); });
  check(trail.get() > 1, {FaultKind::loops_cut_short}, two, two);
}

}  // namespace

Kernel detect_cut_loops(const Kernel& kernel, const Plan& plan) {
  if (std::ranges::none_of(kernel->nodes, is_loop, &Node::op)) return kernel;
  Rewriter rewriter{*kernel};
  return rewriter.run([&](Id id) -> std::optional<Id> {
    if (id == kernel->body().last || (*kernel)[id].op == Op::return_) {
      rewriter.ir().at((*kernel)[kernel->launch].position);
      check_that_loops_run(rewriter.ir(), plan);
    }
    return std::nullopt;
  });
}

}  // namespace fetchop
