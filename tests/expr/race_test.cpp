#include "fetchop/expr/builder.hpp"
#include "support/expect.hpp"

namespace fetchop::test {
namespace {

constexpr std::string_view accepted = "(nothing was thrown)";

std::string verdict_on(std::string_view body) {
  return refusal(
      "fn bin(k: i32) -> i32 { var b = k; if b > 9 { b = 9; } return b; }\n" +
      over_n("in keys: i32[n], v: i32, inout a: i32[m], inout count: i32[1], inout kept: i64[n]",
             "let k = keys[i]; " + std::string{body}));
}

std::string verdict_in_groups(std::string_view body) {
  return refusal(
      "kernel k(in keys: i32[n], inout a: i32[m]) { groups g < n / 16 lanes t < 16 { local tile: "
      "i32[16]; let i = g * 16 + t; let k = keys[i]; " +
      std::string{body} + " } }");
}

// Pitfall: a lost update is accepted.
TEST(Races, ALostUpdateIsRefusedHoweverItIsSpelled) {
  for (const char* body : {
           "a[keys[i]] = a[keys[i]] + 1;",
           "let old = a[0]; a[0] = max(old, 3);",
           "a[i > 1 ? k : 0] = a[i > 1 ? k : 0] + 1;",
           "var t: i32[1]; t[0] = a[0]; a[0] = t[0] + 1;",
           "var j = k; var x = a[j]; x *= 2; a[j] = x;",
           "a[bin(k)] = a[bin(k)] + 1;",
           "a[i64(k)] = a[k] + 1;",
           "if k > a[k] { a[k] = k; }",

           "if a[k] >= k { return; } a[k] = k;",
           "atomic_xchg(&a[k], a[k] + 1);",
           "if a[k] == 0 { a[k] = 1; } else { a[k] = 0; }",
           "var s = k; while a[s] != 0 { s += 1; } a[s] = 1;",
       }) {
    EXPECT_THAT(verdict_on(body), AllOf(HasSubstr("k.fop:3:"), HasSubstr("atomic_"))) << body;
  }
  EXPECT_THAT(verdict_on("a[k] = a[k] + 1;"), HasSubstr("write a[k] += v"));
}

TEST(Races, MovingElementsInPlaceNeedsASecondArray) {
  for (const char* body : {"if i > 0 { a[i] = a[i - 1]; }", "a[i] = a[n - 1 - i];", "a[i] = a[k];",
                           "a[k] = a[0];", "a[i] = a[i] - a[0];"}) {
    EXPECT_THAT(verdict_on(body), HasSubstr("atomic_store(&a[k], v)")) << body;
  }
  EXPECT_THAT(verdict_on("a[i] = a[i + 1];"), HasSubstr("read from a second array"));
}

TEST(Races, AnIndexMustBeTheCountersOldValue) {
  EXPECT_THAT(verdict_on("kept[count[0]] = i; count[0] += 1;"),
              HasSubstr("kept[atomic_add(&count[0], 1)] = v"));
}

TEST(Races, DisjointAndIdempotentAccessesAreAccepted) {
  for (const char* body : {
           "a[i] = a[i] + 1;",
           "a[2 * i + 1] = a[2 * i] + a[2 * i + 2];",
           "if i % 2 == 0 { a[i] = a[i - 1] + a[i + 1]; }",
           "if (i + i64(v)) % 2 == 0 { a[i] = a[i - 1] + a[i + 1]; }",
           "a[n + i] = a[i];",
           "let p = i ^ i64(v); if p > i { let t = a[i]; a[i] = a[p]; a[p] = t; }",
           "if a[i] == v { for j in 0..k { if a[keys[j]] < 0 { a[keys[j]] = v + 1; } } }",
           "if i < n / 2 { let t = a[i]; a[i] = a[n - 1 - i]; a[n - 1 - i] = t; }",
           "for j in i64(1)..4 { a[4 * i + j] = a[4 * i + j - 1]; }",
           "if a[k] == 0 { a[k] = 1; }",
           "if v > a[k] { a[k] = v; }",
           "a[k] += 1; kept[i] = i64(a[0]);",
           "kept[atomic_inc(&count[0])] = i;",
       }) {
    EXPECT_EQ(verdict_on(body), accepted) << body;
  }
}

TEST(Races, BarriersSeparateAccessesInGroups) {
  for (const char* body : {
           "tile[t] = k; barrier; a[i] = tile[15 - t];",
           "tile[t] = k; var s = 8; while s > 0 { barrier; if t < i64(s) { tile[t] = tile[t] + "
           "tile[t + i64(s)]; } s = s / 2; } if t == 0 { a[g] = tile[0]; }",
           "tile[t] = k; barrier; let left = t > 0 ? tile[t - 1] : 0; barrier; tile[t] = left;",
           "local s: i32[2, 16]; var from: i64 = 1; var to: i64 = 0; for j in 0..4 { from = 1 - "
           "from; to = 1 - to; s[to, t] = s[from, t] + s[from, 15 - t]; barrier; }",
           "var j = t; while j < i64(k) { a[g * 64 + j] = 2 * a[g * 64 + j]; j += 16; }",
           "if g == 0 && t == 0 { a[0] = a[0] + k; }",
       }) {
    EXPECT_EQ(verdict_in_groups(body), accepted) << body;
  }
  for (const char* body :
       {"a[k] = a[k] + 1;", "tile[k] = tile[k] + 1;", "tile[t] = tile[15 - t];",
        "var j = 0; if k > 5 { j = 1; } a[j] = a[j] + 1;",
        "var j = 0; while keys[j] < k { j += 1; } a[j] = a[j] + 1;",
        "if abs(k) > a[0] && k < 9 { a[0] = k; }",
        "var j = t; while j < m { a[j] = a[j] + k; j += 16; }", "a[i % m] = a[i % m] + k;",
        "for j in 0..4 { let o = i64(1) << j; if t >= o { tile[t] = tile[t - o]; } barrier; }"})
    EXPECT_THAT(verdict_in_groups(body), HasSubstr("atomic_store")) << body;
}

TEST(Races, AtomicLoadAndStoreSayThatOneIsMeant) {
  for (const char* body :
       {"atomic_store(&a[k], a[k] + 1);", "if k > atomic_load(&a[k]) { atomic_store(&a[k], k); }"})
    EXPECT_EQ(verdict_on(body), accepted) << body;
  EXPECT_THAT(
      to_text(parse_kernel(over_n("inout a: i32[n]", "atomic_store(&a[0], atomic_load(&a[i]));"))),
      AllOf(HasSubstr("atomic_load(&a[i])"), HasSubstr("atomic_store(&a[0]")));
}

TEST(Races, TheBuilderRefusesThemToo) {
  const auto build = [](bool is_meant) {
    Builder k{"shift"};
    const auto a = k.inout<i32>("a", {"n"});
    k.parallel(a.size() - 1, [&](const Index& i) {
      if (is_meant) {
        atomic_store(&a[i], atomic_load(&a[i + 1]));
      } else {
        a[i] = a[i + 1] + 0;
      }
    });
    std::ignore = k.finish();
  };
  EXPECT_THAT(message_of<KernelError>([&] { build(false); }), HasSubstr("a second array"));
  EXPECT_EQ(message_of<KernelError>([&] { build(true); }), accepted);
}

TEST(Races, AFileKeepsItsOtherKernels) {
  const std::vector<Kernel> kernels = parse_kernels(
      "kernel racy(inout a: i32[n]) { parallel i < n - 1 { a[i] = a[i + 1]; } }\n"
      "kernel sound(inout a: i32[n]) { parallel i < n { a[i] = 1; } }",
      "k.fop");
  ASSERT_EQ(kernels.size(), 2);
  EXPECT_THAT(message_of<KernelError>([&] { kernels[0]->require_accepted(); }),
              HasSubstr("write this store as atomic_store(&a[k], v)"));
  EXPECT_EQ(message_of<KernelError>([&] { kernels[1]->require_accepted(); }), accepted);
}

}  // namespace
}  // namespace fetchop::test
