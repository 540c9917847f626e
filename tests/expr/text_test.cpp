#include <filesystem>
#include <fstream>
#include <sstream>

#include "fetchop/expr/ir_builder.hpp"
#include "support/expect.hpp"

namespace fetchop::test {
namespace {

/// What `a[i] = expression;` stores, as the printer writes it.
std::string stored(std::string_view type, std::string_view expression,
                   std::string_view before = "") {
  const std::string parameters =
      "x: " + std::string{type} + ", s: i32, out a: " + std::string{type} + "[n]";
  const std::string text = to_text(parse_kernel(
      std::string{before} + over_n(parameters, "a[i] = " + std::string{expression} + ";")));
  const std::size_t begin = text.rfind("a[i] = ") + 7;
  return text.substr(begin, text.find(';', begin) - begin);
}

std::string refusal_of(std::string_view body) {
  return refusal(over_n(
      "in k: i32[n], in bytes: u8[n], inout a: f32[m], inout c: u32[m], inout v: vec3<f32>[m]",
      body));
}

TEST(Text, ExamplesPrintAndParseToTheSameText) {
  int files = 0;
  for (const auto& entry : std::filesystem::directory_iterator{FETCHOP_SOURCE_DIR "/examples"}) {
    if (entry.path().extension() != ".fop") continue;
    std::ostringstream content;
    content << std::ifstream{entry.path()}.rdbuf();
    const std::string text = to_text(parse_kernel(content.str()));
    EXPECT_EQ(to_text(parse_kernel(text)), text);
    ++files;
  }
  EXPECT_GE(files, 5);
}

TEST(Text, EveryFormPrintsAsItWasWritten) {
  const std::string text = R"(const w: f32[3] = [0.25, 0.5, 0.25];

kernel forms(in count: u32[1], in rows: f32[n, _], scale: vec2<f32>, inout c: i32[n + 1],
             out m: mat2x2<f32>[n], extent cap) {
  groups g < min(i64(count[0]), cap) lanes y < 2, x < 4 {
    local tile: u32[2, 4];
    var own: f32[4];
    for j in 0..len(rows[g]) step 2 {
      own[j % 4] = rows[g, j] * w[x] + scale.y;
      if j > 8 {
        break;
      } else if j == 3 {
        continue;
      } else {
        m[g][y, 1] += own[0];
      }
    }
    barrier;
    let ok = atomic_if(&c[g], old => old - 1, next => next >= 0);
    atomic_update(&tile[y, x], old_1 => {
      let half = old_1 >> 1;
      return half * half;
    });
    block done {
      if ok {
        leave done;
      }
      return;
    }
  }
}
)";
  EXPECT_EQ(to_text(parse_kernel(text)), text);
}

TEST(Text, LiteralsTakeTheTypeOfTheirContext) {
  EXPECT_EQ(stored("f64", "0.1"), "0.1");
  EXPECT_EQ(stored("f32", "1 / 3"), "0.33333334");
  EXPECT_EQ(stored("i32", "1 / 3"), "0");
  EXPECT_EQ(stored("u64", "1 << 40"), "1099511627776");
  EXPECT_EQ(stored("f32", "(1 << 20) + 1"), "1048577.0");
  EXPECT_EQ(stored("u64", "(1 << 64) - 1"), "18446744073709551615");
  EXPECT_EQ(stored("f32", "f32(popcount(7))"), "f32(popcount(i32(7)))");
  EXPECT_THAT(stored("i32", "i32(s > 0 ? 2.5 : 1.5)"), HasSubstr("f32(2.5)"));
  EXPECT_EQ(stored("i8", "-128"), "-128");
  EXPECT_EQ(stored("u8", "300 - 100"), "200");
  EXPECT_EQ(stored("u32", "~0"), "4294967295");
  EXPECT_EQ(stored("i64", "-9223372036854775808"), "-9223372036854775808");
  EXPECT_EQ(stored("u64", "1 << s"), "u64(1) << s");
  EXPECT_EQ(stored("u16", "(s > 0 ? 1 : 2) + x"), "select(s > 0, u16(1), u16(2)) + x");
  EXPECT_EQ(stored("f64", "sqrt(2) * x"), "sqrt(f64(2.0)) * x");
  EXPECT_EQ(stored("f16", "R * 0.1", "const R = 2;"), "0.2");
  // Through f64, this would round twice and give the neighbour.
  EXPECT_EQ(stored("f32", "7.038531e-26"), "7.038531e-26");
}

TEST(Text, OperatorsBindAsInC) {
  EXPECT_EQ(stored("i32", "2 + 3 * 4 - 6 / 2 % 2"), "13");
  EXPECT_EQ(stored("i32", "x | x ^ s & x << 1 + 1"), "x | (x ^ (s & (x << 2)))");
  EXPECT_EQ(stored("i32", "x - (s - x) - - -s"), "x - (s - x) - -(-s)");
  EXPECT_EQ(stored("bool", "x || s < 1 && !x == (s >= 2)"), "x || (s < 1 && !x == (s >= 2))");
}

TEST(Text, FunctionsAreInlined) {
  EXPECT_EQ(stored("f32", "lerp(x, 3, 0.5)",
                   "fn lerp(a: f32, b: f32, t: f32) -> f32 { return a + (b - a) * t; }"),
            "x + (3.0 - x) * 0.5");
  EXPECT_EQ(stored("i32", "root(x)",
                   "fn root(x: i32) -> i32 { var j = 0; while true { if j * j >= x { return j; } j "
                   "+= 1; } }"),
            "v");
  const std::string text = to_text(parse_kernel(
      "fn bump(inout cells: u32[m], at: i64) { if at >= m { return; } cells[at] += 1; }" +
      over_n("inout c: u32[n]", "bump(c, i + 1);")));
  EXPECT_THAT(text, AllOf(HasSubstr("leave done;"), HasSubstr("c[t] += 1;")));
}

TEST(Text, FilesAsPeopleSaveThemGiveTheSameKernel) {
  const std::string clean =
      to_text(parse_kernel("kernel k(out a: i32[n]) {\n  parallel i < n { a[i] = 1; }\n}\n"));
  EXPECT_EQ(to_text(parse_kernel("\xef\xbb\xbf// größe\r\nkernel k(out a: i32[n],) {\r\n\tparallel "
                                 "i < n { /* × */ a[i] = 1; }\r\n} // end")),
            clean);
  EXPECT_THAT(refusal(std::string_view{"\xff\xfek\0e\0", 6}),
              HasSubstr("if it is UTF-16, save it as UTF-8"));
}

TEST(Text, AnErrorShowsItsLineAndACaret) {
  EXPECT_EQ(refusal("kernel k(out a: i32[n]) {\n  parallel i < n { a[i] = 1 +; }\n}"),
            "k.fop:2:30: error: expected an expression, but found \";\"\n  parallel i < n { a[i] = "
            "1 +; }\n                             ^");
}

TEST(Text, SyntaxErrorsNameWhatIsMissing) {
  EXPECT_THAT(refusal_of("let x = 1\nlet y = 2;"), HasSubstr("k.fop:2:10: error: expected ';'"));
  EXPECT_THAT(refusal_of("a[i = 1;"), HasSubstr("expected ',' or ']'"));
  EXPECT_THAT(refusal_of("/* open"), HasSubstr("this comment is never closed"));
  EXPECT_THAT(refusal_of("a[i] = 1.0f;"), HasSubstr("literals take no suffix"));
  EXPECT_THAT(refusal("kernel k() { }"), HasSubstr("expected 'parallel' or 'groups'"));
  EXPECT_THAT(refusal("// nothing"), HasSubstr("there is no kernel"));
  EXPECT_THAT(refusal_of("a[i] = " + std::string(5000, '(') + "1;"),
              HasSubstr("may nest at most 200 deep"));
}

TEST(Text, BrokenRulesNameTheirRemedy) {
  const std::vector<std::pair<std::string_view, std::string_view>> cases{
      {"a[i] += k[i];", "must be f32, not i32; convert it with f32(...)"},
      {"let x = k[i] + i;", "'+' needs operands of one type, but has i32 and i64"},
      {"c[i] = -1;", "-1 does not fit in u32"},
      {"c[i] = 1.5;", "1.5 is a float, where the integer type u32 is needed"},
      {"a[i] = 1e39;", "does not fit in f32"},
      {"if k[i] { }", "a condition must be bool, not i32"},
      {"k[i] = 1;", "'k' is read-only"},
      {"atomic_inc(&k[i]);", "needs a writable array, but 'k' is read-only"},
      {"atomic_xor(&a[i], 1);", "atomic_xor needs integers, but 'a' holds f32"},
      {"var x = 0; atomic_inc(&x);", "this is private; use plain arithmetic"},
      {"atomic_add(a[i], 1);", "put '&' before the element"},
      {"atomic_ad(&a[i], 1);", "unknown function 'atomic_ad'; did you mean 'atomic_add'?"},
      {"a[i] = bytez[i];", "unknown name 'bytez'; did you mean 'bytes'?"},
      {"c[i] %= 2;", "'%=' has no atomic form"},
      {"a[i, 0] = 1;", "'a' has 1 dimension, but is indexed with 2"},
      {"a[a[i]] = 1;", "an index must be an integer, not f32"},
      {"a[bytes[i] + 1] = 1;", "this index is computed in u8, where it could wrap unseen"},
      {"var x = bytes[i] * 2; a[x] = 1;", "where it could wrap unseen"},
      {"a[i > 0 ? bytes[0] : bytes[i] * 2] = 1;", "where it could wrap unseen"},
      {"c[i] = 1 << 64;", "18446744073709551616 does not fit in u32"},
      {"let x = 1; x = 2;", "declare it with 'var'"},
      {"v[i].w = 1;", "vec3<f32> has no component 'w'"},
      {"break;", "'break' must be inside a loop"},
      {"barrier;", "a barrier needs a 'groups ... lanes' launch"},
      {"local t: u32[4];", "local memory needs a 'groups ... lanes' launch"},
      {"for j in 0..4 step 0 { }", "a loop's step cannot be zero"},
      {"atomic_update(&c[0], old => old + atomic_inc(&c[1]));", "it can have no effects"},
      {"a[i] + 1;", "this value is not used"},
  };
  for (const auto& [body, message] : cases)
    EXPECT_THAT(refusal_of(body), AllOf(HasSubstr("k.fop:2:"), HasSubstr(message))) << body;
  EXPECT_THAT(
      refusal("fn f(x: i32) -> i32 { return f(x); }" + over_n("out a: i32[n]", "a[i] = f(1);")),
      HasSubstr("'f' calls itself"));
  EXPECT_THAT(refusal("const A = B; const B = A;" + over_n("out a: i32[n]", "a[i] = A;")),
              HasSubstr("they cannot be recursive"));
  EXPECT_THAT(refusal("kernel k(in a: i32[n]) { parallel i < a[0] { } }"),
              HasSubstr("or min(a[i], cap)"));
  EXPECT_THAT(refusal("kernel k() { parallel i < -1 { } }"),
              HasSubstr("must lie between 0 and 2^48"));
}

TEST(Text, InputPastALimitIsRefused) {
  EXPECT_THAT(refusal(std::string(max_source_bytes + 1, ' ')), HasSubstr("at most 64 MiB"));
  std::string parameters = "extent n";
  for (std::size_t at = 0; at < max_symbols; ++at)
    parameters += ", s" + std::to_string(at) + ": f32";
  EXPECT_THAT(refusal(over_n(parameters, "")), HasSubstr("at most 8192 parameters"));
}

TEST(Text, ALongSumNeedsNoDeepStack) {
  std::string sum = "x";
  for (int term = 0; term < 50'000; ++term) sum += " + x";
  EXPECT_EQ(occurrences(
                to_text(parse_kernel(over_n("x: f32, out a: f32[n]", "a[i] = " + sum + ";"))), "+"),
            50'000);
}

TEST(Literals, TakeOneSignAndKeepThatOfZero) {
  EXPECT_FALSE(Literal::parse("+-1"));
  const Literal zero = Literal::parse("-0").value_or(1);
  EXPECT_EQ(zero.as(Scalar::f64), Constant::of(-0.0));
  EXPECT_EQ(zero.as(Scalar::u32), Constant::of(0U));
}

TEST(Literals, AMixOfTypesSuggestsTheWiderOne) {
  EXPECT_THAT(refusal(over_n("inout a: f32[n]", "var s = 0; s += a[i];")),
              HasSubstr("as in f32(x); a variable that starts as 0"));
  EXPECT_THAT(refusal(over_n("inout a: i32[n]", "if a[i] < n { }")), HasSubstr("as in i64(x)"));
}

}  // namespace
}  // namespace fetchop::test
