#include <CL/cl.h>

#include <future>

#include "support/modes.hpp"

namespace fetchop::test {
namespace {

using Faults = InModes;
FETCHOP_IN_MODES(Faults, reduction);

using FaultsOfAnyStrategy = InModes;
FETCHOP_IN_MODES(FaultsOfAnyStrategy, automatic);
using RealDriverFaults = InModes;
FETCHOP_IN_MODES(RealDriverFaults, automatic);

using FaultsAmongTickets = InModes;
FETCHOP_IN_MODES(FaultsAmongTickets, ticket);

const std::string scatter = over_n("in keys: i64[n], out sums: f32[bins]", "sums[keys[i]] += 1;");

TEST_P(Faults, ABadIndexNamesItsPlaceAndTouchesNothing) {
  const Kernel kernel = parse_kernel(scatter, "k.fop");
  const auto storage = queue.allocate<f32>(12);
  for (const i64 key : {i64{4}, i64{-1}, i64{1} << 32}) {
    std::vector<i64> keys(100, 2);
    keys[70] = key;
    const std::optional<Fault> found =
        run(kernel, queue.upload(keys), storage.slice(0, 4, 8)).fault();
    ASSERT_TRUE(found);
    EXPECT_EQ(found->what(),
              "k.fop:2:1: error: fault in kernel 'k': index " + std::to_string(key) +
                  " is out of range for 'sums', whose extent in dimension 0 is 4 (at i = 70)");
    EXPECT_EQ(std::tuple(found->kernel, found->line(), found->array, found->index, found->extent),
              std::tuple("k", 2U, "sums", key, 4));
    queue.clear_fault();
  }
  EXPECT_THAT(queue.download(storage.slice(0, 0, 4)), testing::Each(0));
  EXPECT_THAT(queue.download(storage.slice(0, 8, 12)), testing::Each(0));
}

TEST_P(FaultsOfAnyStrategy, AnAccumulatorForABadCellIsNeverMerged) {
  LaunchOptions in_registers = options();
  in_registers.strategy = Strategy::registers;
  const auto storage = queue.allocate<f32>(8);
  const Kernel kernel = parse_kernel(over_n("k: i32, out s: f32[4], extent n", "s[k] += 1;"));
  const std::vector<Argument> arguments{6, storage.slice(0, 0, 4), named("n", 500)};
  ASSERT_TRUE(uses_forced_strategy(queue, kernel, arguments, in_registers));
  queue.launch(kernel, arguments, in_registers);
  EXPECT_THAT(fault(), HasSubstr("index 6 is out of range for 's'"));
  EXPECT_THAT(queue.download(storage.slice(0, 4, 8)), testing::Each(0));
}

// Pitfall: a rerun hides a fault.
TEST_P(Faults, SurviveAStoreOverTheBadKeyAndNoItemRunsTwice) {
  const Kernel kernel = parse_kernel(
      over_n("inout keys: i32[n], inout visits: i32[n], out counts: i32[m]",
             "let k = keys[i]; keys[i] = 0; visits[i] = visits[i] + 1; counts[k] += 1;"));
  for (const std::size_t items : {128U, 5000U}) {
    std::vector<i32> keys(items, 1);
    keys[70] = 999;
    const auto visits = queue.allocate<i32>(items);
    run(kernel, queue.upload(keys), visits, queue.allocate<i32>(4));
    EXPECT_THAT(fault(), AllOf(HasSubstr("index 999 is out of range"), HasSubstr("(at i = 70)")));
    EXPECT_THAT(queue.download(visits), testing::Each(testing::Le(1)));
  }
}

TEST_P(FaultsAmongTickets, NameABadBinOrAFullList) {
  const Kernel kernel = parse_kernel(over_n("in keys: i32[n], out counts: i32[2], out list: i64[m]",
                                            "list[atomic_inc(&counts[keys[i]])] = i;"));
  std::vector<i32> keys(200, 1);
  run(kernel, queue.upload(keys), queue.allocate<i32>(2), queue.allocate<i64>(199));
  EXPECT_THAT(fault(), HasSubstr("index 199 is out of range for 'list'"));
  keys[70] = 2;
  run(kernel, queue.upload(keys), queue.allocate<i32>(2), queue.allocate<i64>(200));
  EXPECT_THAT(fault(), AllOf(HasSubstr("out of range for 'counts'"), HasSubstr("(at i = 70)")));
}

TEST_P(RealDriverFaults, APushWithADepositMovesNoParticleTwice) {
  std::vector<f32> positions(100'000, 1.25F);
  positions[70'000] = 15.5F;
  const auto x = queue.upload(positions);
  run(over_n("inout x: f32[n], out rho: f32[m]",
             "let p = x[i] + 1; x[i] = p; let c = i32(floor(p)); rho[c] += p - floor(p);"),
      x, queue.allocate<f32>(16));
  EXPECT_THAT(fault(), AllOf(HasSubstr("index 16 is"), HasSubstr("(at i = 70000)")));
  EXPECT_EQ(std::ranges::count(queue.download(x), 3.25F), 0);
}

// Pitfall: narrow results wrap.
TEST_P(FaultsOfAnyStrategy, AnIndexThatWrapsToAValidCellIsOneUnlessItIsMasked) {
  const auto launch_with = [&](const std::string& index) {
    const auto cells = queue.allocate<i32>(8);
    run(over_n("in r: i32[n], w: i32, c: i32, out a: i32[m]", "a[" + index + "] += 1;"),
        queue.upload({0, 1 << 16}), 1 << 16, 3, cells);
    return cells;
  };
  launch_with("r[i] * w + c");
  EXPECT_THAT(fault(), HasSubstr("the arithmetic of an index of 'a' overflows in dimension 0"));
  for (const char* const index : {"(r[i] * w + c) & 7", "(r[i] * w + c) % 8"})
    EXPECT_EQ(queue.download(launch_with(index))[3], 2) << index;
}

TEST_P(FaultsOfAnyStrategy, AWrappedIndexIsFollowedThroughVariablesLoopsAndChoices) {
  const Kernel kernel = parse_kernel(over_n("in r: i32[n], w: i32, which: i32, out a: i32[m]", R"(
    var j = r[i] * w;
    j += 3;
    if which == 1 { a[j] += 1; }
    if which == 2 { for k in r[i] * w..r[i] * w + 2 { a[k] += 1; } }
    if which == 3 { a[select(w > 0, r[i] * w + 1, 0)] += 1; }
    if which == 4 { a[bounded(r[i] * w + 2, 8)] += 1; }
    j = j & 7;
    a[j] += 1;
    a[select(w < 0, r[i] * w + 1, 0)] += 1;)"));
  const auto cells = queue.allocate<i32>(8);
  for (const i32 which : {1, 2, 3, 4}) {
    run(kernel, queue.upload({1 << 16}), 1 << 16, which, cells);
    EXPECT_THAT(fault(), HasSubstr("the arithmetic of an index of 'a' overflows")) << which;
  }
  run(kernel, queue.upload({1 << 16}), 1 << 16, 0, cells);
  EXPECT_THAT(queue.download(cells), ElementsAre(1, 0, 0, 1, 0, 0, 0, 0));
}

TEST_P(FaultsOfAnyStrategy, NameEachAxisOfTheItem) {
  run("kernel k(in a: i32[m], out b: i32[3, 50]) { parallel row < 3, column < 50 { b[row, column] "
      "= a[row * column]; } }",
      queue.allocate<i32>(98), queue.allocate<i32>({3, 50}));
  EXPECT_THAT(fault(), HasSubstr("(at row = 2, column = 49)"));
}

TEST_P(FaultsOfAnyStrategy, AreFoundAmongHundredsOfChecks) {
  std::string body = "var sum = 0;";
  for (int at = 0; at < 220; ++at) body += "sum += a[k[i] + " + std::to_string(at) + "];\n";
  const Kernel kernel = parse_kernel(
      over_n("in k: i32[n], in a: i32[m], out y: i32[n]", body + "y[i] = sum;"), "k.fop");
  const auto a = queue.upload(counting<i32>(220));
  const auto y = queue.allocate<i32>(1);
  run(kernel, queue.upload({0}), a, y);
  EXPECT_THAT(queue.download(y), ElementsAre(219 * 110));
  run(kernel, queue.upload({10}), a, y);
  EXPECT_THAT(fault(), AllOf(HasSubstr("k.fop:212:"), HasSubstr("index 220 is out of range")));
}

TEST_P(Faults, EachDimensionIsChecked) {
  run(over_n("inout a: i32[2, 3], extent n", "a[0, i] += 1;"), queue.allocate<i32>({2, 3}),
      named("n", 4));
  EXPECT_THAT(fault(),
              HasSubstr("index 3 is out of range for 'a', whose extent in dimension 1 is 3"));
}

TEST_P(FaultsOfAnyStrategy, ASearchWithoutItsKeyEnds) {
  run(over_n("in a: i32[n], out at: i64[n]", "var j = i; while a[j] != 7 { j += 1; } at[i] = j;"),
      queue.upload({1, 2, 3}), queue.allocate<i64>(3));
  EXPECT_THAT(fault(), HasSubstr("index 3 is out of range for 'a'"));
}

TEST_P(FaultsOfAnyStrategy, ArithmeticFaultsOnlyWhereItRuns) {
  const Kernel kernel =
      parse_kernel(over_n("in d: i32[n], x: f32, which: i32, inout out: i32[n]", R"(
    out[i] = d[i] != 0 ? 12 / d[i] : 0;
    if which == 1 { let unused = 1 % d[i]; }
    if which == 2 { out[i] = i32(x); }
    if which == 3 { atomic_div(&out[i], d[i]); }
    if which == 4 { for j in 0..3 step d[i] { } }
    if which == 5 { out[i] = vec2<i32>(1, 2)[d[i]]; })"));
  const auto divisors = queue.upload({0, 4});
  const auto out = queue.allocate<i32>(2);
  const std::vector<std::string> messages{"(nothing was thrown)",
                                          "integer division by zero",
                                          "NaN cannot be converted to an integer",
                                          "integer division by zero",
                                          "a loop's step is zero",
                                          "index 4 is out of range for 2 components"};
  for (std::size_t which = 0; which < messages.size(); ++which) {
    run(kernel, divisors, std::numeric_limits<f32>::quiet_NaN(), which, out);
    EXPECT_THAT(fault(), HasSubstr(messages[which]));
  }
}

TEST_P(Faults, ABadListEntryFaultsOnlyIfItIsUsed) {
  const Kernel kernel =
      parse_kernel(over_n("in keys: i32[n], inout a: i32[m]", "a[keys[i]] += 0;"));
  const auto view = queue.allocate<i32>(4).indexed(queue.upload({3, -1}));
  run(kernel, queue.upload({0, 0}), view);
  EXPECT_EQ(fault(), "(nothing was thrown)");
  run(kernel, queue.upload({0, 1}), view);
  EXPECT_THAT(
      fault(),
      HasSubstr("the index list of 'a' in dimension 0 holds -1, but the extent under it is 4"));
}

TEST_P(FaultsOfAnyStrategy, ABoundFromTheDeviceMustNotBeNegative) {
  const Kernel kernel = parse_kernel(
      "kernel k(in count: i32[1], out a: i32[cap]) { parallel i < min(count[0], cap) { a[i] += 1; "
      "} }");
  const auto a = queue.allocate<i32>(3);
  run(kernel, queue.upload({2}), a);
  EXPECT_THAT(queue.download(a), ElementsAre(1, 1, 0));
  run(kernel, queue.upload({-2}), a);
  EXPECT_THAT(fault(), HasSubstr("a launch bound is -2, but cannot be negative"));
}

TEST_P(FaultsOfAnyStrategy, ALaneThatFaultsStillReachesEveryBarrier) {
  run(R"(kernel k(in a: i32[n], inout out: i32[16]) { groups g < 2 lanes t < 16 {
        local tile: i32[16];
        for round in 0..3 {
          var j = t;
          while a[j] != 7 { j += 1; }
          tile[t] += 1 / a[j];
          barrier;
          out[t] += tile[15 - t];
          barrier;
        } } })",
      queue.upload({1, 7, 1, 1}), queue.allocate<i32>(16));
  EXPECT_THAT(fault(), HasSubstr("is out of range for 'a', whose extent in dimension 0 is 4"));
}

TEST_P(FaultsOfAnyStrategy, AGroupThatFaultsTogetherLeavesItsLoops) {
  run("kernel k(in a: i32[n]) { groups g < 2 lanes t < 8 { var j = g; while a[j] != 7 { barrier; j "
      "+= 1; } } }",
      queue.upload({1, 2, 3}));
  EXPECT_THAT(fault(), HasSubstr("index 3 is out of range for 'a'"));
}

TEST_P(Faults, ManyChecksInARowRaiseNoFalseAlarm) {
  std::string body;
  for (int at = 0; at < 90; ++at) body += "a[k[i] + " + std::to_string(at) + "] += 1;";
  const auto a = queue.allocate<i32>(90);
  run(over_n("in k: i32[n], out a: i32[m]", body), queue.upload({0}), a);
  EXPECT_THAT(queue.download(a), testing::Each(1));
}

TEST_P(Faults, ReachACallback) {
  const Kernel kernel = parse_kernel(scatter);
  const auto outcome = [&](i64 key) {
    std::promise<std::exception_ptr> promise;
    run(kernel, queue.upload({key}), queue.allocate<f32>(4))
        .on_completion([&promise](const std::exception_ptr& error) { promise.set_value(error); });
    return message_of<Fault>([&] {
      if (const auto error = promise.get_future().get()) std::rethrow_exception(error);
    });
  };
  EXPECT_EQ(outcome(3), "(nothing was thrown)");
  EXPECT_THAT(outcome(5), HasSubstr("index 5"));
}

TEST(RealDriverCallback, MayOwnTheLastCopyOfItsQueue) {
  std::promise<void> released;
  cl_event gate = nullptr;
  {
    Queue queue;
    gate = clCreateUserEvent(queue.context(), nullptr);
    const Event event = queue.launch(parse_kernel(scatter), queue.upload({i64{1}}),
                                     queue.allocate<f32>(4), LaunchOptions{.wait_for = {gate}});
    const std::shared_ptr<Queue> copy{new Queue{queue}, [&released](const Queue* last) {
                                        std::default_delete<const Queue>{}(last);
                                        released.set_value();
                                      }};
    event.on_completion([copy](const std::exception_ptr&) {});
  }
  clSetUserEventStatus(gate, CL_COMPLETE);
  clReleaseEvent(gate);
  EXPECT_EQ(released.get_future().wait_for(std::chrono::minutes{1}), std::future_status::ready);
}

}  // namespace
}  // namespace fetchop::test
