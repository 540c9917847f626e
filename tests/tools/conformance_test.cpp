#include "fetchop/tools/conformance.hpp"

#include "support/expect.hpp"

namespace fetchop::test {
namespace {

using testing::Contains;

TEST(Selftest, TriesEachStrategyThatATargetHas) {
  using enum Strategy;
  EXPECT_THAT(tools::other_strategies(Target::cpu()),
              ElementsAre(direct, filtered, serial, owned, columns, registers, partitioned, tickets,
                          ordered));
  EXPECT_THAT(tools::other_strategies(Target::gpu()),
              ElementsAre(direct, filtered, owned, registers, tickets, ordered));
  EXPECT_THAT(tools::other_strategies(Target::nvidia()), Contains(combined));
}

TEST(Selftest, FailsWhereAForcedStrategyIsNotUsed) {
  Queue queue;
  const Target& target = queue.device().target(Architecture::gpu);
  EXPECT_THAT(tools::check_strategy(queue, target, Strategy::columns).failures,
              ElementsAre(HasSubstr("atomic_add of f32: the forced strategy was not used (not "
                                    "columns: it is for another kind of device)")));
}

}  // namespace
}  // namespace fetchop::test
