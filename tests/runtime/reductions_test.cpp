// Reductions of the user's own on a device. Their widths matter: a word has an atomic, a byte
// shares one with its neighbours, and 24 bytes are too many for any.

#include <cmath>
#include <random>

#include "fetchop/operators.hpp"
#include "support/modes.hpp"

namespace fetchop::test {
namespace {

const std::string declarations = R"(
reduction widest(a: f32, b: f32) -> f32 = 0 { return maxmag(a, b); }
exact reduction tally(a: vec3<u64>, b: vec3<u64>) -> vec3<u64> = vec3<u64>(0, ~0, 0) {
  return vec3<u64>(a.x + b.x, min(a.y, b.y), max(a.z, b.z));
}
reduction moments(a: vec3<f64>, b: vec3<f64>) -> vec3<f64> = vec3<f64>(0) {
  let count = a.x + b.x;
  let gap = b.y - a.y;
  let share = b.x / max(count, 1);
  return vec3<f64>(count, a.y + gap * share, a.z + b.z + gap * gap * a.x * share);
}
)";

/// The sum, the least and the largest of some numbers.
using Tally = vec3<u64>;
constexpr Tally empty_tally{0, ~u64{0}, 0};

Kernel kernel_over_n(std::string_view parameters, std::string_view body) {
  return parse_kernel(over_n(parameters, body) + declarations, "k.fop");
}

/// Tallies of each item's number in the cell of its key, on top of `cells`.
std::vector<Tally> tallied(std::vector<Tally> cells, const std::vector<i32>& keys) {
  for (u64 i = 0; i < keys.size(); ++i) {
    Tally& cell = cells[static_cast<std::size_t>(keys[i])];
    cell = {cell[0] + i, std::min(cell[1], i), std::max(cell[2], i)};
  }
  return cells;
}

Kernel tally_by_key() {
  return kernel_over_n("in keys: i32[n], inout cells: vec3<u64>[m]",
                       "atomic_reduce(&cells[keys[i]], tally, u64(i));");
}

/// The second half is sorted, since a CPU runs other code where keys repeat.
std::vector<i32> random_keys(std::size_t items, u32 cells) {
  std::minstd_rand random;
  std::vector<i32> keys(items);
  for (i32& key : keys) key = static_cast<i32>(random() % cells);
  std::ranges::sort(std::span{keys}.subspan(items / 2));
  return keys;
}

constexpr Architecture cpu = Architecture::cpu;
constexpr Architecture gpu = Architecture::gpu;

/// Each strategy that a user's reduction can get where its cell comes from data.
const std::vector<Mode> keyed_modes{{"cpu", cpu, {}},
                                    {"gpu", gpu, {}},
                                    {"cpu_private", cpu, Strategy::private_copies},
                                    {"cpu_partitioned", cpu, Strategy::partitioned},
                                    {"gpu_local", gpu, Strategy::local_copies},
                                    {"cpu_direct", cpu, Strategy::direct},
                                    {"gpu_direct", gpu, Strategy::direct}};
const std::vector<Mode> serial_modes{{"cpu_serial", cpu, Strategy::serial}};
const std::vector<Mode> register_modes{{"cpu_registers", cpu, Strategy::registers},
                                       {"gpu_registers", gpu, Strategy::registers}};
const std::vector<Mode> owned_modes{{"cpu_owned", cpu, Strategy::owned},
                                    {"gpu_owned", gpu, Strategy::owned}};
const std::vector<Mode> column_modes{{"cpu_columns", cpu, Strategy::columns}};

using OwnReductions = InModes;
FETCHOP_IN_MODES(OwnReductions, keyed);

TEST_P(OwnReductions, FromTextFindTheLargestMagnitudeOfEachComponent) {
  const std::vector<i32> keys = random_keys(600, 7);
  std::vector<vec2<f32>> values;
  std::vector<vec2<f32>> expected(8);
  for (const i32 key : keys) {
    const auto i = static_cast<f32>(values.size());
    values.push_back({key % 2 == 0 ? i : -i, i - 1000});
    vec2<f32>& cell = expected[static_cast<std::size_t>(key)];
    cell = {values.back()[0], std::min(cell[1], values.back()[1])};
  }
  const auto peaks = queue.allocate<vec2<f32>>(8);
  run(kernel_over_n("in keys: i32[n], in x: vec2<f32>[n], out peaks: vec2<f32>[m]",
                    "atomic_reduce(&peaks[keys[i]], widest, x[i]);"),
      queue.upload(keys), queue.upload(values), peaks);
  EXPECT_EQ(queue.download(peaks), expected);
}

TEST_P(OwnReductions, FromTheBuilderSaturateEachByteByItself) {
  const auto capped =
      reduction<u8>("capped", 0, [](const auto& a, const auto& b) { return add_sat(a, b); });
  Builder k{"saturate"};
  const auto keys = k.in<i32>("keys", {"n"});
  const auto sums = k.out<u8>("sums", {"m"}, 5);
  k.parallel(keys.size(), [&](const Index& i) { atomic_reduce(&sums[keys[i]], capped, 2); });

  std::vector<i32> drawn = random_keys(600, 4);
  drawn.insert(drawn.end(), 124, 5);
  const auto cells = queue.allocate<u8>(6);
  run(k.finish(), queue.upload(drawn), cells);
  EXPECT_THAT(queue.download(cells), ElementsAre(255, 255, 255, 255, 5, 253));
}

using OwnReductionsUnderBranches = OnDevice;

TEST_F(OwnReductionsUnderBranches, NeverSeeAnUpdateThatWasLeftOut) {
  const Kernel kernel = parse_kernel(R"(
    reduction lcm(a: u32, b: u32) -> u32 = 1 {
      var x = a; var y = b;
      while y != 0 { let rest = x % y; x = y; y = rest; }
      return a / x * b;
    }
    kernel k(in keys: i32[n], s: u32, out multiples: u32[m] = 1, out tallies: vec3<u64>[m]) {
      parallel i < n {
        if s > 0 { atomic_reduce(&multiples[keys[i]], lcm, s); }
        if keys[i] > 0 { atomic_reduce(&tallies[keys[i]], tally, u64(1)); }
      } })" + std::string{declarations});
  std::vector<i32> keys(400);
  keys[7] = 1;
  const auto multiples = queue.allocate<u32>(2);
  const auto tallies = queue.allocate<Tally>(2);
  const std::vector<Argument> arguments{queue.upload(keys), 0U, multiples, tallies};
  LaunchOptions options{.target = queue.device().target(cpu),
                        .schedule = "multiples=private, tallies=direct"};
  options.target->model.min_operations_per_buffered_update = 0;
  queue.launch(kernel, arguments, options);
  EXPECT_THAT(queue.download(multiples), ElementsAre(1, 1));
  EXPECT_THAT(queue.download(tallies), ElementsAre(Tally{0, 0, 0}, Tally{1, 0, 1}));
}

using OwnReductionsInGroups = InModes;
FETCHOP_IN_MODES(OwnReductionsInGroups, automatic);

TEST_P(OwnReductionsInGroups, SetTheirOutputWhereGroupsReturnEarly) {
  const Kernel kernel = parse_kernel(R"(kernel k(out cells: vec3<u64>[m, _] = vec3<u64>(7)) {
    groups g < 2 lanes l < 1 {
      if g == 1 { return; }
      barrier;
      atomic_reduce(&cells[0, 0], tally, u64(1));
    } })" + std::string{declarations});
  const auto storage = queue.allocate<Tally>(2);
  run(kernel, queue.jagged(storage, {{0, 1}, {1, 1}}));
  EXPECT_THAT(queue.download(storage), ElementsAre(Tally{8, 1, 7}, Tally{7, 7, 7}));
}

using OwnReductionsInViews = InModes;
FETCHOP_IN_MODES(OwnReductionsInViews, reduction);

TEST_P(OwnReductionsInViews, AddToWhatAnInoutArrayHoldsAndSkipItsGaps) {
  const std::vector<i32> keys = random_keys(300, 3);
  std::vector<i32> strided_keys;
  for (const i32 key : keys) strided_keys.push_back(7 - 2 * key);
  const std::vector<Tally> before(8, {1000, 1, 280});
  const auto storage = queue.upload(before);
  run(tally_by_key(), queue.upload(keys), storage.slice(0, 1, 8, 2).reversed(0));
  EXPECT_EQ(queue.download(storage), tallied(before, strided_keys));
}

TEST_P(OwnReductionsInViews, MeetInACellThatAListNamesTwice) {
  const std::vector<i32> list{2, 0, 2, 2, 3};
  const std::vector<i32> keys = random_keys(300, 5);
  std::vector<i32> listed_keys;
  for (const i32 key : keys) listed_keys.push_back(list[static_cast<std::size_t>(key)]);
  const std::vector<Tally> before(4, empty_tally);
  const auto storage = queue.upload(before);
  run(tally_by_key(), queue.upload(keys), storage.indexed(queue.upload(list)));
  EXPECT_EQ(queue.download(storage), tallied(before, listed_keys));
}

TEST_P(OwnReductionsInViews, StayWithinJaggedRows) {
  const std::vector<Bucket> rows{{4, 3}, {0, 1}, {2, 2}};
  const std::vector<i32> keys = random_keys(300, 3);
  std::vector<i32> positions;
  for (const i32 key : keys) {
    const Bucket row = rows[static_cast<std::size_t>(key)];
    positions.push_back(static_cast<i32>(row.offset + std::ssize(positions) % row.count));
  }
  const std::vector<Tally> before(7, empty_tally);
  const auto storage = queue.upload(before);
  run(kernel_over_n("in keys: i32[n], inout cells: vec3<u64>[m, _]",
                    "let k = keys[i]; atomic_reduce(&cells[k, i % len(cells[k])], tally, u64(i));"),
      queue.upload(keys), queue.jagged(storage, rows));
  EXPECT_EQ(queue.download(storage), tallied(before, positions));
}

TEST_P(OwnReductions, FaultAtABadKey) {
  std::vector<i32> keys = random_keys(300, 4);
  keys[170] = 4;
  run(tally_by_key(), queue.upload(keys), queue.allocate<Tally>(4));
  EXPECT_THAT(fault(), AllOf(HasSubstr("k.fop:2:"), HasSubstr("index 4"), HasSubstr("'cells'"),
                             HasSubstr("(at i = 170)")));
}

TEST_P(OwnReductions, FaultInTheirFunctionAtAnyWidth) {
  for (const std::string type : {"u32", "vec3<u64>"}) {
    SCOPED_TRACE(type);
    // No single operand passes the limit, so the fault may lie in the merging of partial sums.
    const Kernel kernel = parse_kernel("reduction checked(a: " + type + ", b: " + type + ") -> " +
                                           type + " = 0 {\n" + "return bounded(a + b, 1000); }\n" +
                                           over_n("in keys: i32[n], out sums: " + type + "[m]",
                                                  "atomic_reduce(&sums[keys[i]], checked, 2);"),
                                       "k.fop");
    const AnyArray sums = queue.allocate((*kernel)[kernel->find("sums").value()].type, {2});
    run(kernel, queue.upload(std::vector(499, 1)), sums);
    EXPECT_EQ(fault(), "(nothing was thrown)");
    run(kernel, queue.upload(std::vector(500, 1)), sums);
    EXPECT_THAT(fault(), AllOf(HasSubstr("k.fop:2:"), HasSubstr("1000")));
  }
}

/// Each cell that is in use gets a run of consecutive numbers far from zero, whose moments are
/// known. The device makes and checks the data, since an unoptimised test would take long.
class Variances : public InModes {
 protected:
  /// Every `stride`th cell is in use, counted from the last, and gets `rounds` operands.
  void check_by_key(i64 cells, i64 stride, i64 rounds) {
    const i64 used = (cells + stride - 1) / stride;
    const auto keys = queue.allocate<i32>(used * rounds);
    queue.launch(spread_keys_, used, stride, cells, keys);
    const auto moments = queue.allocate<vec3<f64>>(cells);
    run(by_key_, keys, used, moments);
    EXPECT_EQ(wrong_cells(moments, stride, rounds), 0) << "of " << cells;
  }

  /// `domain` has the axes `round` and `cell`, or `body` has loops over them.
  void check_each_cell(std::string_view domain, std::string_view loop, i64 cells, i64 rounds) {
    const Kernel kernel = parse_kernel(
        declarations + "kernel k(rounds: i64, out cells: vec3<f64>[m]) { parallel " +
        std::string{domain} + " { " + std::string{loop} +
        " { atomic_reduce(&cells[c], moments, vec3<f64>(1, 1e6 + f64(i64(c) + r), 0)); } } }");
    const auto moments = queue.allocate<vec3<f64>>(cells);
    run(kernel, rounds, moments);
    EXPECT_EQ(wrong_cells(moments, 1, rounds), 0);
  }

  u32 wrong_cells(const Array<vec3<f64>>& moments, i64 stride, i64 rounds) {
    const auto wrong = queue.allocate<u32>(1);
    queue.launch(count_wrong_, moments, stride, static_cast<f64>(rounds), wrong);
    return queue.download(wrong).front();
  }

 private:
  Kernel spread_keys_ = kernel_over_n("used: i64, stride: i64, cells: i64, out keys: i32[n]",
                                      "keys[i] = i32(cells - 1 - i * 7919 % used * stride);");
  Kernel by_key_ = kernel_over_n("in keys: i32[n], used: i64, out cells: vec3<f64>[m]",
                                 "let x = 1e6 + f64(i64(keys[i]) + i / used);"
                                 "atomic_reduce(&cells[keys[i]], moments, vec3<f64>(1, x, 0));");
  Kernel count_wrong_ =
      kernel_over_n("in cells: vec3<f64>[n], stride: i64, r: f64, out wrong: u32[1]", R"(
        let full = vec3<f64>(r, 1e6 + f64(i) + (r - 1) / 2, r * (r * r - 1) / 12);
        let expected = (n - 1 - i) % stride == 0 ? full : vec3<f64>(0);
        if !all(abs(cells[i] - expected) <= expected * vec3<f64>(0, 1e-12, 1e-7)) { wrong[0] += 1; })");
};
FETCHOP_IN_MODES(Variances, keyed);
FETCHOP_IN_MODES(Variances, serial);

TEST_P(Variances, AreRightInAFewCells) {
  check_by_key(1, 1, 300);
  check_by_key(50, 3, 20);
}

using RealDriverVariances = Variances;
FETCHOP_IN_MODES(RealDriverVariances, keyed);
FETCHOP_IN_MODES(RealDriverVariances, serial);

TEST_P(RealDriverVariances, AreRightFromOneCellToSixteenMillion) {
  check_by_key(1, 1, 1 << 19);
  check_by_key(1000, 1, 500);
  check_by_key(1 << 17, 1, 4);
  check_by_key(1 << 24, 101, 4);
}

using VariancesOfFixedCells = Variances;
FETCHOP_IN_MODES(VariancesOfFixedCells, register);

TEST_P(VariancesOfFixedCells, AreRight) { check_each_cell("r < rounds", "for c in 0..2", 2, 700); }

using VariancesOfOwnedCells = Variances;
FETCHOP_IN_MODES(VariancesOfOwnedCells, owned);

TEST_P(VariancesOfOwnedCells, AreRight) { check_each_cell("c < m", "for r in 0..rounds", 70, 9); }

using VariancesOfColumns = Variances;
FETCHOP_IN_MODES(VariancesOfColumns, column);

TEST_P(VariancesOfColumns, AreRight) { check_each_cell("r < rounds, c < m", "if true", 70, 9); }

class ReproducibleReductions : public InModes {
 protected:
  void run_reproducibly(const Kernel& kernel, const std::vector<Argument>& arguments) {
    LaunchOptions adjusted = options();
    adjusted.reproducible = true;
    launch(kernel, arguments, adjusted);
  }
};
FETCHOP_IN_MODES(ReproducibleReductions, automatic);

TEST_P(ReproducibleReductions, AreRefusedOnSharedCellsAndChangeNothing) {
  const auto peak = queue.upload({7.0F});
  EXPECT_THAT(message_of<KernelError>([&] {
                run_reproducibly(kernel_over_n("in x: f32[n], out peak: f32[1]",
                                               "atomic_reduce(&peak[0], widest, x[i]);"),
                                 {queue.upload({1.0F, -2.0F}), peak});
              }),
              AllOf(HasSubstr("k.fop:2:"), HasSubstr("not reproducible"),
                    HasSubstr("the reduction of 'peak' is applied in no fixed order")));
  EXPECT_THAT(queue.download(peak), ElementsAre(7));
}

TEST_P(ReproducibleReductions, AreAcceptedIfExactOrOnCellsThatAnItemOwns) {
  const std::vector<i32> keys = random_keys(300, 4);
  const std::vector<Tally> before(4, empty_tally);
  const auto cells = queue.upload(before);
  run_reproducibly(tally_by_key(), {queue.upload(keys), cells});
  EXPECT_EQ(queue.download(cells), tallied(before, keys));

  const auto peaks = queue.upload({1.0F, -5.0F});
  run_reproducibly(kernel_over_n("inout peaks: f32[n]", "atomic_reduce(&peaks[i], widest, -3);"),
                   {peaks});
  EXPECT_THAT(queue.download(peaks), ElementsAre(-3, -5));
}

using ReductionsInGraphs = InModes;
FETCHOP_IN_MODES(ReductionsInGraphs, automatic);

TEST_P(ReductionsInGraphs, FuseWithWhatFeedsThemButNotWithTheirReader) {
  const Operator peaks{kernel_over_n("in keys: i32[n], in x: f32[n], out peaks: f32[m]",
                                     "atomic_reduce(&peaks[keys[i]], widest, x[i]);")};
  const Operator less_three = operators::map<f32>([](const auto& x) { return x - 3; });
  Graph g{"peaks_and_sums"};
  const Wire keys = g.in<i32>("keys", {"n"});
  const Wire x = g.apply(less_three, {g.in<f32>("x", {"n"})});
  g.output("sums", g.apply(operators::scatter_reduce<f32>(), {keys, x, named("bins", 2)}));
  g.output("peaks", g.apply(less_three, {g.apply(peaks, {keys, x, named("m", 2)})}));
  EXPECT_EQ(g.finish().kernels().size(), 2);

  for (const bool fuse : {true, false}) {
    const std::vector<AnyArray> results = g.finish({.fuse = fuse})(
        queue, {queue.upload({0, 1, 0, 1}), queue.upload<f32>({-1, 2, 4, 8})}, options());
    EXPECT_THAT(queue.download(Array<f32>{results[0]}), ElementsAre(-3, 4)) << fuse;
    EXPECT_THAT(queue.download(Array<f32>{results[1]}), ElementsAre(-7, 2)) << fuse;
  }
}

}  // namespace
}  // namespace fetchop::test
