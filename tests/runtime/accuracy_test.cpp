// Default float sums against the exact sum. Each is promised to 1 part in 1000.

#include "fetchop/operators.hpp"
#include "support/modes.hpp"
#include "support/oracle.hpp"

namespace fetchop::test {
namespace {

class Accuracy : public InModes {
 protected:
  /// An array that repeats `cycle`. The device fills it, since an unoptimised test would take long.
  template <class T>
  Array<T> cycling(const std::vector<T>& cycle, i64 size) {
    const auto repeated = queue.allocate<T>(size);
    const std::string type{name_of(scalar_of<T>)};
    queue.launch(parse_kernel(over_n("in cycle: " + type + "[m], out all: " + type + "[n]",
                                     "all[i] = cycle[u32(i) % u32(m)];")),
                 queue.upload(cycle), repeated);
    return repeated;
  }

  template <class T>
  std::vector<double> reals(const Array<T>& array) {
    std::vector<double> values;
    for (const T value : queue.download(array)) values.push_back(Constant::of(value).real());
    return values;
  }

  template <class T>
  Array<T> apply(const Operator& op, const std::vector<Argument>& arguments) {
    return Array<T>{op(queue, arguments, options())[0]};
  }
};
FETCHOP_IN_MODES(Accuracy, automatic);
using RealDriverAccuracy = Accuracy;
FETCHOP_IN_MODES(RealDriverAccuracy, automatic);

/// Matches the sum of `times` copies of `operand`.
auto is_sum_of(f32 operand, i64 times) {
  Oracle oracle{Scalar::f32};
  oracle.add(Constant::of(operand), times);
  return testing::DoubleNear(oracle.rounded(), oracle.rounded() / 1000);
}

// Pitfall: 16-bit sums stall.
TEST_P(Accuracy, ShortFloatsAreCarriedInF32WhateverTheArraysSize) {
  const Kernel kernel = parse_kernel(over_n("in keys: i32[n], out s: bf16[m]", "s[keys[i]] += 1;"));
  const auto keys = queue.upload(std::vector(5000, 2));
  for (const i64 cells : {4, 3000, 70'000}) {
    const auto sums = queue.allocate<bf16>(cells);
    run(kernel, keys, sums);
    EXPECT_THAT(reals(sums.slice(0, 0, 4)), ElementsAre(0, 0, 4992, 0)) << cells;
  }
  EXPECT_THAT(reals(apply<f16>(operators::reduce<f16>(), {cycling<f16>({f16{1}}, 30'000)})),
              ElementsAre(30'000));
}

TEST_P(Accuracy, ShortFloatsAreCarriedInF32WhereAnItemOwnsItsCell) {
  const auto sums = queue.upload({f16{1}, f16{2}});
  run(over_n("trips: i32, inout s: f16[n]", "for j in 0..trips { s[i] += 1; }"), 2999, sums);
  EXPECT_THAT(reals(sums), ElementsAre(3000, 3000));
  run(over_n("trips: i32, inout s: f16[n]", "s[i] = 0; for j in 0..trips { s[i] += 1; }"), 4000,
      sums);
  EXPECT_THAT(reals(sums), ElementsAre(4000, 4000));
}

// Pitfall: f32 sums drift.
TEST_P(RealDriverAccuracy, MillionsOfOperandsReachTwoCellsOfAnyArray) {
  constexpr i64 items = 1 << 24;
  const Kernel kernel =
      parse_kernel(over_n("in keys: i32[n], out s: f32[m]", "s[keys[i]] += 0.1;"));
  const auto keys = cycling<i32>({0, 1}, items);
  for (const i64 cells : {2, 6000, 100'000, 20'000'000}) {
    const auto sums = queue.allocate<f32>(cells);
    run(kernel, keys, sums);
    EXPECT_THAT(reals(sums.slice(0, 0, 2)), testing::Each(is_sum_of(0.1F, items / 2))) << cells;
  }
}

TEST_P(RealDriverAccuracy, HoldsInAnyLayoutOnAnyNumberOfCores) {
  constexpr i64 items = 1 << 23;
  const Kernel kernel =
      parse_kernel(over_n("in keys: i32[n], out s: f32[m]", "s[keys[i]] += 0.1;"));
  const auto keys = cycling<i32>({1}, items);
  for (const i64 cores : {1, 5}) {
    LaunchOptions adjusted = options();
    adjusted.target->compute_units = cores;
    const auto storage = queue.allocate<f32>({50'000, 2});
    for (const Array<f32>& sums :
         {storage.select(1, 1), queue.allocate<f32>(3).indexed(queue.upload({2, 0}))}) {
      queue.launch(kernel, keys, sums, adjusted);
      EXPECT_THAT(reals(sums)[1], is_sum_of(0.1F, items)) << cores;
    }
  }
}

TEST_P(RealDriverAccuracy, HoldsForRowsForOneOwnerAndWithoutF64) {
  constexpr i64 items = 1 << 22;
  LaunchOptions adjusted = options();
  adjusted.target->has_f64 = false;
  const auto keys = cycling<i32>({1}, items);
  const auto rows = queue.allocate<f32>({3, 8});
  queue.launch(parse_kernel("kernel k(in keys: i32[n], out s: f32[m, d]) { parallel i < n, j < d { "
                            "s[keys[i], j] += 0.1; } }"),
               keys, rows, adjusted);
  EXPECT_THAT(reals(rows.select(0, 1)), testing::Each(is_sum_of(0.1F, items)));
  const auto owned = queue.allocate<f32>(2);
  queue.launch(
      parse_kernel(over_n("trips: i32, out s: f32[n]", "for j in 0..trips { s[i] += 0.1; }")),
      items, owned, adjusted);
  EXPECT_THAT(reals(owned), testing::Each(is_sum_of(0.1F, items)));
}

TEST_P(RealDriverAccuracy, HoldsWhereLoopsMakeTheUpdates) {
  const Kernel long_loop = parse_kernel(
      over_n("in keys: i32[t], extent n, out s: f32[m]", "for j in 0..t { s[keys[j]] += 0.1; }"));
  for (const auto [items, trips, cells] :
       {std::array<i64, 3>{20'000, 500, 20'000}, {1, 500'000, 4}}) {
    const auto sums = queue.allocate<f32>(cells);
    run(long_loop, queue.allocate<i32>(trips), named("n", items), sums);
    EXPECT_THAT(reals(sums)[0], is_sum_of(0.1F, items * trips)) << items;
  }

  // Only the first quarter of an item's updates go to the two hot cells.
  const auto sums = queue.allocate<f32>(20'000);
  run(over_n("extent n, out s: f32[m]", R"(for a in 0..64 { for b in 0..64 {
        if m > i64(b) { s[a < 16 ? b % 2 : a * 64 + b] += 0.1; } } })"),
      named("n", 10'000), sums);
  EXPECT_THAT(reals(sums.slice(0, 0, 2)), testing::Each(is_sum_of(0.1F, 10'000 * 512)));
}

TEST_P(RealDriverAccuracy, HoldsInOperators) {
  using namespace operators;
  constexpr i64 items = 100'000'000;
  const auto values = cycling<f32>({299.7F, 299.7F, 300.3F, 300.3F}, items);
  EXPECT_THAT(reals(apply<f32>(scatter_reduce<f32, Reduce::mean>(),
                               {cycling<i32>({0, 1}, items), values, named("bins", 2)})),
              testing::Each(testing::DoubleNear(300, 0.3)));
  EXPECT_THAT(reals(apply<f32>(reduce<f32, AtomicOp::add, 2>(), {values.reshaped({items / 4, 4})})),
              ElementsAre(is_sum_of(300, items)));
  EXPECT_THAT(reals(apply<f32>(dot<f32>(), {values, values})),
              ElementsAre(is_sum_of(90'000, items)));
}

TEST_P(RealDriverAccuracy, HoldsInAdjoints) {
  constexpr i64 items = 1 << 24;
  const Kernel gather =
      parse_kernel(over_n("in keys: i32[n], in x: f32[m], out y: f32[n]", "y[i] = x[keys[i]];"));
  const auto gradient = queue.allocate<f32>(2);
  Tape tape{queue,
            grad(gather),
            {cycling<i32>({0, 1}, items), queue.allocate<f32>(2), queue.allocate<f32>(items)}};
  tape.forward(options());
  tape.backward({named("y", cycling<f32>({0.1F}, items))}, {named("x", gradient)}, options());
  EXPECT_THAT(reals(gradient), testing::Each(is_sum_of(0.1F, items / 2)));
}

TEST_P(RealDriverAccuracy, HoldsForTheGradientOfWhatALongLoopReads) {
  constexpr i64 trips = 1 << 22;
  const Kernel kernel = parse_kernel(
      over_n("w: f32, in x: f32[m], out y: f32[n]", "for j in 0..m { y[i] += w * x[j]; }"));
  const auto gradient = queue.allocate<f32>(1);
  Tape tape{queue, grad(kernel, {"w"}), {2, cycling<f32>({0.1F}, trips), queue.allocate<f32>(1)}};
  tape.forward(options());
  tape.backward({named("y", queue.upload({1.0F}))}, {named("w", gradient)}, options());
  EXPECT_THAT(reals(gradient), ElementsAre(is_sum_of(0.1F, trips)));
}

TEST_P(RealDriverAccuracy, KeepsInfinitiesAndUntouchedZeros) {
  constexpr f32 infinity = std::numeric_limits<f32>::infinity();
  const Kernel kernel =
      parse_kernel(over_n("in keys: i32[n], in x: f32[n], inout s: f32[m]", "s[keys[i]] += x[i];"));
  for (const std::size_t cells : {3U, 50'000U}) {
    const auto sums = queue.upload(std::vector(cells, -0.0F));
    run(kernel, cycling<i32>({0, 1}, 1 << 20), cycling<f32>({infinity, 1}, 1 << 20), sums);
    EXPECT_EQ(bit_patterns(queue.download(sums.slice(0, 0, 3))),
              bit_patterns({infinity, 1 << 19, -0.0F}));
  }
}

}  // namespace
}  // namespace fetchop::test
