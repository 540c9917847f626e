// Faults that similar libraries have shipped, each with its right result.

#include <cmath>

#include "support/modes.hpp"

namespace fetchop::test {
namespace {

constexpr f32 nan = std::numeric_limits<f32>::quiet_NaN();
constexpr f32 inf = std::numeric_limits<f32>::infinity();

using Atomics = InModes;
FETCHOP_IN_MODES(Atomics, reduction);

using AtomicsWithOldValues = InModes;
FETCHOP_IN_MODES(AtomicsWithOldValues, reduction);
FETCHOP_IN_MODES(AtomicsWithOldValues, ticket);
using FloatTickets = InModes;
FETCHOP_IN_MODES(FloatTickets, automatic);

TEST_P(Atomics, ARetryLoopEndsOnNan) {
  const auto cell = queue.upload({nan});
  run(over_n("inout a: f32[1], extent n", "a[0] += 1;"), cell, named("n", 1024));
  EXPECT_TRUE(std::isnan(queue.download(cell)[0]));
}

TEST_P(Atomics, FloatMinAndMaxKnowSignsAndNan) {
  const std::vector<f32> start{-5, 3, nan, 0.0F, -0.0F};
  const auto highest = queue.upload(start);
  const auto lowest = queue.upload(start);
  run(over_n("in k: i32[n], in v: f32[n], inout high: f32[m], inout low: f32[m]",
             "atomic_max(&high[k[i]], v[i]); atomic_min(&low[k[i]], v[i]);"),
      queue.upload({0, 1, 2, 3, 4}), queue.upload({-0.0F, nan, 3.0F, -0.0F, 0.0F}), highest,
      lowest);
  EXPECT_EQ(bit_patterns(queue.download(highest)), bit_patterns({-0.0F, 3, 3, 0.0F, 0.0F}));
  EXPECT_EQ(bit_patterns(queue.download(lowest)), bit_patterns({-5, 3, 3, -0.0F, -0.0F}));
}

TEST_P(Atomics, UntouchedCellsKeepTheirBits) {
  const f32 odd_nan = std::bit_cast<f32>(0xff80'1234U);
  const auto largest = queue.allocate<f32>(3);
  const auto sums = queue.upload({1.0F, 1.0F, -0.0F});
  const auto maxima = queue.upload({nan, 0.0F, odd_nan});
  const auto flags = queue.upload({0, 5, 5});
  run(over_n("in k: i32[n], in v: f32[n], out largest: f32[3] = -inf, inout sums: f32[3], inout "
             "maxima: f32[3], inout flags: i32[3]",
             "atomic_max(&largest[k[i]], v[i]); sums[k[i]] += 1; atomic_max(&maxima[k[i]], v[i]); "
             "atomic_logical_or(&flags[k[i]], 0);"),
      queue.upload({0, 1, 0}), queue.upload({-0.1F, -0.2F, -0.3F}), largest, sums, maxima, flags);
  EXPECT_THAT(queue.download(largest), ElementsAre(-0.1F, -0.2F, -inf));
  EXPECT_EQ(bit_patterns(queue.download(sums)), bit_patterns({3, 2, -0.0F}));
  EXPECT_EQ(bit_patterns(queue.download(maxima)), bit_patterns({-0.1F, 0, odd_nan}));
  EXPECT_THAT(queue.download(flags), ElementsAre(0, 1, 5));
}

TEST_P(FloatTickets, FetchedFloatAddsReturnEachOldValue) {
  const Kernel kernel = parse_kernel(
      over_n("inout cell: f32[1], v: f32, out olds: f32[n]", "olds[i] = atomic_add(&cell[0], v);"));
  const auto olds = queue.allocate<f32>(65536);
  run(kernel, queue.allocate<f32>(1), 1, olds);
  EXPECT_EQ(sorted(queue.download(olds)), counting<f32>(65536));

  run(kernel, queue.upload({1.0F}), inf, olds.slice(0, 0, 100));
  std::vector<f32> wanted(100, inf);
  wanted[0] = 1;
  EXPECT_EQ(sorted(queue.download(olds.slice(0, 0, 100))), wanted);
}

TEST_P(AtomicsWithOldValues, EachRunsOnceWhereItIsWritten) {
  const auto counts = queue.allocate<i32>(4);
  const auto doubled = queue.allocate<i32>(1000);
  const auto field = [&](i64 at) { return counts.slice(0, at, at + 1); };
  run(over_n("inout c: i32[1], inout twice: i32[1], inout unused: i32[1], inout guarded: i32[1], "
             "out out: i32[n]",
             R"(
        let t = atomic_inc(&c[0]);
        out[t] = t + t;
        atomic_add(&twice[0], 1);
        atomic_add(&twice[0], 1);
        let ignored = atomic_inc(&unused[0]);
        let passed = i % 2 == 0 && atomic_inc(&guarded[0]) >= 0;)"),
      field(0), field(1), field(2), field(3), doubled);
  EXPECT_THAT(queue.download(counts), ElementsAre(1000, 2000, 1000, 500));
  std::vector<i32> wanted = counting<i32>(1000);
  for (i32& value : wanted) value *= 2;
  EXPECT_EQ(queue.download(doubled), wanted);
}

TEST_P(AtomicsWithOldValues, PartialAndDivergedGroupsInventNothing) {
  const Kernel kernel = parse_kernel(
      over_n("every: i64, out least: i32[1] = 9, out count: u32[1], out taken: u32[n]",
             "if i % every == 0 { atomic_min(&least[0], 1); taken[atomic_inc(&count[0])] += 1; }"));
  for (const i64 items : {1, 16, 31, 33}) {
    for (const i64 every : {1, 3}) {
      const auto least = queue.allocate<i32>(1);
      const auto taken = queue.allocate<u32>(items);
      run(kernel, every, least, queue.allocate<u32>(1), taken);
      std::vector<u32> wanted(static_cast<std::size_t>(items));
      std::fill_n(wanted.begin(), (items + every - 1) / every, 1);
      EXPECT_THAT(queue.download(least), ElementsAre(1));
      EXPECT_EQ(queue.download(taken), wanted);
    }
  }
}

TEST_P(Atomics, NoCopyHidesAWrite) {
  const auto keys = queue.upload({0, 1, 2});
  const auto own = queue.allocate<i32>(3);
  const auto ordered = queue.allocate<i32>(3);
  const auto seen = queue.allocate<i32>(3);
  const auto preset = queue.upload({7, 7});
  const Kernel kernel = parse_kernel(over_n(
      "in k: i32[n], out own: i32[n], out ordered: i32[n], out seen: i32[n], inout preset: i32[2]",
      R"(
    own[k[i]] += 5;
    seen[i] = own[k[i]];
    ordered[k[i]] += 3;
    atomic_max(&ordered[k[i]], 4);
    ordered[k[i]] += 1;
    preset[k[i] % 2] += 10;)"));
  for (int launch = 0; launch < 2; ++launch) run(kernel, keys, own, ordered, seen, preset);
  EXPECT_THAT(queue.download(seen), ElementsAre(5, 5, 5));
  EXPECT_THAT(queue.download(ordered), ElementsAre(5, 5, 5));
  EXPECT_THAT(queue.download(preset), ElementsAre(47, 27));
}

TEST_P(Atomics, NarrowOnesSpareTheirNeighbours) {
  const auto bytes = queue.upload<i8>({1, 2, 3, 4, 5});
  const Kernel kernel = parse_kernel(over_n("inout a: i8[5], at: i32, extent n", "a[at] += -1;"));
  run(kernel, bytes, 1, named("n", 300));
  EXPECT_THAT(queue.download(bytes), ElementsAre(1, -42, 3, 4, 5));
  run(kernel, bytes, 4, named("n", 3));
  EXPECT_THAT(queue.download(bytes), ElementsAre(1, -42, 3, 4, 2));
}

TEST_P(Atomics, CompoundAssignmentsLoseNothing) {
  const auto product = queue.upload({1U});
  const auto vector = queue.allocate<vec3<f32>>(1);
  const auto matrix = queue.allocate<mat<i32, 2, 2>>(1);
  run(over_n("inout p: u32[1], inout v: vec3<f32>[1], inout m: mat2x2<i32>[1], extent n",
             "p[0] *= 3; v[0].y += 2; m[0] -= mat2x2<i32>(1, 2, 3, 4);"),
      product, vector, matrix, named("n", 1000));
  u32 wanted = 1;
  for (int factor = 0; factor < 1000; ++factor) wanted *= 3;
  EXPECT_THAT(queue.download(product), ElementsAre(wanted));
  EXPECT_THAT(queue.download(vector)[0].components, ElementsAre(0, 2000, 0));
  EXPECT_THAT(queue.download(matrix)[0].components, ElementsAre(-1000, -2000, -3000, -4000));
}

TEST_P(Atomics, ResultsDoNotDependOnTheGeometry) {
  constexpr i32 items = 1009;
  constexpr i32 cells = 20'000;
  const Kernel kernel = parse_kernel(
      over_n("out a: i32[m], out total: i64[1], extent n", "a[i * 7919 % m] += 1; total[0] += i;"));
  std::vector<i32> wanted(cells);
  for (i32 i = 0; i < items; ++i) ++wanted[static_cast<std::size_t>(i * 7919 % cells)];
  for (const i64 lanes : {1, 3, 64}) {
    LaunchOptions limited = options();
    limited.target->max_lanes = lanes;
    limited.target->compute_units = 2;
    const auto counts = queue.allocate<i32>(cells);
    const auto total = queue.allocate<i64>(1);
    launch(kernel, {counts, total, named("n", items)}, limited);
    EXPECT_EQ(queue.download(counts), wanted);
    EXPECT_THAT(queue.download(total), ElementsAre(items * (items - 1) / 2));
  }
}

TEST_P(Atomics, RunsOfEqualKeysAddUp) {
  // Stretches of repeating and of changing keys take turns, and end at awkward places.
  std::vector<i32> keys;
  std::vector<f32> wanted(50);
  for (i32 i = 0; i < 9001; ++i)
    ++wanted[static_cast<std::size_t>(keys.emplace_back(i / 1500 % 2 == 0 ? i / 700 : i % 50))];
  const auto sums = queue.allocate<f32>(50);
  run(over_n("in keys: i32[n], out sums: f32[m]", "sums[keys[i]] += 1;"), queue.upload(keys), sums);
  EXPECT_EQ(queue.download(sums), wanted);
}

using Capabilities = OnDevice;

TEST_F(Capabilities, AWideAddIsRightOrNamesTheExtension) {
  const auto cell = queue.upload({u64{0xffff'ffff}});
  const auto add = [&] {
    queue.launch(parse_kernel(over_n("inout a: u64[1], extent n", "a[0] += 1;")), cell,
                 named("n", 100));
  };
  if (queue.device().target().has_int64_base_atomics) {
    add();
    EXPECT_THAT(queue.download(cell), ElementsAre(u64{0xffff'ffff} + 100));
  } else {
    EXPECT_THAT(message_of<CapabilityError>(add), HasSubstr("cl_khr_int64_base_atomics"));
  }
}

// Pitfall: a device that cannot do the job. llvmpipe ends a work-item's loops after 65535 trips.
TEST_F(Capabilities, RealDriverLongLoopsAreRightOrAFault) {
  const auto count = queue.allocate<u32>(4);
  const auto expect_count = [&](const std::string& body, i64 items, u32 expected) {
    const Kernel kernel = parse_kernel(over_n("in key: i32[1], out count: u32[m], extent n", body));
    const std::optional<Fault> fault =
        queue.launch(kernel, queue.upload({1}), count, named("n", items)).fault();
    if (fault) {
      EXPECT_TRUE(queue.device().limits().cuts_loops_short);
      EXPECT_THAT(fault->what(), HasSubstr("ends a work-item's loops after 65535 trips"));
    } else {
      EXPECT_THAT(queue.download(count), ElementsAre(0, expected, 0, 0));
    }
  };
  expect_count("count[key[0]] += 1;", 60'000'000, 60'000'000);
  expect_count("for j in 0..100000 { count[key[0]] += u32(j & 1); }", 2, 100'000);
}

}  // namespace
}  // namespace fetchop::test
