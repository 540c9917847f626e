#include <cmath>
#include <numbers>

#include "support/modes.hpp"

namespace fetchop::test {
namespace {

class Arithmetic : public OnDevice {
 protected:
  /// Evaluates each expression on the device. `i32{5}` is 5, hidden from constant folding. A
  /// result that starts with `~` need only be near.
  void expect_results(const std::vector<std::pair<std::string, std::string>>& cases) {
    std::string functions;
    for (const Scalar type : numeric_scalars) {
      const std::string name{name_of(type)};
      functions += "fn z" + name + "(x: " + name + ", hide: bool) -> " + name +
                   " { return hide ? x : 1; }\n";
    }
    std::string body;
    for (std::size_t at = 0; at < cases.size(); ++at)
      body += "results[" + std::to_string(at) + "] = f64(" + hidden(cases[at].first) + ");\n";
    const auto results = queue.allocate<f64>(cases.size());
    queue.launch(
        parse_kernel(functions + "kernel k(hide: bool, out results: f64[n]) { parallel i < 1 {\n" +
                     body + "} }"),
        true, results);
    const std::vector<f64> got = queue.download(results);
    for (std::size_t at = 0; at < cases.size(); ++at) {
      const std::string& wanted = cases[at].second;
      if (wanted.starts_with('~')) {
        EXPECT_NEAR(got[at], std::stod(wanted.substr(1)), 1e-5 * std::max(1.0, std::abs(got[at])))
            << cases[at].first;
      } else {
        EXPECT_EQ(to_string(Constant::of(got[at])), to_string(Constant::of(std::stod(wanted))))
            << cases[at].first;
      }
    }
  }

 private:
  /// `i32{5}` becomes `zi32(5, hide)`.
  static std::string hidden(std::string text) {
    for (auto open = text.find('{'); open != std::string::npos; open = text.find('{')) {
      text.replace(text.find('}', open), 1, ", hide)");
      text[open] = '(';
      text.insert(text.find_last_not_of("biuf0123468", open - 1) + 1, "z");
    }
    return text;
  }
};

// Pitfall: C's undefined overflow leaks through.
TEST_F(Arithmetic, IntegersWrapAndNothingTraps) {
  expect_results({
      {"i32{2147483647} + 1 < i32{2147483647}", "1"},
      {"u16{65535} * u16{65535}", "1"},
      {"i8{127} + 1", "-128"},
      {"-i32{-2147483648}", "-2147483648"},
      {"abs(i32{-2147483648})", "-2147483648"},
      {"abs(i8{-5})", "5"},
      {"i32{-2147483648} / i32{-1}", "-2147483648"},
      {"i64{-9223372036854775808} % i64{-1}", "0"},
      {"i8{-128} / i8{-1}", "-128"},
      {"i32{-7} / 2", "-3"},
      {"i32{-7} % 2", "-1"},
      {"mod(i32{-7}, i32{3})", "2"},
      {"mod(i32{-7}, i32{-3})", "2"},
      {"i32{1} << i64{33}", "2"},
      {"u8{1} << u8{9}", "2"},
      {"i16{-8} >> i32{-15}", "-4"},
      {"~u8{1}", "254"},
      {"u32{1} - 2 > 5", "1"},
      {"i64(i8{-1}) + i64(u8{255})", "254"},
  });
}

TEST_F(Arithmetic, ConversionsSaturateAndRoundOnce) {
  expect_results({
      {"i32(f32{3e9})", "2147483647"},
      {"i32(f32{-inf})", "-2147483648"},
      {"u8(f32{-1.5})", "0"},
      {"u8(f64{255.9})", "255"},
      {"i8(f16{-3.75})", "-3"},
      {"u64(f32{inf}) == 18446744073709551615", "1"},
      {"bool(f32{nan})", "1"},
      {"bool(i64{4294967296})", "1"},
      {"f16(f32{2049})", "2048"},
      {"f16(f64{2049.00000001})", "2050"},
      {"bf16(i32{16842753})", "16908288"},
      {"f16(i32{70000})", "inf"},
      {"f16{2048} + 1", "2048"},
      {"bf16{256} + 1 + 1", "256"},
      {"as_u32(f32{-0.0})", "2147483648"},
      {"as_u16(nextafter(f16{1}, 2))", "15361"},
      {"as_u16(nextafter(bf16{0}, -1))", "32769"},
  });
}

TEST_F(Arithmetic, FloatsAreIeeeAndNeverContract) {
  expect_results({
      {"f32{1.000244140625} * f32{1.000244140625} - f32{1.00048828125}", "0"},
      {"fma(f32{1.000244140625}, f32{1.000244140625}, f32{-1.00048828125})",
       "5.9604644775390625e-08"},
      {"max(f32{nan}, 3)", "3"},
      {"min(f32{3}, nan)", "3"},
      {"min(f32{0}, -0.0)", "-0.0"},
      {"max(f64{-0.0}, 0)", "0"},
      {"clamp(f32{nan}, 1, 2)", "1"},
      {"f32{-7.5} % 2", "-1.5"},
      {"mod(f32{-7.5}, 2)", "0.5"},
      {"mod(f32{-1e-20}, 1)", "0"},
      {"f32{1} / 0", "inf"},
      {"f32{nan} != f32{nan}", "1"},
  });
}

TEST_F(Arithmetic, EveryMathFunctionMatchesTheHost) {
  constexpr double x = 0.375;
  constexpr double y = 1.75;
  constexpr double pi = std::numbers::pi;
  const std::vector<std::pair<std::string, double>> functions{
      {"acos(X)", std::acos(x)},
      {"acosh(Y)", std::acosh(y)},
      {"acospi(X)", std::acos(x) / pi},
      {"asin(X)", std::asin(x)},
      {"asinh(X)", std::asinh(x)},
      {"asinpi(X)", std::asin(x) / pi},
      {"atan(X)", std::atan(x)},
      {"atanh(X)", std::atanh(x)},
      {"atanpi(X)", std::atan(x) / pi},
      {"atan2(X, Y)", std::atan2(x, y)},
      {"atan2pi(X, Y)", std::atan2(x, y) / pi},
      {"cbrt(X)", std::cbrt(x)},
      {"ceil(X)", 1},
      {"copysign(X, -Y)", -x},
      {"cos(X)", std::cos(x)},
      {"cosh(X)", std::cosh(x)},
      {"cospi(X)", std::cos(pi * x)},
      {"erf(X)", std::erf(x)},
      {"erfc(X)", std::erfc(x)},
      {"exp(X)", std::exp(x)},
      {"exp2(X)", std::exp2(x)},
      {"exp10(X)", std::pow(10, x)},
      {"expm1(X)", std::expm1(x)},
      {"fdim(Y, X)", y - x},
      {"floor(-X)", -1},
      {"hypot(X, Y)", std::hypot(x, y)},
      {"ilogb(X)", -2},
      {"ldexp(X, 3)", 3},
      {"lgamma(X)", std::lgamma(x)},
      {"log(X)", std::log(x)},
      {"log2(X)", std::log2(x)},
      {"log10(X)", std::log10(x)},
      {"log1p(X)", std::log1p(x)},
      {"logb(X)", -2},
      {"maxmag(X, -Y)", -y},
      {"minmag(X, -Y)", x},
      {"nextafter(X, Y)", x},
      {"pow(X, Y)", std::pow(x, y)},
      {"pown(X, 2)", x * x},
      {"powr(X, Y)", std::pow(x, y)},
      {"remainder(Y, X)", std::remainder(y, x)},
      {"rint(Y)", 2},
      {"rootn(X, 3)", std::cbrt(x)},
      {"round(Y)", 2},
      {"rsqrt(X)", 1 / std::sqrt(x)},
      {"sin(X)", std::sin(x)},
      {"sinh(X)", std::sinh(x)},
      {"sinpi(X)", std::sin(pi * x)},
      {"sqrt(X)", std::sqrt(x)},
      {"tan(X)", std::tan(x)},
      {"tanh(X)", std::tanh(x)},
      {"tanpi(X)", std::tan(pi * x)},
      {"tgamma(X)", std::tgamma(x)},
      {"trunc(-Y)", -1},
      {"degrees(X)", x * 180 / pi},
      {"radians(X)", x * pi / 180},
      {"sign(-X)", -1},
      {"fabs(-X)", x},
      {"mad(X, Y, X)", x * y + x},
      {"mix(X, Y, X)", x + (y - x) * x},
      {"step(Y, X)", 0},
      {"smoothstep(0, 1, X)", x * x * (3 - 2 * x)},
      {"fract(-X)", 1 - x},
      {"native_recip(Y)", 1 / y},
      {"half_divide(X, Y)", x / y},
      {"isfinite(X)", 1},
      {"isinf(X / 0)", 1},
      {"isnan(X)", 0},
      {"isnormal(X)", 1},
      {"isnormal(X * 0)", 0},
      {"signbit(-X)", 1},
      {"isless(X, Y)", 1},
      {"islessgreater(X, X)", 0},
      {"isordered(X, nan)", 0},
      {"isunordered(X, nan)", 1},
  };
  for (const std::string type : {"f32", "f64"}) {
    std::vector<std::pair<std::string, std::string>> cases;
    for (auto [call, value] : functions) {
      for (auto at = call.find_first_of("XY"); at != std::string::npos;
           at = call.find_first_of("XY"))
        call.replace(at, 1, type + (call[at] == 'X' ? "{0.375}" : "{1.75}"));
      cases.emplace_back(call, "~" + to_string(Constant::of(value)));
    }
    expect_results(cases);
  }
}

TEST_F(Arithmetic, IntegerFunctionsWorkInTheirOwnWidth) {
  expect_results({
      {"add_sat(u8{200}, 100)", "255"},
      {"sub_sat(i16{-32000}, 1000)", "-32768"},
      {"mad_sat(i8{100}, 2, 1)", "127"},
      {"hadd(u32{4294967295}, 1)", "2147483648"},
      {"rhadd(i8{1}, 2)", "2"},
      {"mul_hi(u16{65535}, 3)", "2"},
      {"mad_hi(u32{2147483648}, 4, 1)", "3"},
      {"rotate(u8{129}, 1)", "3"},
      {"clz(u16{1})", "15"},
      {"ctz(i64{48})", "4"},
      {"ctz(u8{0})", "8"},
      {"popcount(i8{-1})", "8"},
      {"abs_diff(i8{-128}, 127)", "255"},
      {"upsample(i8{-1}, u8{2})", "-254"},
      {"mul24(i32{3}, 4)", "12"},
      {"mad24(i32{3}, 4, 5)", "17"},
      {"bitselect(u8{0xf0}, 0x0f, 0x3c)", "204"},
      {"clamp(i16{-9}, -2, 2)", "-2"},
  });
}

TEST_F(Arithmetic, VectorsAndMatrices) {
  const std::string v = "vec3<f32>(f32{3}, 4, 12)";
  const std::string m = "mat2x3<f32>(f32{1}, 2, 3, 4, 5, 6)";
  expect_results({
      {"dot(" + v + ", " + v + ".zyx)", "88"},
      {"length(" + v + ")", "~13"},
      {"length(" + v + " * 1e30) / 1e30", "~13"},
      {"length(" + v + " * 1e-30) * 1e30", "~13"},
      {"distance(" + v + ".xy, vec2<f32>(0))", "~5"},
      {"normalize(" + v + ".xy).y", "~0.8"},
      {"normalize(" + v + " * 0).x", "0"},
      {"cross(" + v + ", vec3<f32>(1, 0, 0)).z", "-4"},
      {"any(" + v + " > 11)", "1"},
      {"all(" + v + " > 3)", "0"},
      {"select(" + v + " > 3, " + v + ", 0).x", "0"},
      {v + "[i32{2}]", "12"},
      {"transpose(" + m + ")[2, 0]", "3"},
      {m + "[i32{1}, u8{2}]", "6"},
      {"matmul(" + m + ", " + v + ").y", "104"},
      {"matmul(" + v + ".xy, " + m + ").z", "33"},
      {"matmul(" + m + ", transpose(" + m + "))[0, 1]", "32"},
  });
}

// Pitfall: literals lose digits.
TEST_F(Arithmetic, LiteralsComeBackExact) {
  const auto floats = queue.allocate<f32>(4);
  const auto ints = queue.allocate<i32>(1);
  const auto longs = queue.allocate<i64>(1);
  const auto unsigned_longs = queue.allocate<u64>(1);
  queue.launch(
      parse_kernel(
          R"(kernel k(out f: f32[4], out a: i32[1], out b: i64[1], out c: u64[1]) { parallel i < 1 {
    f[0] = 1 / 3; f[1] = 3.4028235e38; f[2] = -0.0; f[3] = inf;
    a[0] = -2147483648; b[0] = -9223372036854775808; c[0] = 18446744073709551615; } })"),
      floats, ints, longs, unsigned_longs);
  EXPECT_EQ(bit_patterns(queue.download(floats)),
            bit_patterns({1.0F / 3, std::numeric_limits<f32>::max(), -0.0F,
                          std::numeric_limits<f32>::infinity()}));
  EXPECT_THAT(queue.download(ints), ElementsAre(std::numeric_limits<i32>::min()));
  EXPECT_THAT(queue.download(longs), ElementsAre(std::numeric_limits<i64>::min()));
  EXPECT_THAT(queue.download(unsigned_longs), ElementsAre(std::numeric_limits<u64>::max()));
}

TEST_F(OnDevice, AFloatThatALoopStepsIsRoundedEachTime) {
  std::vector<f32> expected{1};
  while (expected.size() < 500) expected.push_back(expected.back() - 0.1F);
  const auto steps = queue.allocate<f32>(expected.size());
  queue.launch(parse_kernel("kernel k(out y: f32[n]) { parallel i < 1 { var s = 1.0; for j in 0..n "
                            "{ y[j] = s; s -= 0.1; } } }"),
               steps);
  EXPECT_EQ(queue.download(steps), expected);
}

}  // namespace
}  // namespace fetchop::test
