// Every step that is generated for a random kernel verifies, and its text parses to the same nodes.

#include "fetchop/codegen/generator.hpp"
#include "fetchop/compiler/lowered_text.hpp"
#include "fetchop/compiler/verify.hpp"
#include "random_kernel.hpp"
#include "seeds.hpp"
#include "support/expect.hpp"

namespace fetchop::test {
namespace {

/// All that the nodes say, but for positions. Addresses are spelled at each use, so they are not
/// numbered, and it does not matter where they stand.
std::vector<std::string> fields_of(const KernelData& kernel) {
  std::vector<std::string> nodes;
  PerNode<std::string> references;
  for (const Node& node : kernel.nodes) {
    std::string fields = kernel.names[node.name];
    for (const u64 field :
         {static_cast<u64>(node.op), static_cast<u64>(node.type), u64{node.detail}, u64{node.exact},
          static_cast<u64>(node.symbol), node.bits})
      fields += " " + std::to_string(field);
    for (const Id operand : node.operands()) fields += " (" + references[operand] + ")";
    references.add(node.op == Op::address ? fields : std::to_string(nodes.size()));
    if (node.op != Op::address) nodes.push_back(fields);
  }
  return nodes;
}

void check_step(const Kernel& step) {
  ASSERT_NO_THROW(verify(*step));
  const std::string text = to_text(step);
  SCOPED_TRACE(text);
  const Kernel parsed = parse_lowered(text);
  ASSERT_EQ(to_text(parsed), text);
  ASSERT_EQ(fields_of(*parsed), fields_of(*step));
}

TEST(RandomKernels, LowerToStepsThatVerifyAndParseBack) {
  for (const u64 seed : seeds(60)) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    const Kernel kernel = random_kernel(seed).kernel;
    verify(*kernel);
    Dice dice{seed};
    const Target target = dice.pick({Target::cpu(), Target::gpu(), Target::nvidia()});
    const auto strategy = static_cast<Strategy>(dice.between(0, std::ssize(strategy_names) - 1));
    for (const CompileOptions& options : {CompileOptions{}, CompileOptions{.strategy = strategy}}) {
      const Plan plan = generate(kernel, target, options);
      for (const Program::Step& step : plan.program.steps)
        ASSERT_NO_FATAL_FAILURE(check_step(step.kernel));
    }
  }
}

}  // namespace
}  // namespace fetchop::test
