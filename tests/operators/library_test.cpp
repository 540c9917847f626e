// The ready-made operators against plain loops on the host.

#include <cmath>
#include <random>

#include "fetchop/operators.hpp"
#include "support/modes.hpp"

namespace fetchop::test {
namespace {

using namespace operators;

constexpr f32 infinity = std::numeric_limits<f32>::infinity();
constexpr f32 nan = std::numeric_limits<f32>::quiet_NaN();

class Library : public OnDevice {
 protected:
  template <class T>
  std::vector<T> got(const AnyArray& array) {
    return queue.download(Array<T>{array});
  }
  /// The first output.
  template <class T>
  std::vector<T> run(const Operator& op, const std::vector<Argument>& arguments) {
    return got<T>(op(queue, arguments).front());
  }
  template <class T>
  Array<T> none() {
    return queue.allocate<T>(0);
  }
  /// Enough to be spread over cores.
  static std::vector<i32> random_keys(i32 bins) {
    std::minstd_rand random;
    std::vector<i32> keys(100'003);
    for (i32& key : keys) key = static_cast<i32>(random() % static_cast<u32>(bins));
    return keys;
  }
};

std::vector<u32> counts_between(const std::vector<f32>& edges, const std::vector<f32>& samples) {
  std::vector<u32> counts(edges.size() - 1);
  for (const f32 x : samples) {
    const auto above = static_cast<std::size_t>(std::ranges::upper_bound(edges, x) - edges.begin());
    if (x >= edges.front() && x <= edges.back()) ++counts[std::min(above, counts.size()) - 1];
  }
  return counts;
}

TEST_F(Library, HistogramsPutValuesOnAndBesideEdgesWhereNumPyDoes) {
  // One for each way of getting at the edges: in f32, from a table, and in f64.
  for (const EvenBins bins :
       {EvenBins{64, -4, 4}, EvenBins{37, 0.1, 0.7}, EvenBins{5000, -0.3, 11.1}}) {
    std::vector<f32> edges;
    std::vector<f32> samples{nan, infinity, -infinity};
    const double step = (bins.high - bins.low) / static_cast<double>(bins.count);
    for (i64 at = 0; at <= bins.count; ++at) {
      const f32 edge = edges.emplace_back(
          at == bins.count ? bins.high : static_cast<double>(at) * step + bins.low);
      samples.insert(samples.end(),
                     {edge, edge, std::nextafter(edge, infinity), std::nextafter(edge, -infinity)});
      if (at % 3 == 0) samples.push_back(edge);
    }
    const Operator even = histogram<f32>(bins);
    EXPECT_EQ(run<u32>(even, {queue.upload(samples)}), counts_between(edges, samples))
        << bins.count;
    EXPECT_EQ(run<u32>(even, {none<f32>()}), counts_between(edges, {}));
    EXPECT_EQ(run<u32>(histogram<f32>(GivenEdges{}), {queue.upload(samples), queue.upload(edges)}),
              counts_between(edges, samples));
  }
}

TEST_F(Library, HistogramsTakeWeightsAndSeveralDimensions) {
  const auto samples = queue.upload<vec2<f32>>({{0, 1}, {2, 10}, {2, 5}, {0.5, 11}, {nan, 2}});
  EXPECT_THAT(
      run<f32>(weighted_histogram<f32>(EvenBins{2, 0, 2}, GivenEdges{}),
               {samples, queue.upload<f32>({1, 2, 4, 8, 16}), queue.upload<f32>({1, 5, 5, 10})}),
      ElementsAre(1, 0, 0, 0, 0, 6));
}

TEST_F(Library, HistogramsRefuseBadEdges) {
  EXPECT_THAT(message_of<ArgumentError>([] { histogram<f32>(EvenBins{4, 1, 0}); }),
              HasSubstr("must not run backwards"));
  EXPECT_THAT(message_of<ArgumentError>([] { histogram<f32>(EvenBins{1000, 1e6, 1e6 + 1}); }),
              HasSubstr("f32 cannot tell their edges apart"));
  EXPECT_THAT(message_of<Fault>([&] {
                run<u32>(histogram<f32>(GivenEdges{}), {none<f32>(), queue.upload<f32>({1, 3, 2})});
              }),
              HasSubstr("edges_must_not_decrease"));
}

TEST_F(Library, ScatterReduceHandlesTiesNanAndEmptyBins) {
  const std::vector<Argument> given{queue.upload({0, 0, 0, 0, 2, 2}),
                                    queue.upload<f32>({3, -2, 3, -2, nan, 4}), named("bins", 3)};
  EXPECT_EQ(bit_patterns(run<f32>(scatter_reduce<f32>(), given)), bit_patterns({2, 0, nan}));
  EXPECT_EQ(bit_patterns(run<f32>(scatter_reduce<f32, Reduce::product>(), given)),
            bit_patterns({36, 1, nan}));
  EXPECT_EQ(bit_patterns(run<f32>(scatter_reduce<f32, Reduce::mean>(), given)),
            bit_patterns({0.5, 0, nan}));
  EXPECT_THAT(run<f32>(scatter_reduce<f32, Reduce::min>(), given), ElementsAre(-2, infinity, 4));
  EXPECT_THAT(run<f32>(scatter_reduce<f32, Reduce::max>(), given), ElementsAre(3, -infinity, 4));
  EXPECT_THAT(run<i64>(scatter_reduce<f32, Reduce::argmin>(), given), ElementsAre(1, -1, 5));
  const Operator argmax = scatter_reduce<f32, Reduce::argmax>();
  EXPECT_THAT(run<i64>(argmax, given), ElementsAre(0, -1, 5));
  EXPECT_THAT(run<i64>(argmax, {none<i32>(), none<f32>(), named("bins", 1)}), ElementsAre(-1));
}

TEST_F(Library, GatherIndexAddMapAndReduceWorkOnRows) {
  const auto rows = queue.upload<i32>({1, 2, 3, 4}, {2, 2});
  const auto keys = queue.upload({1, 1, 0});
  const AnyArray gathered = gather<i32, 2>()(queue, {rows, keys})[0];
  EXPECT_THAT(got<i32>(gathered), ElementsAre(3, 4, 3, 4, 1, 2));
  index_add<i32, 2>().launch(queue, {keys, gathered, rows});
  EXPECT_THAT(queue.download(rows), ElementsAre(2, 4, 9, 12));
  EXPECT_THAT(run<bool>(map<i32, 2>([](const auto& x) { return x > 4; }), {rows}),
              ElementsAre(false, false, true, true));
  const Operator least = reduce<i32, AtomicOp::min, 2>();
  EXPECT_THAT(run<i32>(least, {rows}), ElementsAre(2));
  EXPECT_THAT(run<i32>(least, {rows.slice(0, 0, 0)}), ElementsAre(std::numeric_limits<i32>::max()));
}

TEST_F(Library, ScansAgreeWithTheHost) {
  const std::vector<i32> x = random_keys(7);
  std::vector<i32> sums(x.size());
  std::exclusive_scan(x.begin(), x.end(), sums.begin(), 0);
  const Operator exclusive = scan<i32>(Scan::exclusive);
  const std::vector<AnyArray> results = exclusive(queue, {queue.upload(x)});
  EXPECT_EQ(got<i32>(results[0]), sums);
  EXPECT_THAT(got<i32>(results[1]), ElementsAre(sums.back() + x.back()));
  EXPECT_THAT(got<i32>(exclusive(queue, {none<i32>()})[1]), ElementsAre(0));

  std::inclusive_scan(x.begin(), x.end(), sums.begin());
  const Operator inclusive = scan<f32>();
  EXPECT_EQ(run<f32>(inclusive, {queue.upload(std::vector<f32>{x.begin(), x.end()})}),
            (std::vector<f32>{sums.begin(), sums.end()}));
  EXPECT_THAT(got<f32>(inclusive(queue, {none<f32>()})[1]), ElementsAre(0));
}

TEST_F(Library, MeansAndScansOfShortFloatsSumInF32) {
  const auto many = queue.upload(std::vector(3000, f16{1}));
  EXPECT_EQ(static_cast<f32>(run<f16>(scan<f16>(), {many}).back()), 3000);
  const auto large = queue.upload(std::vector(100, f16{1000}));
  EXPECT_EQ(static_cast<f32>(run<f16>(scatter_reduce<f16, Reduce::mean>(),
                                      {queue.allocate<i32>(100), large, named("bins", 1)})[0]),
            1000);
}

TEST_F(Library, DepositWrapsFarPositionsExactlyAndServesOneNode) {
  EXPECT_THAT(
      run<f32>(deposit<f32, 1>(Boundary::periodic), {queue.upload({8388611.0F, -16777220.0F}),
                                                     queue.upload({1.0F, 2.0F}), named("n0", 3)}),
      ElementsAre(0, 2, 1));
  EXPECT_THAT(
      run<f32>(deposit<f32, 1>(), {queue.upload({0.0F}), queue.upload({2.0F}), named("n0", 1)}),
      ElementsAre(2));
}

TEST_F(Library, CompactKeepsTheOrder) {
  const Operator above = compact<i32>([](const auto& x) { return x > 600; });
  for (const std::vector<i32>& x : {random_keys(1000), std::vector<i32>{}}) {
    std::vector<i32> expected;
    std::ranges::copy_if(x, std::back_inserter(expected), [](i32 value) { return value > 600; });
    const std::vector<AnyArray> results = above(queue, {queue.upload(x)});
    ASSERT_THAT(got<u32>(results[0]), ElementsAre(expected.size()));
    EXPECT_EQ(got<i32>(results[1].slice(0, 0, std::ssize(expected))), expected);
  }
}

TEST_F(Library, CountingSortListsEachBinsItems) {
  const Operator sort = counting_sort();
  for (const std::vector<i32>& keys : {random_keys(50), std::vector<i32>{}}) {
    const std::vector<AnyArray> results = sort(queue, {queue.upload(keys), named("bins", 51)});
    const std::vector<u32> starts = got<u32>(results[0]);
    const std::vector<u32> order = got<u32>(results[1]);
    ASSERT_EQ(starts.size(), 52);
    ASSERT_EQ(starts.back(), keys.size());
    EXPECT_EQ(sorted(order), counting<u32>(keys.size()));
    for (std::size_t at = 0; at < order.size(); ++at)
      ASSERT_EQ(keys[order[at]], std::ranges::upper_bound(starts, at) - starts.begin() - 1);
  }
}

TEST_F(Library, GroupByNumbersKeysAsTheyFirstAppear) {
  const Operator grouping = group_by();
  for (const std::vector<i32>& small : {random_keys(30'000), std::vector<i32>{}}) {
    std::vector<i64> keys;
    std::vector<i64> unique;
    std::vector<u32> groups;
    std::map<i64, u32> numbers;
    for (const i32 key : small) {
      keys.push_back((key - 9) * (i64{1} << 40));
      const auto [entry, is_new] = numbers.try_emplace(keys.back(), numbers.size());
      if (is_new) unique.push_back(keys.back());
      groups.push_back(entry->second);
    }
    const std::vector<AnyArray> results =
        grouping(queue, {queue.upload(keys)}, {.reproducible = true});
    ASSERT_THAT(got<u32>(results[0]), ElementsAre(unique.size()));
    EXPECT_EQ(got<i64>(results[1].slice(0, 0, std::ssize(unique))), unique);
    EXPECT_EQ(got<u32>(results[2]), groups);
  }
}

TEST_F(Library, DepositSpreadsLinearlyUpToTheLastNodeOrAround) {
  const Operator bounded = deposit<f32, 1>();
  EXPECT_THAT(
      run<f32>(bounded, {queue.upload({0.25F, 2.0F}), queue.upload({4.0F, 1.0F}), named("n0", 3)}),
      ElementsAre(3, 1, 1));
  EXPECT_THAT(run<f32>(bounded, {none<f32>(), none<f32>(), named("n0", 1)}), ElementsAre(0));
  EXPECT_THAT(run<f32>(deposit<f32, 2>(Boundary::periodic),
                       {queue.upload<vec2<f32>>({{-0.25, 7.5}}), queue.upload({8.0F}),
                        named("n0", 2), named("n1", 3)}),
              ElementsAre(0, 3, 3, 0, 1, 1));
  EXPECT_THAT(message_of<Fault>([&] {
                run<f32>(bounded, {queue.upload({nan}), queue.upload({1.0F}), named("n0", 3)});
              }),
              HasSubstr("NaN"));
}

}  // namespace
}  // namespace fetchop::test
