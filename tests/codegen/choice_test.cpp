#include "fetchop/codegen/generate.hpp"
#include "support/expect.hpp"

namespace fetchop::test {
namespace {

Kernel scatter(std::string_view body = "sums[keys[i]] += 1;") {
  return parse_kernel(over_n("in keys: i32[n], out sums: f32[bins], inout other: f32[n]", body),
                      "k.fop");
}

Assumptions sized(i64 items, i64 bins) { return {.sizes = {{"n", items}, {"bins", bins}}}; }

TEST(Choice, FollowsTheTargetAndTheSizes) {
  EXPECT_THAT(explain(scatter(), Target::cpu(), {}, sized(1 << 24, 256)),
              HasSubstr("k.fop:2: atomic_add: private copies\n"));
  EXPECT_THAT(explain(scatter(), Target::gpu(), {}, sized(1 << 24, 256)),
              HasSubstr("k.fop:2: atomic_add: private copies in local memory\n"));
  EXPECT_THAT(explain(scatter(), Target::cpu(), {}, sized(1000, 256)),
              HasSubstr("atomic_add: serial"));
  EXPECT_THAT(explain(scatter(), Target::cpu(), {}, sized(1000, 1 << 24)),
              HasSubstr("atomic_add: direct, as a compare-and-swap loop"));
  EXPECT_THAT(explain(scatter(), Target::gpu(), {}, sized(1 << 24, 1 << 24)),
              HasSubstr("not local: the array is too large for local memory"));
  for (const Target& target : {Target::cpu(), Target::gpu()}) {
    EXPECT_THAT(explain(scatter("sums[0] += 1;"), target),
                HasSubstr("atomic_add: register accumulators"));
    EXPECT_THAT(explain(scatter("other[i] += 1;"), target), HasSubstr("atomic_add: owned cells"));
  }
}

TEST(Choice, CoversWhatCopiesDoNot) {
  const auto counting = [](std::string_view body) {
    return parse_kernel(over_n("in keys: i32[n], inout cells: u32[bins], out other: u32[n]", body),
                        "k.fop");
  };
  for (const Target& target : {Target::cpu(), Target::gpu()}) {
    EXPECT_THAT(explain(counting("if keys[i] > 0 { other[atomic_inc(&cells[0])] = 1; }"), target),
                HasSubstr("atomic_inc: reserved tickets"));
    EXPECT_THAT(
        explain(counting("for j in 0..keys[i] { other[atomic_inc(&cells[j])] = 1; }"), target),
        HasSubstr("atomic_inc: reserved tickets"));
    EXPECT_THAT(explain(counting("if other[0] > 0 { other[atomic_inc(&cells[0])] = 1; }"), target),
                HasSubstr("not tickets: what leads to the atomic depends on written memory"));
    EXPECT_THAT(explain(counting("other[i] = atomic_max(&cells[keys[i]], u32(i));"), target),
                HasSubstr("atomic_max: filtered"));
  }
  EXPECT_THAT(explain(scatter(), Target::cpu(), {}, sized(1 << 24, 1 << 24)),
              HasSubstr("atomic_add: partitioned"));
  EXPECT_THAT(
      explain(scatter(), Target::nvidia(), {}, sized(1 << 24, 1 << 24)),
      AllOf(HasSubstr("atomic_add: combined in subgroups"), HasSubstr("f32 add: inline PTX")));
  EXPECT_THAT(explain(scatter(), Target::gpu().as(Architecture::nvidia)),
              HasSubstr("subgroups: the portable path"));
}

TEST(Choice, ASmallArrayLeavesLocalMemoryToALargeOne) {
  const Kernel kernel =
      parse_kernel(over_n("in keys: i32[n], out small: u32[10], out large: u32[6000]",
                          "small[keys[i]] += 1; large[keys[i]] += 1;"));
  EXPECT_THAT(
      generate(kernel, Target::gpu()).source(),
      AllOf(HasSubstr("small_tile[256]"), HasSubstr("large_tile[6912]"), Not(HasSubstr("passes"))));
}

TEST(Choice, SaysWhatStoodInTheWay) {
  EXPECT_THAT(explain(scatter("\nother[i] = atomic_add(&sums[keys[i]], 1);"), Target::cpu()),
              HasSubstr("not private: an old value is used (line 3)"));
  EXPECT_THAT(explain(scatter("sums[keys[i]] += 1;\natomic_max(&sums[0], 1);"), Target::cpu()),
              HasSubstr("not private: two kinds of update do not commute (line 3)"));
  EXPECT_THAT(explain(scatter("sums[keys[i]] += 1;\nother[i] = sums[0];"), Target::gpu()),
              HasSubstr("not local: the kernel also reads the array (line 3)"));
  EXPECT_THAT(explain(scatter(), Target::cpu(), {.scratch_bytes = 10'000}),
              HasSubstr("not private: the copies would exceed the scratch budget"));
  EXPECT_THAT(
      message_of<CapabilityError>(
          [] { explain(scatter(), Target::cpu(), {.scratch_bytes = 1000}); }),
      HasSubstr("an accurate sum into 'sums' needs 9216 bytes of scratch, but the budget is 1000"));
}

TEST(Choice, EveryLayoutGetsCopiesWhereADenseArrayDoes) {
  constexpr std::array lists{Scalar::i32, Scalar::none, Scalar::none, Scalar::none};
  for (const Layout& layout :
       {Layout{Storage::shifted}, Layout{Storage::strided}, Layout{Storage::strided, lists},
        Layout{Storage::bucketed}, Layout{Storage::bucketed, lists}}) {
    for (const Target& target : {Target::cpu(), Target::gpu()}) {
      EXPECT_THAT(explain(scatter(), target, {}, {.layouts = {{"sums", layout}, {"keys", layout}}}),
                  HasSubstr("atomic_add: private copies"));
    }
  }
}

TEST(Choice, ManySizesShareOneSource) {
  const Kernel count =
      parse_kernel(over_n("in keys: i32[n], out counts: u32[bins]", "counts[keys[i]] += 1;"));
  for (const Target& target : {Target::cpu(), Target::gpu()}) {
    EXPECT_EQ(generate(count, target, {}, sized(1 << 20, 10)).source(),
              generate(count, target, {}, sized(12'345'678, 4096)).source());
  }
}

// Pitfalls: a capability is assumed; too many arguments.
TEST(Limits, AreRefusedByName) {
  const auto lack = [](const std::string& text, const Target& target) {
    return message_of<CapabilityError>([&] { generate(parse_kernel(text, "k.fop"), target); });
  };
  EXPECT_THAT(
      lack(over_n("inout a: u64[n]", "a[0] += 1;"), {.has_int64_base_atomics = false}),
      HasSubstr(
          "k.fop:2:1: error: an atomic on u64 needs the extension cl_khr_int64_base_atomics"));
  EXPECT_THAT(lack(over_n("inout a: f32[n]", "a[i] = f32(f64(i) / 3);"), {.has_f64 = false}),
              HasSubstr("f64 needs the extension cl_khr_fp64"));
  EXPECT_THAT(lack("kernel k() { groups g < 1 lanes t < 512 { } }", {}),
              HasSubstr("needs 512 lanes in a group, but the limit on this device is 256"));
  EXPECT_THAT(
      lack("kernel k() { groups g < 1 lanes t < 1 { local a: f32[9000]; } }", {}),
      HasSubstr("needs 36000 bytes of local memory, but the limit on this device is 32768"));
  EXPECT_THAT(lack(over_n("in a: f32[n]", "var big: f32[100000];"), {}),
              HasSubstr("bytes of private arrays for each item"));
  std::string parameters = "out sum: f32[n]";
  std::string body;
  for (int array = 0; array < 300; ++array) {
    parameters += ", in a" + std::to_string(array) + ": f32[n]";
    body += "sum[i] += a" + std::to_string(array) + "[i];";
  }
  EXPECT_THAT(lack(over_n(parameters, body), {}),
              HasSubstr("bytes of arguments, but the limit on this device is 1024"));
}

TEST(Choice, GivesCoresColumnsOfLongRows) {
  const auto why = [](std::string_view body, i64 width) {
    const Kernel kernel = parse_kernel(
        "kernel k(in keys: i32[n], in x: f32[n, d], inout rows: f32[m, d]) { parallel i < n, j < d "
        "{ " +
        std::string{body} + " } }");
    Target target = Target::cpu();
    target.compute_units = 2;
    return explain(kernel, target, {}, {.sizes = {{"n", 200'000}, {"m", 1'000'000}, {"d", width}}});
  };
  EXPECT_THAT(why("rows[keys[i], j] += x[i, j];", 256), HasSubstr("atomic_add: columns by core"));
  EXPECT_THAT(why("rows[keys[i], d - 1 - j] += x[i, j];", 256),
              HasSubstr("not columns: the last index is not always the last axis"));
}

TEST(Choice, UsesOneCoreWhereAtomicsWouldCostMoreThanOthersSave) {
  EXPECT_THAT(explain(scatter("other[i] = atomic_add(&sums[0], 1);"), Target::cpu()),
              AllOf(HasSubstr("atomic_add: serial"), HasSubstr("what other cores would save")));
  // The atomic may be rare, or the rest of the body slow.
  for (const char* body :
       {"if keys[i] == 0 { other[i] = atomic_add(&sums[0], 1); }",
        "var x = f32(i); for j in 0..99 { x = sin(x); } other[i] = atomic_add(&sums[0], x);"})
    EXPECT_THAT(explain(scatter(body), Target::cpu()), HasSubstr("atomic_add: direct"));
}

TEST(Choice, KeepsTwoCoresOnOrderedTickets) {
  Target target = Target::cpu();
  target.compute_units = 2;
  const Kernel kernel = parse_kernel(over_n("in x: f32[n], out count: u32[1], inout kept: f32[n]",
                                            "if x[i] > 0 { kept[atomic_inc(&count[0])] = x[i]; }"));
  EXPECT_THAT(explain(kernel, target, {.ordered_tickets = true}),
              HasSubstr("why: old values must go by index"));
}

TEST(Choice, TakesEachComponentOfASizeAndOwnsUpToGuesses) {
  const Kernel kernel = parse_kernel(
      "kernel k(s: vec2<i32>, out a: i32[s.y]) { parallel i < s.x { a[i32(i) % s.y] += 1; } }");
  EXPECT_THAT(explain(kernel, Target::gpu(), {}, {.sizes = {{"s", vec2<i32>{900, 7}}}}),
              AllOf(HasSubstr("900 items"), HasSubstr("a: 7 cells")));
  EXPECT_THAT(message_of<ArgumentError>([] {
                generate(parse_kernel(
                             "kernel k(out a: i32[n]) { parallel i < n - 99999999 { a[i] = 1; } }"),
                         Target::gpu());
              }),
              HasSubstr("assuming n=16777216; give the real sizes"));
}

}  // namespace
}  // namespace fetchop::test
