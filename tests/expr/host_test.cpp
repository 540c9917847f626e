#include "fetchop/expr/host.hpp"

#include <thread>

#include "fetchop/compiler/evaluate.hpp"
#include "support/expect.hpp"

namespace fetchop::test {
namespace {

constexpr f32 nan = std::numeric_limits<f32>::quiet_NaN();

template <class Operation, class T, class... Values>
T after(Operation operation, T cell, Values... values) {
  const T before = cell;
  EXPECT_TRUE(host::same_bits(operation(&cell, values...), before));
  return cell;
}

TEST(HostAtomics, FollowTheTable) {
  EXPECT_EQ(after(ops::inc, i8{127}), -128);
  EXPECT_EQ(after(ops::dec, 0U), 0xffff'ffff);
  EXPECT_EQ(after(ops::add, 1.5, 2), 3.5);
  EXPECT_EQ(after(ops::sub, u64{1}, 3), ~u64{1});
  EXPECT_EQ(after(ops::mul, u16{65535}, 65535), 1);
  EXPECT_EQ(after(ops::div, -7, 2), -3);
  EXPECT_EQ(after(ops::div, std::numeric_limits<i32>::min(), -1), std::numeric_limits<i32>::min());
  EXPECT_EQ(after(ops::min, -1, -2), -2);
  EXPECT_EQ(after(ops::max, 3.0F, nan), 3);
  EXPECT_EQ(after(ops::max, nan, 3), 3);
  EXPECT_TRUE(std::signbit(after(ops::min, 0.0F, -0.0F)));
  EXPECT_FALSE(std::signbit(after(ops::max, -0.0F, 0.0F)));
  EXPECT_EQ(after(ops::bit_and, 6, 3), 2);
  EXPECT_EQ(after(ops::bit_or, 6, 3), 7);
  EXPECT_EQ(after(ops::bit_xor, 6, 3), 5);
  EXPECT_EQ(after(ops::logical_and, 6, 1), 1);
  EXPECT_EQ(after(ops::logical_or, 0, 0), 0);
  EXPECT_EQ(after(ops::xchg, 1.0F, 2), 2);
  EXPECT_EQ(after(ops::inc_wrap, 5U, 5), 0);
  EXPECT_EQ(after(ops::inc_wrap, 4U, 5), 5);
  EXPECT_EQ(after(ops::dec_wrap, 0U, 5), 5);
  EXPECT_EQ(after(ops::dec_wrap, 9U, 5), 5);
  EXPECT_EQ(after(ops::dec_wrap, 5U, 5), 4);
  EXPECT_EQ(after(ops::cmpxchg, nan, nan, 1), 1);
  EXPECT_EQ(after(ops::cmpxchg, 0.0F, -0.0F, 1), 0);
  EXPECT_EQ(after(ops::add, f16{2048}, 1), 2048);
  EXPECT_THAT(message_of<ArgumentError>([] { after(ops::div, 1, 0); }),
              HasSubstr("division by zero"));
}

TEST(HostAtomics, LoseNothingAmongThreads) {
  constexpr int each = 20'000;
  struct {
    std::array<u8, 2> bytes{0, 9};
    vec2<f64> sum{};
    i32 stock = each;
    std::atomic<int> served = 0;
    u32 capped = 0;
  } shared;
  {
    std::vector<std::jthread> threads;
    for (int thread = 0; thread < 4; ++thread) {
      threads.emplace_back([&shared] {
        for (int done = 0; done < each; ++done) {
          host::atomic_inc(shared.bytes.data());
          host::atomic_add(&shared.sum, {1, -2});
          host::atomic_update(&shared.capped, [](u32 old) { return std::min(old + 1, 50'000U); });
          shared.served += host::atomic_if(
                               &shared.stock, [](i32 old) { return old - 1; },
                               [](i32 next) { return next >= 0; })
                               ? 1
                               : 0;
        }
      });
    }
  }
  EXPECT_THAT(shared.bytes, ElementsAre(4 * each % 256, 9));
  EXPECT_THAT(shared.sum.components, ElementsAre(4 * each, -8 * each));
  EXPECT_EQ(shared.capped, 50'000);
  EXPECT_EQ(shared.stock, 0);
  EXPECT_EQ(shared.served, each);
}

TEST(ShortFloats, RoundToNearestEven) {
  EXPECT_EQ(f16{1.0}.bits, 0x3c00);
  EXPECT_EQ(f16{2049.0}, 2048);
  EXPECT_EQ(f16{2051.0}, 2052);
  EXPECT_EQ(f16{65519.0}, 65504);
  EXPECT_EQ(f16{65520.0}.bits, 0x7c00);
  EXPECT_EQ(f16{0x1p-24}.bits, 1);
  EXPECT_EQ(f16{-0x1p-25}.bits, 0x8000);
  EXPECT_EQ(bf16{1.00390625}.bits, 0x3f80);
  EXPECT_EQ(convert(Scalar::bf16, Constant::of((u64{0x101} << 55) + 1)),
            Constant::of(bf16{0x1.02p63}));
  for (u32 bits = 0; bits <= 0x7c00; ++bits)
    ASSERT_EQ(f16{std::bit_cast<f16>(static_cast<u16>(bits)) + 0.0}.bits, bits);
}

}  // namespace
}  // namespace fetchop::test
