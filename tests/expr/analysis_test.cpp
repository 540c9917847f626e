#include "fetchop/compiler/analysis/effects.hpp"
#include "support/expect.hpp"

namespace fetchop::test {
namespace {

ArrayEffects effects_of(const std::string& launch) {
  const Kernel kernel = parse_kernel(
      "kernel k(inout a: i32[m], inout b: i32[h, w], in keys: i32[n], s: i64) { " + launch + " }");
  const auto effects = analyse_effects(Ranges{*kernel});
  return effects[SymbolId{0}].accesses.empty() ? effects[SymbolId{1}] : effects[SymbolId{0}];
}

TEST(Ownership, HoldsWhereIndicesDetermineTheItem) {
  for (const char* launch : {
           "parallel i < n { a[i] += 1; }",
           "parallel i < n { a[n - 1 - i] += 1; }",
           "parallel i < n { a[i + s] += 1; }",
           "parallel i < n { a[i + m / 2] += 1; }",
           "parallel i < n { a[2 * i] += 1; a[2 * i + 1] += 1; }",
           "parallel y < h, x < w { a[y * w + x] += 1; }",
           "parallel y < h, x < w { b[x, y] += 1; }",
           "parallel i < h { for j in 0..w { a[i * w + j] += 1; } }",
           "parallel i < h { b[i, keys[i]] += 1; }",
           "parallel i < n { a[4 * i + i64(keys[i] & 3)] += 1; }",
           "parallel i < 1 { a[keys[0]] += 1; }",
           "groups g < n lanes t < 64 { a[g * 64 + t] += 1; }",
       }) {
    EXPECT_TRUE(effects_of(launch).owned) << launch;
  }
}

TEST(Ownership, FailsWhereTwoItemsMayMeet) {
  for (const char* launch : {
           "parallel i < n { a[keys[i]] += 1; }",
           "parallel i < n { a[i / 2] += 1; }",
           "parallel i < n { a[i * s] += 1; }",
           "parallel i < n { a[u8(i)] += 1; }",
           "parallel i < n { a[i] += 1; a[i + 1] += 1; }",
           "parallel i < n { a[i] += 1; a[n - 1 - i] += 1; }",
           "parallel i < n { a[i] += 1; a[i + s] += 1; }",
           "parallel i < n { a[2 * i] += 1; a[2 * i + 2] += 1; }",
           "parallel i < n { a[i * 4611686018427387904] += 1; }",
           "parallel y < h, x < w { a[y + x] += 1; }",
           "parallel y < h, x < w { a[y * h + x] += 1; }",
           "parallel y < h, x < w { b[y, 0] += 1; }",
           "parallel y < h, x < w { b[y, x] += 1; b[x, y] += 1; }",
           "parallel i < h { for j in 0..w + 1 { a[i * w + j] += 1; } }",
           "parallel i < n { a[4 * i + i64(keys[i] & 7)] += 1; }",
           "groups g < n lanes t < 64 { a[t] += 1; }",
       }) {
    EXPECT_FALSE(effects_of(launch).owned) << launch;
  }
}

TEST(Effects, AReductionHasOneMonoidAndNoReader) {
  const auto is_reduction = [](const std::string& body) {
    return effects_of("parallel i < n { let k = keys[i]; " + body + " }").is_reduction();
  };
  EXPECT_TRUE(is_reduction("a[k] += 1; a[0] -= 2; atomic_inc(&a[k]);"));
  EXPECT_TRUE(is_reduction("let unused = atomic_max(&a[k], 1) + 1;"));
  EXPECT_FALSE(is_reduction("a[k] += 1; atomic_max(&a[k], 1);"));
  EXPECT_FALSE(is_reduction("b[i, 0] = atomic_inc(&a[k]);"));
  EXPECT_FALSE(is_reduction("let faults = 1 / atomic_inc(&a[k]);"));
  EXPECT_FALSE(is_reduction("a[k] += 1; b[i, 0] = a[k];"));
  EXPECT_FALSE(is_reduction("a[k] += 1; a[0] = 1;"));
  EXPECT_FALSE(is_reduction("a[k] /= 2;"));
}

// Pitfall: a barrier in divergent flow.
TEST(Barriers, MustProvablyBeReachedByAllLanes) {
  const auto verdict = [](const std::string& body) {
    return refusal("kernel k(in a: i32[n], inout b: i32[n]) { groups g < n lanes t < 8 { " + body +
                   " } }");
  };
  for (const char* body : {
           "if t < 4 { barrier; }",
           "if t < 4 { } else { barrier; }",
           "if t >= n { return; } barrier;",
           "for j in 0..t { barrier; }",
           "for j in 0..4 { barrier; if t == 0 { break; } }",
           "for j in 0..4 { barrier; if t == 0 { return; } }",
           "for j in 0..4 { if t == 0 { continue; } barrier; }",
           "var x = 0; while x < 4 { barrier; if t == 0 { x += 1; } }",
           "if b[g] > 0 { barrier; }",
           "block early { if t == 0 { leave early; } barrier; }",
       }) {
    EXPECT_THAT(verdict(body), HasSubstr("some lanes may not reach this barrier")) << body;
  }
  for (const char* body : {
           "if g < 4 { barrier; }",
           "if g >= 3 { return; } barrier;",
           "for j in 0..a[g] { if t < 4 { b[t] += 1; } barrier; }",
           "var s: i64 = 4; while s > 0 { if t < s { b[t] += 1; } barrier; s /= 2; }",
           "for j in 0..t { if j == 2 { break; } } barrier; if t == 0 { return; }",
       }) {
    EXPECT_EQ(verdict(body), "(nothing was thrown)") << body;
  }
}

}  // namespace
}  // namespace fetchop::test
