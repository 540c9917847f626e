#include <cmath>
#include <random>

#include "fetchop/fetchop.hpp"
#include "support/modes.hpp"
#include "support/oracle.hpp"

namespace fetchop::test {
namespace {

using testing::ElementsAreArray;

struct Operands {
  std::vector<i32> keys;
  std::vector<Constant> values;
};

constexpr i32 cells = 120;

/// Each cell gets one kind of hard case.
Operands hard_operands(Scalar type, u64 seed) {
  std::mt19937_64 random{seed};
  const ExactFormat format{type};
  const u64 sign = u64{1} << (bits_of(type) - 1);
  const auto with_exponent = [&](int exponent, u64 fraction) {
    const u64 field = static_cast<u64>(std::clamp(exponent, 0, format.top_exponent - 1));
    const int shift = format.precision - 1;
    return Constant::from_bits(type,
                               (random() & sign) | field << shift | fraction % (u64{1} << shift));
  };
  const auto any_exponent = [&] {
    return static_cast<int>(random() % static_cast<u64>(format.top_exponent));
  };
  Operands made;
  for (i32 cell = 0; cell < cells; ++cell) {
    const auto add = [&](Constant value) {
      made.keys.push_back(cell);
      made.values.push_back(value);
    };
    const auto add_cancelling = [&](Constant value, int times) {
      for (int at = 0; at < 2 * times; ++at)
        add(Constant::from_bits(type, value.bits() ^ (at < times ? 0 : sign)));
    };
    const int level = any_exponent();
    switch (cell % 6) {
      case 0:  // neighbouring sizes
        for (int at = 0; at < 40; ++at) add(with_exponent(level - at % 7, random()));
        break;
      case 1:  // a tie, which a tiny operand may break
        add(with_exponent(level, random()));
        add(with_exponent(level - format.precision, 0));
        if (cell % 12 == 1) add(with_exponent(0, 1));
        break;
      case 2:  // overflow in between, or for good
        add_cancelling(with_exponent(format.top_exponent, ~u64{0}), 5);
        add(with_exponent(cell % 12 == 2 ? level : format.top_exponent, ~u64{0}));
        add(with_exponent(format.top_exponent - 1 - format.precision, 0));
        break;
      case 3:  // subnormals
        for (int at = 0; at < 9; ++at) add(with_exponent(at % 3 - 1, random()));
        break;
      case 4:  // cancellation over the whole range
        for (int at = 0; at < 9; ++at) add_cancelling(with_exponent(any_exponent(), random()), 1);
        if (cell % 12 == 4) add(with_exponent(level, random()));
        break;
      default:
        for (const double special : {HUGE_VAL, -HUGE_VAL, -std::nan("1"), -0.0, 1.0}) {
          if (random() % 3 == 0) add(Constant::from_real(type, special));
        }
    }
  }
  for (std::size_t at = 1; at < made.keys.size(); ++at) {
    const std::size_t other = random() % (at + 1);
    std::swap(made.keys[at], made.keys[other]);
    std::swap(made.values[at], made.values[other]);
  }
  return made;
}

std::vector<u64> exact_sums(const Operands& operands, Constant initial) {
  std::vector<Oracle> oracles(cells, Oracle{initial.type()});
  for (Oracle& oracle : oracles) oracle.add(initial);
  for (std::size_t at = 0; at < operands.keys.size(); ++at)
    oracles[static_cast<std::size_t>(operands.keys[at])].add(operands.values[at]);
  std::vector<u64> bits;
  for (const Oracle& oracle : oracles) bits.push_back(oracle.bits());
  return bits;
}

AnyArray upload(Queue& queue, const std::vector<Constant>& values) {
  const auto size = static_cast<std::size_t>(bytes_of(values.front().type()));
  std::vector<std::byte> bytes(values.size() * size);
  for (std::size_t at = 0; at < values.size(); ++at) values[at].to_memory(&bytes[at * size]);
  return queue.upload(Type{values.front().type()}, bytes);
}

std::vector<u64> bits_in(Queue& queue, const AnyArray& array) {
  const std::size_t size = array.type().bytes();
  std::vector<std::byte> bytes(static_cast<std::size_t>(array.size()) * size);
  queue.download(array, [&](std::size_t) { return bytes.data(); });
  std::vector<u64> bits;
  for (std::size_t at = 0; at < bytes.size(); at += size)
    bits.push_back(Constant::from_memory(array.type().scalar, &bytes[at]).bits());
  return bits;
}

Kernel sum_by_key(Scalar type, std::string_view role,
                  std::string_view body = "sums[keys[i]] += values[i];") {
  const std::string name{name_of(type)};
  return parse_kernel(over_n("in keys: i32[n], in values: " + name + "[n], " + std::string{role} +
                                 " sums: " + name + "[m]",
                             body),
                      "k.fop");
}

class ExactSums : public OnDevice, public testing::WithParamInterface<Scalar> {};

TEST_P(ExactSums, EqualTheOracleUnderEveryStrategy) {
  const Scalar type = GetParam();
  const Kernel kernel = sum_by_key(type, "inout");
  const Constant initial = Constant::from_real(type, type == Scalar::f32 ? 0 : -0.375);
  std::vector<Mode> tried{automatic_modes[0],
                          {"gpu_local", Architecture::gpu, Strategy::local_copies}};
  if (type == Scalar::f32) {
    tried.insert(tried.end(), {{"private", Architecture::cpu, Strategy::private_copies},
                               {"partitioned", Architecture::cpu, Strategy::partitioned},
                               {"vendor", Architecture::intel, Strategy::combined},
                               {"direct", Architecture::gpu, Strategy::direct}});
  }
  u64 seed = 0;
  for (const Mode& mode : tried) {
    const Operands operands = hard_operands(type, ++seed);
    const AnyArray sums = upload(queue, std::vector(cells, initial));
    queue.launch(kernel, queue.upload(operands.keys), upload(queue, operands.values), sums,
                 LaunchOptions{.strategy = mode.strategy,
                               .reproducible = true,
                               .target = queue.device().target(mode.architecture)});
    EXPECT_THAT(bits_in(queue, sums), ElementsAreArray(exact_sums(operands, initial))) << mode.name;
  }
}

TEST_P(ExactSums, AreTheSameForAnySplitIntoBatches) {
  const Scalar type = GetParam();
  // A loop of unknown length makes the launch split operands into the smallest pieces.
  const std::array kernels{
      sum_by_key(type, "inout"),
      sum_by_key(type, "inout",
                 "for j in 0..min(keys[i] + 1, 1) { sums[keys[i]] -= -values[i]; }")};
  const Operands operands = hard_operands(type, 77);
  const AnyArray keys = queue.upload(operands.keys);
  const AnyArray values = upload(queue, operands.values);
  const Type exact = exact_type(Type{type});
  const std::array parts{queue.allocate(exact, {cells}), queue.allocate(exact, {cells})};
  std::size_t batch = 0;
  for (i64 begin = 0; begin < keys.size(); begin += 211, ++batch) {
    const i64 end = std::min(begin + 211, keys.size());
    queue.launch(kernels[batch % 2], keys.slice(0, begin, end), values.slice(0, begin, end),
                 parts[batch % 3 % 2]);
  }
  queue.merge(parts[0], parts[1]);
  const AnyArray rounded = queue.allocate(Type{type}, {cells});
  queue.round(parts[0], rounded);
  EXPECT_THAT(bits_in(queue, rounded),
              ElementsAreArray(exact_sums(operands, Constant::from_real(type, 0))));
}

INSTANTIATE_TEST_SUITE_P(, ExactSums,
                         testing::Values(Scalar::f32, Scalar::f64, Scalar::f16, Scalar::bf16),
                         [](const auto& type) { return std::string{name_of(type.param)}; });

class Reproducible : public OnDevice {
 protected:
  template <class... Given>
  void run(const std::string& text, const Given&... given) {
    queue.launch(parse_kernel(text, "k.fop"), given..., options);
  }

  LaunchOptions options{.reproducible = true};
  const Kernel sum = sum_by_key(Scalar::f32, "inout");
};

constexpr f32 infinity = std::numeric_limits<f32>::infinity();
constexpr f32 nan = std::numeric_limits<f32>::quiet_NaN();

TEST_F(Reproducible, SumsKeepTheWholeRange) {
  const auto sums = queue.allocate<f32>(3);
  queue.launch(sum, queue.upload({0, 0, 0, 1, 2, 2}),
               queue.upload({1e30F, 1.0F, -1e30F, nan, infinity, -infinity}), sums, options);
  EXPECT_EQ(bit_patterns(queue.download(sums)), bit_patterns({1, nan, nan}));
}

TEST_F(Reproducible, ZerosKeepTheirSignAsInIeeeAndUntouchedCellsTheirBits) {
  const f32 odd_nan = std::bit_cast<f32>(0xffc01234U);
  const auto sums = queue.upload({-0.0F, -0.0F, -0.0F, -0.0F, odd_nan, odd_nan});
  queue.launch(sum, queue.upload({1, 2, 3, 3, 5}), queue.upload({-0.0F, 0.0F, 1.0F, -1.0F, 1.0F}),
               sums, options);
  EXPECT_EQ(bit_patterns(queue.download(sums)), bit_patterns({-0.0F, -0.0F, 0, 0, odd_nan, nan}));
}

TEST_F(Reproducible, TwoIndicesOfOneCellRoundOnce) {
  const auto storage = queue.upload({7.0F, 1e30F, 8.0F, 5.0F});
  const auto twice = storage.slice(0, 1, 4, 2).indexed(queue.upload({0, 1, 0}));
  queue.launch(sum, queue.upload({0, 2, 0}), queue.upload({1.0F, -1e30F, 2.0F}), twice, options);
  EXPECT_THAT(queue.download(storage), ElementsAre(7, 3, 8, 5));
}

TEST_F(Reproducible, ServesMatricesAndJaggedRows) {
  const auto rows = queue.jagged(queue.allocate<f32>(4), {{3, 1}, {0, 2}});
  const auto matrices = queue.allocate<mat<f32, 2, 2>>(1);
  run(over_n("in x: f32[n], out rows: f32[r, _] = 1, out m: mat2x2<f32>[1] = 0.5",
             "rows[1, 1] += x[i]; m[0][1, i / 3] -= x[i];"),
      queue.upload({1e30F, 2.0F, -1e30F}), rows, matrices);
  EXPECT_THAT(queue.download(rows), ElementsAre(1, 1, 3));
  EXPECT_THAT(queue.download(matrices)[0].components, ElementsAre(0.5, 0.5, -1.5, 0.5));
}

TEST_F(Reproducible, EqualSumsHaveEqualAccumulators) {
  const auto both = queue.allocate<Exact<f32>>({1, 2});
  queue.launch(sum, queue.upload({0, 0}), queue.upload({1e30F, -3.0F}), both.select(1, 0));
  queue.launch(sum, queue.upload({0, 0, 0}), queue.upload({-1.0F, 1e30F, -2.0F}),
               both.select(1, 1));
  const std::vector<Exact<f32>> sums = queue.download(both.reversed(1));
  EXPECT_EQ(sums[0], sums[1]);
  EXPECT_NE(sums[0], Exact<f32>{});
}

TEST_F(Reproducible, RealDriverLimbsHoldMoreOperandsThanTheWidestPiecesAllow) {
  // The largest significand at the highest place within its digit.
  const f32 operand = std::bit_cast<f32>(128U << 23 | 0x7fffffU);
  const auto total = queue.allocate<f32>(1);
  for (const int power : {24, 26}) {
    run(over_n("extent n, x: f32, out total: f32[1]", "total[0] += x;"),
        named("n", i64{1} << power), operand, total);
    EXPECT_THAT(queue.download(total), ElementsAre(std::ldexp(operand, power)));
  }
}

TEST_F(Reproducible, ABadIndexNamesTheArrayAndNotItsLimbs) {
  queue.launch(sum, queue.upload({5}), queue.upload({1.0F}), queue.allocate<f32>(2), options);
  EXPECT_THAT(message_of<Fault>([&] { queue.wait(); }), HasSubstr("5 is out of range for 'sums',"));
}

TEST_F(Reproducible, RefusesLimbsBeyondTheBudgetWithTheBytesNeeded) {
  options.scratch_bytes = 1000;
  EXPECT_THAT(message_of<CapabilityError>([&] {
                queue.launch(sum, queue.upload({0}), queue.upload({1.0F}), queue.allocate<f32>(10),
                             options);
              }),
              HasSubstr("need 1760 bytes of scratch, but the budget is 1000"));
}

TEST_F(Reproducible, AccumulatorsAreOnlyAddedTo) {
  EXPECT_THAT(
      message_of<ArgumentError>([&] {
        queue.launch(sum, queue.upload({0}), queue.allocate<Exact<f32>>(1), queue.allocate<f32>(1));
      }),
      HasSubstr("'values' is given exact accumulators, but the kernel does something other"));
}

TEST_F(Reproducible, TicketsGoByIndexThenProgramOrder) {
  constexpr i32 rows = 67;
  constexpr i32 width = 31;
  std::vector<i32> expected;
  for (i32 at = 0; at < rows * width; ++at) {
    if (at % 3 == 0) expected.insert(expected.end(), {at, -at});
    if (at % 3 != 0 && at % 5 == 0) expected.push_back(at + 10000);
  }
  const Kernel kernel = parse_kernel(R"(
    kernel k(in x: i32[h, w], out count: u32[1], inout kept: i32[m]) {
      parallel r < h, c < w {
        let v = x[r, c];
        if v % 3 == 0 { kept[atomic_inc(&count[0])] = v; kept[atomic_add(&count[0], 1)] = -v; }
        else if v % 5 == 0 { kept[atomic_inc(&count[0])] = v + 10000; }
      }
    })");
  for (const Mode& mode :
       {reduction_modes[0], reduction_modes[1], ticket_modes[1], reduction_modes[3]}) {
    Target target = queue.device().target(mode.architecture);
    target.max_lanes = 24;
    const auto count = queue.allocate<u32>(1);
    const auto kept = queue.allocate<i32>(expected.size());
    queue.launch(kernel, queue.upload(counting<i32>(rows * width), {rows, width}), count, kept,
                 LaunchOptions{.strategy = mode.strategy, .reproducible = true, .target = target});
    EXPECT_EQ(queue.download(kept), expected) << mode.name;
    EXPECT_THAT(queue.download(count), ElementsAre(expected.size()));
  }
}

// Pitfall: reproducible stores race.
TEST_F(Reproducible, StoresToOneCellLeaveTheLastItemsValue) {
  const i32 items = queue.device().limits().is_simulator ? 2000 : 1 << 20;
  std::vector<i32> keys;
  std::vector<i32> last(static_cast<std::size_t>(items), -1);
  for (i32 item = 0; item < items; ++item) {
    // The second core starts with the keys that the first one ends with.
    keys.push_back(std::abs(item - items / 2));
    if (item % 3 != 0) last[static_cast<std::size_t>(keys.back())] = -item;
  }
  const Kernel kernel = parse_kernel(over_n("in k: i32[n], in x: i32[n], out y: i32[m] = -1",
                                            "if i % 3 != 0 { y[k[i]] = 5; y[k[i]] = -x[i]; }"));
  for (const Architecture architecture : {Architecture::cpu, Architecture::gpu}) {
    const auto y = queue.allocate<i32>(items);
    const LaunchOptions shaped{.reproducible = true, .target = queue.device().target(architecture)};

    queue.launch(kernel, queue.upload(keys), queue.upload(counting<i32>(last.size())), y, shaped);
    EXPECT_TRUE(queue.download(y) == last) << name_of(architecture);
  }
}

}  // namespace
}  // namespace fetchop::test
