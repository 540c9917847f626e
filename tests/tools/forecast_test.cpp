#include "../../bench/forecast.hpp"

#include "support/expect.hpp"

namespace fetchop::test {
namespace {

TEST(BenchmarkForecast, PilotsLeadUpToTheFullSize) {
  EXPECT_THAT(bench::pilot_sizes(1 << 27), ElementsAre(1 << 7, 1 << 11, 1 << 15, 1 << 19, 1 << 23));
  EXPECT_THAT(bench::pilot_sizes(1000), ElementsAre());
}

TEST(BenchmarkForecast, GrowsOnlyWhatTheItemsCost) {
  EXPECT_EQ(bench::forecast({500}), 500);
  EXPECT_EQ(bench::forecast({500, 500, 501, 516}), 500 + 256);
}

TEST(BenchmarkForecast, FollowsContentionThatGrowsWithTheSquare) {
  EXPECT_EQ(bench::forecast({1, 1 + 1, 1 + 256}), 1 + 256 * 256);
}

}  // namespace
}  // namespace fetchop::test
