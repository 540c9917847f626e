// The paths that only large inputs reach. The random kernels cover each strategy's logic at small
// sizes; these fill pages, tiles and stretches.

#include <random>

#include "support/modes.hpp"

namespace fetchop::test {
namespace {

class Strategies : public OnDevice {
 protected:
  LaunchOptions on_cores(Strategy strategy) const {
    LaunchOptions options{.strategy = strategy, .target = queue.device().target(Architecture::cpu)};
    options.target->compute_units = 3;
    return options;
  }

  Event launch_forced(const Kernel& kernel, const std::vector<Argument>& arguments,
                      const LaunchOptions& options) {
    EXPECT_TRUE(uses_forced_strategy(queue, kernel, arguments, options));
    return queue.launch(kernel, arguments, options);
  }

  /// Half of them are the last cell.
  static std::vector<i32> skewed_keys(std::size_t items, i32 cells) {
    std::minstd_rand random{7};
    std::vector<i32> keys(items);
    for (i32& key : keys)
      key = random() % 2 == 0 ? cells - 1 : static_cast<i32>(random() % static_cast<u32>(cells));
    return keys;
  }
};

TEST_F(Strategies, PartitionedUpdatesCrossPagesAndBuckets) {
  constexpr i32 cells = 140'000;
  const std::vector<i32> keys = skewed_keys(12'345, cells);
  std::vector<u32> counts(cells, 2);
  std::vector<f32> largest(cells, -1);
  for (std::size_t i = 0; i < keys.size(); ++i) {
    ++counts[static_cast<std::size_t>(keys[i])];
    if (i % 3 == 0) largest[static_cast<std::size_t>(keys[i])] = static_cast<f32>(i);
  }
  const Kernel kernel = parse_kernel(
      over_n("in keys: i32[n], out counts: u32[m] = 2, inout largest: f32[m]",
             "counts[keys[i]] += 1; if i % 3 == 0 { atomic_max(&largest[keys[i]], f32(i)); }"));
  const auto got_counts = queue.allocate<u32>(cells);
  const auto got_largest = queue.upload(std::vector<f32>(cells, -1));
  const std::vector<Argument> arguments{queue.upload(keys), got_counts, got_largest};
  EXPECT_EQ(occurrences(queue.explain(kernel, arguments, on_cores(Strategy::partitioned)),
                        ": partitioned\n"),
            2);
  launch_forced(kernel, arguments, on_cores(Strategy::partitioned));
  EXPECT_EQ(queue.download(got_counts), counts);
  EXPECT_EQ(queue.download(got_largest), largest);
}

TEST_F(Strategies, CoresClaimTheBucketsOfSortedKeysAndShareThem) {
  constexpr i32 cells = 270'000;
  // Two cores meet in the middle bucket, one bucket is left to the merge, and keys go back.
  std::vector<i32> keys = sorted(skewed_keys(9'000, 140'000));
  for (i32 key = cells - 1; key > cells - 9'000; key -= 3) keys.push_back(key);
  for (std::size_t i = 0; i < 999; ++i) keys.push_back(keys[i]);
  std::vector<u32> counts(cells, 2);
  std::vector<f32> sums(cells, -0.0F);
  for (std::size_t i = 0; i < keys.size(); ++i) {
    if (i % 5 != 0) ++counts[static_cast<std::size_t>(keys[i])];
    if (i % 3 == 0) sums[static_cast<std::size_t>(keys[i])] += 0.5F;
  }
  const Kernel kernel = parse_kernel(
      over_n("in keys: i32[n], out counts: u32[m] = 2, inout sums: f32[m]",
             "if i % 5 != 0 { counts[keys[i]] += 1; } if i % 3 == 0 { sums[keys[i]] += 0.5; }"));
  const auto got_counts = queue.allocate<u32>(cells);
  const auto got_sums = queue.upload(std::vector<f32>(cells, -0.0F));
  const LaunchOptions options = on_cores(Strategy::partitioned);
  launch_forced(kernel, {queue.upload(keys), got_counts, got_sums}, options);
  EXPECT_EQ(queue.download(got_counts), counts);
  EXPECT_EQ(bit_patterns(queue.download(got_sums)), bit_patterns(sums));
}

TEST_F(Strategies, TicketsSplitItemsBothWaysOverManyTiles) {
  const std::vector<i32> keys = skewed_keys(15'001, 10);
  const Kernel kernel = parse_kernel(
      over_n("in keys: i32[n], out counts: i32[2], out order: i32[n], out sums: i32[10]", R"(
    let k = keys[i];
    sums[k] += 1;
    if k == 9 { order[atomic_inc(&counts[0])] = i32(i); } else { order[i32(n) - 1 + atomic_dec(&counts[1])] = i32(i); })"));
  for (const Architecture architecture : {Architecture::cpu, Architecture::gpu}) {
    LaunchOptions options = on_cores(Strategy::tickets);
    options.target = options.target->as(architecture);
    const auto counts = queue.allocate<i32>(2);
    const auto order = queue.allocate<i32>(keys.size());
    const auto sums = queue.allocate<i32>(10);
    launch_forced(kernel, {queue.upload(keys), counts, order, sums}, options);
    const auto nines = static_cast<i32>(std::ranges::count(keys, 9));
    EXPECT_THAT(queue.download(counts), ElementsAre(nines, nines - 15'001));
    EXPECT_EQ(queue.download(sums).back(), nines);
    EXPECT_EQ(sorted(queue.download(order)), counting<i32>(keys.size()));
    EXPECT_TRUE(std::ranges::is_partitioned(queue.download(order), [&](i32 item) {
      return keys[static_cast<std::size_t>(item)] == 9;
    }));
  }
}

TEST_F(Strategies, TicketsThatAddNothingStillSeeTheCell) {
  const Kernel kernel = parse_kernel(over_n("in keys: i32[n], inout cells: i8[m], out seen: i8[n]",
                                            "seen[i] = atomic_add(&cells[keys[i]], 0);"));
  const auto seen = queue.allocate<i8>(2);
  launch_forced(kernel, {queue.upload({2, 0}), queue.upload<i8>({-5, 6, 7}), seen},
                on_cores(Strategy::tickets));
  EXPECT_THAT(queue.download(seen), ElementsAre(7, -5));
}

TEST_F(Strategies, AStagedBlockWithABadKeyFaults) {
  const Kernel kernel = parse_kernel(
      over_n("in x: f32[n], out counts: u32[m]", "counts[i32(x[i] * x[i] + x[i] * 2)] += 1;"));
  const auto counts = queue.allocate<u32>(16);
  std::vector<f32> x;
  for (int i = 0; i < 3000; ++i) x.push_back(static_cast<f32>(i % 4));
  launch_forced(kernel, {queue.upload(x), counts}, on_cores(Strategy::private_copies));
  EXPECT_THAT(queue.download(counts),
              ElementsAre(750, 0, 0, 750, 0, 0, 0, 0, 750, 0, 0, 0, 0, 0, 0, 750));
  x[1500] = 4;
  EXPECT_THAT(
      message_of<Fault>([&] {
        launch_forced(kernel, {queue.upload(x), counts}, on_cores(Strategy::private_copies)).wait();
      }),
      HasSubstr("index 24 is out of range"));
}

TEST_F(Strategies, ColumnsCoverRowsOfAnyWidthAndGiveOldValues) {
  const Kernel kernel = parse_kernel(R"(
    kernel k(in keys: i32[n], out rows: i32[m, d] = 5, out old: i32[n, d]) {
      parallel i < n, j < d { old[i, j] = atomic_add(&rows[keys[i], j], i32(j)); } })");
  const auto keys = queue.upload({2, 0, 2});
  const LaunchOptions options = on_cores(Strategy::columns);
  for (const i32 width : {0, 1, 33, 96, 131}) {
    const auto rows = queue.allocate<i32>({3, width});
    const auto old = queue.allocate<i32>({3, width});
    EXPECT_THAT(queue.explain(kernel, {keys, rows, old}, options), HasSubstr("columns by core"));
    launch_forced(kernel, {keys, rows, old}, options);
    std::vector<i32> sums;
    std::vector<i32> before;
    for (const auto& [times, earlier] : {std::pair{1, 0}, {0, 0}, {2, 1}}) {
      for (i32 j = 0; j < width; ++j) {
        sums.push_back(5 + times * j);
        before.push_back(5 + earlier * j);
      }
    }
    EXPECT_EQ(queue.download(rows), sums);
    EXPECT_EQ(queue.download(old), before);
  }
  launch_forced(kernel, {keys, queue.allocate<i32>({2, 99}), queue.allocate<i32>({3, 99})},
                options);
  EXPECT_THAT(message_of<Fault>([&] { queue.wait(); }), HasSubstr("index 2 is out of range"));
}

TEST_F(Strategies, AnOutArrayThatIsOnlyReadIsSetBeforeAnyPass) {
  const Kernel kernel =
      parse_kernel(over_n("out twos: i32[n] = 2, out sums: i32[m]", "sums[i] += twos[i];"));
  LaunchOptions options{.strategy = Strategy::local_copies,
                        .target = queue.device().target(Architecture::gpu)};
  options.target->local_bytes = 4096 + 256;
  const auto sums = queue.allocate<i32>(300);
  launch_forced(kernel, {queue.allocate<i32>(300), sums}, options);
  EXPECT_THAT(queue.download(sums), testing::Each(2));
}

}  // namespace
}  // namespace fetchop::test
