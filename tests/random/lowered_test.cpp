// After every pass, the steps of a random kernel verify, and their text parses to the same nodes.

#include "fetchop/compiler/generator.hpp"
#include "fetchop/compiler/lowered_text.hpp"
#include "fetchop/compiler/verify.hpp"
#include "random_kernel.hpp"
#include "random_schedule.hpp"
#include "seeds.hpp"
#include "support/expect.hpp"

namespace fetchop::test {
namespace {

/// All that the nodes say, but for positions. Addresses and tuples are spelled at each use, so they
/// are not numbered, and it does not matter where they stand.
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
    const bool is_spelled_at_use = node.op == Op::address || node.op == Op::tuple;
    references.add(is_spelled_at_use ? fields : std::to_string(nodes.size()));
    if (!is_spelled_at_use) nodes.push_back(fields);
  }
  return nodes;
}

void check_text(const Kernel& step) {
  const std::string text = to_text(step);
  SCOPED_TRACE(text);
  const Kernel parsed = parse_lowered(text);
  ASSERT_EQ(to_text(parsed), text);
  ASSERT_THAT(fields_of(*parsed), testing::ElementsAreArray(fields_of(*step)));
}

TEST(RandomKernels, VerifyAndParseBackAfterEachPass) {
  for (const u64 seed : seeds(60)) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    const Kernel kernel = random_kernel(seed).kernel;
    verify(*kernel);
    Dice dice{seed};
    Target target = dice.pick({Target::cpu(), Target::cpu(), Target::gpu(), Target::nvidia()});
    if (dice.one_in(2)) target.model = random_model(dice);
    target.memory_bytes = target.buffer_bytes = max_extent;
    const LaunchArguments arguments = assumed_arguments(*kernel);
    for (const std::string& schedule :
         schedules_to_try(dice, Generator{kernel, target}.schedules(arguments))) {
      SCOPED_TRACE(schedule);
      const Generator generator{kernel, target, {.schedule = schedule}};
      const auto check = [&](std::string_view pass, const Program& program) {
        SCOPED_TRACE(pass);
        verify(*program.signature);
        for (const Program::Step& step : program.steps) {
          EXPECT_NO_THROW(verify(*step.kernel));
          // Parsing takes far longer than the passes do.
          if (dice.one_in(40)) check_text(step.kernel);
        }
      };
      EXPECT_NO_THROW(std::ignore = generator.plan(generator.choose(arguments), check));
      ASSERT_FALSE(HasFailure()) << to_text(kernel);
    }
  }
}

}  // namespace
}  // namespace fetchop::test
