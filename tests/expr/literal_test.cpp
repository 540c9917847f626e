#include <gtest/gtest.h>

#include <limits>

#include "fetchop/expr/constant.hpp"

namespace fetchop {
namespace {

template <class Real>
std::optional<Constant> parsed(std::string_view text) {
  const auto literal = Literal::parse(text);
  return literal ? literal->as(Constant::of(Real{}).type()) : std::nullopt;
}

TEST(Literals, RoundOnceToTheNearestFloat) {
  EXPECT_EQ(parsed<f64>("9007199254740993.0"), Constant::of(0x1p53));
  EXPECT_EQ(parsed<f64>("9007199254740993.000000000000000000001"), Constant::of(0x1p53 + 2));
  EXPECT_EQ(parsed<f32>("16777217.000000000000000000001"), Constant::of(0x1p24F + 2));
  EXPECT_EQ(parsed<f64>("3e-324"), Constant::of(std::numeric_limits<f64>::denorm_min()));
  EXPECT_EQ(parsed<f32>("1e-45"), Constant::of(std::numeric_limits<f32>::denorm_min()));
}

// Releases of fast_float differ here.
TEST(Literals, OutOfRangeAreRefused) {
  for (const char* text : {"1e309", "-1e309", "2e-324", "0.001E-400"})
    EXPECT_FALSE(Literal::parse(text)) << text;
  EXPECT_FALSE(parsed<f32>("1e39"));
  EXPECT_EQ(parsed<f32>("1e-50"), Constant::of(0.0F));
  EXPECT_EQ(parsed<f64>("-0.0e999"), Constant::of(-0.0));
  EXPECT_EQ(parsed<f64>("-inf"), Constant::of(-std::numeric_limits<f64>::infinity()));
}

TEST(Literals, TakeTheWholeText) {
  for (const char* text : {"", ".", "1e", "1,5", "1.5f", " 1.5", "++1.5", "0x1p3"})
    EXPECT_FALSE(Literal::parse(text)) << text;
}

}  // namespace
}  // namespace fetchop
