// Operators together: what one gives, the next takes, and a refusal or a fault is the whole's.

#include "fetchop/operators.hpp"
#include "support/modes.hpp"

namespace fetchop::test {
namespace {

using namespace operators;

class Fitting : public InModes {
 protected:
  template <class T>
  std::vector<T> result_of(const Operator& op, const std::vector<Argument>& arguments) {
    return queue.download(Array<T>{op(queue, arguments, options()).front()});
  }
};
FETCHOP_IN_MODES(Fitting, automatic);

const Operator above_two = compact<i32>([](const auto& x) { return x > 2; });

// Pitfall: stale data in a graph.
TEST_P(Fitting, AnOperatorAfterCompactRunsOverWhatWasKept) {
  const auto then = [](const Operator& reduction) {
    Graph g{"kept"};
    const Wire kept = g.add(above_two, {g.in<i32>("x", {"n"})})[1];
    const Wire sizes = g.apply(map<i32>([](const auto& x) { return abs(x); }), {kept});
    g.output("result", g.apply(reduction, {sizes}));
    return g.finish();
  };
  const Operator sum = then(reduce<i32>());
  EXPECT_THAT(result_of<i32>(sum, {queue.upload({5, 6, 7, 8})}), ElementsAre(26));
  EXPECT_THAT(result_of<i32>(sum, {queue.upload({1, 1, 1, 3})}), ElementsAre(3));
  EXPECT_THAT(result_of<i32>(then(reduce<i32, AtomicOp::min>()), {queue.upload({1, 9, 1, 3})}),
              ElementsAre(3));
}

TEST_P(Fitting, NoTailKeepsAnEarlierLaunchsData) {
  const auto kept = queue.allocate<i32>(3);
  const auto count = queue.allocate<u32>(1);
  above_two.launch(queue, {queue.upload({5, 6, 7}), count, kept}, options());
  above_two.launch(queue, {queue.upload({1, 3, 1}), count, kept}, options());
  EXPECT_THAT(queue.download(kept), ElementsAre(3, 0, 0));
}

TEST_P(Fitting, GroupsFeedAScatterAndAnOrderFeedsAGather) {
  const auto values = queue.upload({1.0F, 2.0F, 4.0F});
  const auto groups = group_by()(queue, {queue.upload<i64>({900, -7, 900})}, options());
  EXPECT_THAT(result_of<f32>(scatter_reduce<f32>(), {groups[2], values, named("bins", 2)}),
              ElementsAre(5, 2));
  const auto lists = counting_sort()(queue, {queue.upload({2, 0, 1}), named("bins", 3)}, options());
  EXPECT_THAT(result_of<f32>(gather<f32>(), {values, lists[1]}), ElementsAre(2, 4, 1));

  Graph g{"sums_by_key"};
  const Wire keys = g.in<i64>("keys", {"n"});
  const Wire group = g.add(group_by(), {keys})[2];
  g.output("sums", g.apply(scatter_reduce<f32>(),
                           {group, g.in<f32>("x", {"n"}), named("bins", keys.extent(0))}));
  EXPECT_THAT(result_of<f32>(g.finish(), {queue.upload<i64>({900, -7, 900}), values}),
              ElementsAre(5, 2, 0));
}

// Pitfall: narrow results wrap.
TEST_P(Fitting, NarrowWeightsAreSummedWideAndCountsCannotWrap) {
  const auto samples = queue.upload({0.5F, 0.5F});
  EXPECT_THAT(result_of<u32>(weighted_histogram<f32, u16>(EvenBins{1, 0, 1}),
                             {samples, queue.upload<u16>({40'000, 40'000})}),
              ElementsAre(80'000));
  EXPECT_THAT(message_of<Fault>([&] {
                result_of<u32>(weighted_histogram<f32, u32>(EvenBins{1, 0, 1}),
                               {samples, queue.upload<u32>({3'000'000'000, 3'000'000'000})});
              }),
              HasSubstr("sums_must_fit_in_32_bits"));
  const auto count_zeros = [&](i64 items) {
    return result_of<u8>(bincount<i32, u8>(), {queue.allocate<i32>(items), named("bins", 1)});
  };
  EXPECT_THAT(count_zeros(255), ElementsAre(255));
  EXPECT_THAT(message_of<ArgumentError>([&] { count_zeros(256); }),
              AllOf(HasSubstr("'counts'"), HasSubstr("256")));
}

TEST_P(Fitting, AFaultNamesTheUsersLineAndArray) {
  Graph g{"counted"};
  const Wire labels = g.in<i32>("labels", {"n"});
  const u32 line = __LINE__ + 1;
  const Wire counts = g.apply(bincount(), {labels, named("bins", 4)});
  g.output("tally", counts);
  EXPECT_THAT(message_of<Fault>([&] { result_of<u32>(g.finish(), {queue.upload({1, 9})}); }),
              AllOf(HasSubstr("fitting_test.cpp:" + std::to_string(line)), HasSubstr("'tally'"),
                    HasSubstr("(at i = 1)")));
  EXPECT_THAT(
      message_of<Fault>([&] { result_of<u32>(bincount(), {queue.upload({9}), named("bins", 4)}); }),
      HasSubstr("fitting_test.cpp:"));
}

TEST_P(Fitting, ABadKeyIsOneFaultHoweverManyKernelsMeetIt) {
  const auto lists = counting_sort()(queue, {queue.upload({1, 9}), named("bins", 4)}, options());
  EXPECT_THAT(message_of<Fault>([&] { queue.download(Array<u32>{lists[0]}); }),
              HasSubstr("index 9"));
  queue.clear_fault();
  EXPECT_EQ(fault(), "(nothing was thrown)");
}

// Pitfall: a refused launch has run in part.
TEST_P(Fitting, ARefusedGraphHasChangedNothing) {
  Graph g{"two_steps"};
  const Wire x = g.in<f32>("x", {"n"});
  const Wire t = g.inout<f32>("t", {"n"});
  g.add(Operator{parse_kernel(over_n("in x: f32[n], inout t: f32[n]", "t[i] += x[i];"))}, {x, t});
  g.output("y", g.add(Operator{parse_kernel(over_n(
                          "in t: f32[n], out y: f32[1], out order: f32[1]",
                          "y[0] += t[n - 1 - i]; atomic_xchg(&order[0], stop_grad(t[i]));"))},
                      {t})[0]);
  const Operator op = g.finish();
  const auto updated = queue.upload({1.0F, 1.0F});
  const std::vector<Argument> arguments{queue.upload({5.0F, 5.0F}), updated,
                                        queue.allocate<f32>(1)};
  LaunchOptions reproducible = options();
  reproducible.reproducible = true;
  EXPECT_THAT(message_of<KernelError>([&] { op.launch(queue, arguments, reproducible); }),
              HasSubstr("not reproducible"));
  OperatorTape tape{queue, op, arguments};
  EXPECT_THAT(message_of<KernelError>([&] { tape.forward(reproducible); }),
              HasSubstr("not reproducible"));
  EXPECT_THAT(queue.download(updated), ElementsAre(1, 1));
}

TEST_P(Fitting, IntermediatesCountAsScratch) {
  Graph g{"sum_of_kept"};
  g.output("sum", g.apply(reduce<i32>(), {g.add(above_two, {g.in<i32>("x", {"n"})})[1]}));
  LaunchOptions tight = options();
  tight.scratch_bytes = 1000;
  EXPECT_THAT(
      message_of<CapabilityError>([&] { g.finish()(queue, {queue.allocate<i32>(1000)}, tight); }),
      HasSubstr("bytes of scratch, but the budget is 1000; raise scratch_bytes"));
}

}  // namespace
}  // namespace fetchop::test
