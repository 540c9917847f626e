// Reductions of the user's own, from text and from C++, up to the finished kernel.

#include "fetchop/expr/reduction.hpp"

#include "fetchop/compiler/parameters.hpp"
#include "support/expect.hpp"

namespace fetchop::test {
namespace {

/// A file with the reduction `f`, and a kernel that does not use it.
std::string declaring(const std::string& type, const std::string& identity,
                      const std::string& body) {
  return "reduction f(a: " + type + ", b: " + type + ") -> " + type + " = " + identity + " { " +
         body + " }\n" + over_n("out c: i32[n]", "c[i] = 1;");
}

std::string refusal_of_use(std::string_view body) {
  return refusal(
      "reduction widest(a: f32, b: f32) -> f32 = 0 { return maxmag(a, b); } "
      "reduction sum(a: f32, b: f32) -> f32 = 0 { return a + b; } "
      "reduction box(a: vec2<f32>, b: vec2<f32>) -> vec2<f32> = inf { return min(a, b); } "
      "fn plain(a: f32, b: f32) -> f32 { return a; } " +
      over_n(
          "in x: f32[n], inout c: f32[m], out v: vec2<f32>[m], out w: vec3<f32>[m], out u: u32[m]",
          body));
}

TEST(Reductions, PrintAsTheyWereWritten) {
  const std::string text = R"(reduction widest(a: f32, b: f32) -> f32 = 0.0 {
  return maxmag(a, b);
}

const steps: u32[2] = [0, 1];

exact reduction gcd(p: u32, q: u32) -> u32 = 0 {
  var x: u32 = p + steps[0];
  var y: u32 = q;
  while y != 0 {
    let rest = x % y;
    x = y;
    y = rest;
  }
  return x;
}

reduction range(a: vec2<f64>, b: vec2<f64>) -> vec2<f64> = vec2<f64>(inf, -inf) {
  return vec2<f64>(min(a.x, b.x), max(a.y, b.y));
}

kernel k(in x: f32[n], out peak: vec2<f32>[1], inout common: u32[n], out span: vec2<f64>[4]) {
  parallel i < n {
    atomic_reduce(&peak[0].y, widest, x[i]);
    atomic_reduce(&common[i], gcd, 12);
    atomic_reduce(&span[i & 3], range, vec2<f64>(f64(x[i]), 1.0));
  }
}
)";
  EXPECT_EQ(to_text(parse_kernel(text)), text);
}

TEST(Reductions, AnyBodyPrintsAsTextThatParsesToTheSameKernel) {
  const std::string text = to_text(parse_kernel(R"(
    const zero: i32[1] = [0];
    fn larger(a: i32, b: i32) -> i32 { if a > b { return a; } return b; }
    reduction peak(result: mat3x3<i32>, b: mat3x3<i32>) -> mat3x3<i32> = -2147483648 {
      if all(result[0, 0] == b[0, 0] && false) { return b; }
      var m = result;
      for r in 0..3 { for c in 0..3 { m[r, c] = larger(m[r, c], b[r, c]) + zero[0]; } }
      return m;
    }
    kernel k(in x: mat3x3<i32>[n], out y: mat3x3<i32>[1]) {
      parallel i < n { let v = x[i]; for j in 0..2 { atomic_reduce(&y[zero[0]], peak, v); } }
    })"));
  EXPECT_THAT(text, AllOf(HasSubstr("const zero_1: i32[1]"), HasSubstr("const zero: i32[1]")));
  const std::string again = to_text(parse_kernel(text));
  EXPECT_EQ(to_text(parse_kernel(again)), again);
}

TEST(Reductions, TheBuilderMakesTheSameKernelAsText) {
  const auto widest =
      reduction<f32>("widest", 0, [](const auto& a, const auto& b) { return maxmag(a, b); });
  const auto least = reduction<vec2<u32>>("least", ~u32{0},
                                          [](const auto& a, const auto& b) { return min(a, b); });
  Builder k{"k"};
  const auto x = k.in<f32>("x", {"n"});
  const auto peak = k.out<vec2<f32>>("peak", {1});
  const auto low = k.out<vec2<u32>>("low", {1});
  k.parallel(x.size(), [&](const Index& i) {
    atomic_reduce(&peak[0], widest, k.let("v", x[i]));
    atomic_reduce(low.at(0), least.exact(), cast<u32>(i));
  });
  EXPECT_EQ(to_text(k.finish()), to_text(parse_kernel(R"(
    reduction widest(a: f32, b: f32) -> f32 = 0 { return maxmag(a, b); }
    exact reduction least(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> = ~0 { return min(a, b); }
    kernel k(in x: f32[n], out peak: vec2<f32>[1], out low: vec2<u32>[1]) {
      parallel i < n {
        let v = x[i];
        atomic_reduce(&peak[0], widest, v);
        atomic_reduce(&low[0], least, u32(i));
      }
    })")));
}

TEST(Reductions, NamesThatWouldCollideInTextAreNumbered) {
  const auto make_max = [] {
    return reduction<u32>("max", 0, [](const auto& a, const auto& b) { return max(a, b); });
  };
  Builder k{"k"};
  const auto one = k.out<u32>("one", {1});
  const auto other = k.out<u32>("other", {1});
  k.parallel(4, [&](const Index&) {
    atomic_reduce(&one[0], make_max(), 1);
    atomic_reduce(&other[0], make_max(), 2);
  });
  const std::string text = to_text(k.finish());
  EXPECT_THAT(text, AllOf(HasSubstr("(&one[0], max_2, 1)"), HasSubstr("(&other[0], max_3, 2)")));
  EXPECT_EQ(to_text(parse_kernel(text)), text);
}

TEST(Reductions, TheNewWordsAreStillNames) {
  EXPECT_THAT(to_text(parse_kernel(R"(
    const exact = 2;
    fn atomic_reduce(reduction: i32) -> i32 { return reduction * exact; }
    kernel reduction(out reduction: i32[n]) { parallel i < n { reduction[i] = atomic_reduce(3); } })")),
              HasSubstr("reduction[i] = 6;"));
}

TEST(Reductions, CanBeCalledAsFunctions) {
  EXPECT_THAT(to_text(parse_kernel("reduction sum(a: i32, b: i32) -> i32 = 0 { return a + b; }" +
                                   over_n("out c: i32[n]", "c[i] = sum(2, 3);"))),
              HasSubstr("c[i] = 5;"));
}

TEST(Reductions, ABrokenLawIsRefusedWithACounterExample) {
  const auto cause = [](const char* type, const char* identity, const char* result) {
    return refusal(declaring(type, identity, "return " + std::string{result} + ";"));
  };
  EXPECT_THAT(cause("i32", "0", "a - b"),
              HasSubstr("k.fop:1:1: error: reduction 'f' is not commutative: f(3, 6) is -3, but "
                        "f(6, 3) is 3"));
  EXPECT_THAT(
      cause("f32", "0", "(a + b) / 2"),
      HasSubstr("is not associative: f(f(3.0, 6.0), 13.0) is 8.75, but f(3.0, f(6.0, 13.0)) "
                "is 6.25"));
  EXPECT_THAT(cause("u8", "1", "add_sat(a, b)"),
              HasSubstr("does not have the identity 1: f(1, 6) is 7, not 6"));
  EXPECT_THAT(cause("f32", "0", "max(a, b)"), HasSubstr("f(0.0, -5.0) is 0.0, not -5.0"));
  EXPECT_THAT(cause("vec2<i32>", "vec2<i32>(-2147483648, 0)", "max(a, b)"),
              HasSubstr("f((-2147483648, 0), (6, -5)) is (6, 0), not (6, -5)"));
  EXPECT_THAT(cause("f32", "1", "min(a, b)"), HasSubstr("f(1.0, 100.0) is 1.0, not 100.0"));
  EXPECT_THAT(cause("f64", "-inf", "max(a, b) + log1p(exp(-abs(a - b)))"),
              HasSubstr("f(-inf, -inf) is nan, not -inf; partial results that are still empty"));
  EXPECT_THAT(cause("u32", "0", "max(a, b) + 0 * (a / b)"), HasSubstr("f(3, 0) faults"));
  for (const char* const result : {"a", "a / b", "pow(a, b)", "a + 2 * b"})
    EXPECT_THAT(cause("f16", "0", result), HasSubstr("is not commutative")) << result;
  EXPECT_THAT(cause("mat2x2<i32>", "mat2x2<i32>(1, 0, 0, 1)", "matmul(a, b)"),
              HasSubstr("is not commutative"));
  for (const char* const result : {"hadd(a, b)", "a * a + b * b", "abs(a - b)"})
    EXPECT_THAT(cause("i32", "0", result), HasSubstr("is not associative")) << result;
  EXPECT_THAT(cause("i32", "0", "a * b"), HasSubstr("does not have the identity 0"));
  EXPECT_THAT(cause("u64", "0", "a & b"), HasSubstr("does not have the identity 0"));
}

TEST(Reductions, RoundingAndValuesOutsideTheDomainAreNoCounterExamples) {
  const auto variance = [](const std::string& guard) {
    return "let n = a.x + b.x; " + guard +
           " let d = b.y - a.y; let share = b.x / max(n, 1e-30);"
           " return vec3<f64>(n, a.y + d * share, a.z + b.z + d * d * a.x * share);";
  };
  const std::string euclid = "var x = a; var y = b; while y != 0 { let r = x % y; x = y; y = r; }";
  const std::vector<std::array<std::string, 3>> lawful{
      {"vec3<f64>", "0", variance("")},
      {"vec3<f64>", "0", variance("if n <= 0 { return vec3<f64>(0); }")},
      {"vec3<f64>", "0", variance("if a.x == 0 { return b; } if b.x == 0 { return a; }")},
      {"f32", "0", "return maxmag(a, b);"},
      {"f32", "0", "return abs(a) > abs(b) ? a : b;"},
      {"f32", "0", "return max(abs(a), abs(b));"},
      {"bf16", "0", "return hypot(a, b);"},
      {"f16", "1", "return a * b;"},
      {"f32", "0", "return a + b - a * b;"},
      {"f32", "0", "return min(a + b, 1);"},
      {"f32", "0", "return (a + b) / (1 + a * b);"},
      {"f32", "inf", "return 1 / (1 / a + 1 / b);"},
      {"f32", "nan", "return min(a, b);"},
      {"f32", "3e38", "return min(a, b);"},
      {"f32", "-inf", "return log(exp(a) + exp(b));"},
      {"f32", "-inf", "let m = max(a, b); return m == -inf ? m : m + log1p(exp(-abs(a - b)));"},
      {"f32", "0", "return tanh(atanh(a) + atanh(b));"},
      {"u8", "0", "return add_sat(a, b);"},
      {"i16", "0", "return add_sat(a, b);"},
      {"u32", "0", "let s = a + b; return s < a ? ~0 : s;"},
      {"u32", "0", "return min(a + b, 10);"},
      {"u64", "1", "return a * b % 1000003;"},
      {"i32", "0", euclid + " return x;"},
      {"i32", "1", euclid + " return a / x * b;"},
      {"i32", "0",
       "var x = a; var y = b; if x == 0 || y == 0 { return x + y; }"
       " while x != y { if x > y { x -= y; } else { y -= x; } } return x;"},
      {"i32", "-1", "return a < 0 ? b : b < 0 ? a : min(a, b);"},
      {"vec2<f32>", "vec2<f32>(inf, -1)", "return a.x < b.x ? a : b;"},
      {"vec2<f32>", "-inf", "return vec2<f32>(max(a.x, b.x), max(min(a.x, b.x), max(a.y, b.y)));"},
      {"vec2<f32>", "0",
       "let s = a.x + b.x; let v = s - a.x;"
       " return vec2<f32>(s, a.y + b.y + (a.x - (s - v)) + (b.x - v));"},
      {"vec4<f32>", "vec4<f32>(inf, inf, -inf, -inf)",
       "if a.x > a.z { return b; } if b.x > b.z { return a; }"
       " return vec4<f32>(min(a.xy, b.xy), max(a.zw, b.zw));"},
  };
  for (const auto& [type, identity, body] : lawful)
    EXPECT_EQ(refusal(declaring(type, identity, body)), "(nothing was thrown)");
}

TEST(Reductions, ADeclarationOfTheWrongShapeIsRefused) {
  const auto cause = [](const std::string& declaration) {
    return refusal(declaration + over_n("out c: i32[n]", "c[i] = 1;"));
  };
  for (const char* const parameters : {"a: f32", "a: f32, b: f64", "a: f32[n], b: f32"}) {
    EXPECT_THAT(cause("reduction f(" + std::string{parameters} + ") -> f32 = 0 { return 0; }"),
                HasSubstr("takes two values of the type that it returns, as in (a: f32, b: f32)"));
  }
  EXPECT_THAT(cause("reduction f(a: f32, b: f32) -> f32 { return a + b; }"),
              HasSubstr("expected '=' and the identity"));
  EXPECT_THAT(cause("reduction f(a: f32, b: f32) -> f32 = a { return a + b; }"),
              HasSubstr("unknown name 'a'"));
  EXPECT_THAT(cause("fn f() {} reduction f(a: f32, b: f32) -> f32 = 0 { return a + b; }"),
              HasSubstr("there is already a function named 'f'"));
  EXPECT_THAT(refusal(declaring("bool", "false", "return a || b;")),
              HasSubstr("must combine numbers, not bool"));
  EXPECT_THAT(refusal(declaring("f32", "0", "let c = a;")), HasSubstr("must end by returning f32"));
  EXPECT_THAT(message_of<KernelError>([] {
                reduction<i32>("f", 0, [](Builder& k, const auto& a, const auto& b) {
                  k.if_(a == 0, [&] { k.return_(); });
                  return a + b;
                });
              }),
              AllOf(HasSubstr("reduction_test.cpp"), HasSubstr("must give its result at its end")));
}

TEST(Reductions, AMisusedAtomicReduceIsRefused) {
  const std::vector<std::pair<const char*, const char*>> cases{
      {"atomic_reduce(&c[0], widset, 1);", "unknown reduction 'widset'; did you mean 'widest'?"},
      {"atomic_reduce(&c[0], plain, 1);", "the name of a reduction is needed here"},
      {"let old = atomic_reduce(&c[0], sum, 1);", "'atomic_reduce' returns no value"},
      {"atomic_reduce(&x[0], sum, 1);", "'x' is read-only"},
      {"atomic_reduce(&u[0], sum, 1);", "'sum' combines values of f32, but 'u' holds u32"},
      {"atomic_reduce(&w[0].xy, box, 1);",
       "'box' combines values of vec2<f32>, but 'w' holds vec3<f32>"},
      {"atomic_reduce(&v[0].yx, box, 1);", "'box' updates a whole vec2<f32> at once"},
      {"atomic_reduce(&v[0].x, box, 1);", "'box' updates a whole vec2<f32> at once"},
      {"atomic_reduce(&c[0], sum, i);", "must be f32, not i64"},
      {"var a: f32[2]; atomic_reduce(&a[0], sum, 1);", "needs an out or inout array"},
      {"atomic_reduce(&c[0], sum, 1); atomic_reduce(&c[1], widest, 1);",
       "'c' is already reduced with 'sum'"},
      {"c[0] += 1; atomic_reduce(&c[1], sum, 1);",
       "k.fop:2:1: error: 'c' is reduced with 'sum', so"},
      {"atomic_reduce(&c[0], sum, c[1]);", "may not otherwise read or write it"},
      {"atomic_update(&u[0], old => { atomic_reduce(&c[0], sum, 1); return old; });",
       "it can have no effects"},
  };
  for (const auto& [body, cause] : cases) EXPECT_THAT(refusal_of_use(body), HasSubstr(cause));
}

TEST(Reductions, AnArrayKeepsItsMonoidWhenOtherParametersGo) {
  const Kernel kernel = with_tight_parameters(
      parse_kernel("reduction sum(a: f32, b: f32) -> f32 = 0 { return a + b; }" +
                   over_n("in unused: f32[n], out c: f32[1]", "atomic_reduce(&c[0], sum, 1);")));
  EXPECT_THAT(to_text(kernel), AllOf(Not(HasSubstr("unused")), HasSubstr("(&c[0], sum, 1.0)")));
}

}  // namespace
}  // namespace fetchop::test
