// For each pass, a file in passes/ shows a small program before and after it.

#include <map>
#include <ranges>
#include <set>

#include "fetchop/compiler/generator.hpp"
#include "fetchop/compiler/lowered_text.hpp"
#include "fetchop/compiler/verify.hpp"
#include "golden.hpp"

namespace fetchop::test {
namespace {

struct Example {
  std::string pass;
  std::string kernel;
  Target target;
  std::string schedule{};
  /// The extent `m`.
  i64 cells = 256;
};

void PrintTo(const Example& example, std::ostream* out) { *out << example.pass; }

Target with(Target target, std::string_view knobs) {
  target.model.set(knobs);
  return target;
}

Target with(Target target, bool Target::* quirk) {
  target.*quirk = true;
  return target;
}

std::vector<Example> examples() {
  const Target cpu = Target::cpu();
  const Target gpu = with(Target::gpu(), "batch_items = 1");
  const std::string count = over_n("in k: u8[n], inout a: u32[256]", "a[k[i]] += 1;");
  const std::string checked = over_n("in k: i32[n], inout a: u32[m]", "a[k[i]] += 1;");
  const std::string floats =
      over_n("in k: i32[n], in x: f32[n], inout a: f32[m]", "a[k[i]] += x[i];");
  const std::string total = over_n("in x: i32[n], inout a: i32[1]", "a[0] += x[i];");
  const std::string own = over_n("in x: i32[n], out a: i32[n]", "if x[i] > 0 { a[i] += x[i]; }");
  const std::string ticket =
      over_n("inout a: u32[1], inout t: u32[n]", "t[i] = atomic_inc(&a[0]);");
  const std::string keep = over_n("in x: i32[n], inout a: u32[1], inout t: u32[n]",
                                  "if x[i] > 0 { t[i] = atomic_inc(&a[0]); }");
  const std::string sort = over_n("in k: u8[n], inout a: u32[256], inout sorted: u8[n]",
                                  "sorted[atomic_inc(&a[k[i]])] = k[i];");
  const std::string two_outputs =
      over_n("in k: u8[n], out a: u32[256], out b: u32[m]", "a[k[i]] += 1;");
  const std::string groups = R"(kernel k(in x: i32[n], inout a: i32[n]) { groups g < n lanes l < 4 {
local shared: i32[4];
if x[g] > 0 { shared[l] = x[g]; barrier; a[g] += shared[3 - l]; }
} })";
  const std::string repeated_step =
      over_n("s: f32, inout a: f32[n]", "var v = a[i]; for j in 0..n { v += s; } a[i] = v;");
  constexpr i64 many = 1 << 20;
  return {
      {"unroll_short_loops",
       over_n("inout a: f32[n]", "var v = a[i]; for j in 0..2 { v *= v; } a[i] = v;"), cpu},
      {"dissolve_groups",
       "kernel k(inout a: i32[64]) { groups g < 1000 lanes l < 64 { a[l] += 1; } }", cpu},
      {"sum_loops_in_variables",
       over_n("in x: f32[m], inout a: f32[n]", "for j in 0..m { a[i] += x[j]; }"), cpu},
      {"to_shadows", floats, cpu, "a=direct"},
      {"insert_checks", checked, gpu},
      {"mark_exclusive", own, cpu},
      {"fill_own_elements", own, cpu},
      {"map_items", count, cpu},
      {"map_groups", groups, gpu, "a=local", 16},
      {"prefetch_stores", sort, cpu},
      {"prefix_sum", ticket, cpu, "a=ordered"},
      {"reserve_by_cell", sort, gpu, "a=tickets"},
      {"defer_branches", keep, cpu},
      {"reserve_by_strip", ticket, cpu},
      {"block_items", count, cpu},
      {"keep_in_registers", total, cpu, "no-blocks"},
      {"to_partials", over_n("in k: u8[n], inout a: i16[n, 256]", "a[k[0], k[i]] -= 2;"), gpu,
       "a=local"},
      {"coalesce_runs", count, cpu, "no-blocks"},
      {"combine_in_subgroups", count, with(Target::nvidia(), "batch_items = 1"), "a=combined"},
      {"partition", count, cpu, "a=partitioned, no-blocks"},
      {"split_scatters", checked, with(cpu, "min_operations_per_buffered_update = 0"), "no-runs"},
      {"unroll_blocks", count, cpu, "no-runs"},
      {"select_windows", checked, gpu, "a=local", 10'000},
      {"spill_hot_cells", floats, gpu, "a=direct", many},
      {"privatize", count, cpu, "no-blocks, no-runs"},
      {"privatize_in_tiles", count, gpu},
      {"write_through", count, with(Target::nvidia(), "batch_items = 1"), "a=combined"},
      {"filter", over_n("in k: u8[n], inout a: i32[256]", "atomic_max(&a[k[i]], i32(i));"), gpu,
       "a=filtered"},
      {"settle_shadows", floats, cpu, "a=direct"},
      {"fill_outputs", two_outputs, gpu, "a=direct"},
      {"make_plain", own, cpu},
      {"fuse_steps", two_outputs, gpu, "a=direct"},
      {"allocate_shadows", floats, cpu, "a=direct"},
      {"lower_addresses", over_n("inout a: i32[n, m]", "a[i, 0] = 1;"), gpu},
      {"lower_atomics", over_n("inout a: i32[n]", "atomic_mul(&a[0], 3);"), gpu, "a=direct"},
      {"detect_cut_loops", repeated_step, with(gpu, &Target::cuts_loops_short)},
      {"describe_checks", checked, gpu, "a=direct"},
      {"batch_checks", checked, with(cpu, "min_checks_to_batch = 1"), "a=direct"},
      {"lower_faults", checked, gpu, "a=direct"},
      {"close_barrier_regions", groups, gpu, "a=direct"},
      {"lower_arithmetic", over_n("inout a: i16[n]", "a[i] = a[i] * a[i];"), gpu},
      {"hide_float_steps", repeated_step, with(gpu, &Target::multiplies_out_sums)},
  };
}

/// The program after each pass, and the kernel as written under an empty name.
std::vector<std::pair<std::string, Program>> snapshots_of(const Example& example) {
  const Kernel kernel = parse_kernel(example.kernel, "k.fop");
  Assumptions assumptions;
  if (kernel->find("m")) assumptions.sizes.emplace("m", example.cells);
  if (example.pass == "map_groups" || example.pass == "to_partials")
    assumptions.sizes.emplace("n", i64{16});
  const Generator generator{kernel, example.target, {.schedule = example.schedule}};
  std::vector<std::pair<std::string, Program>> snapshots{{"", Program{kernel}}};
  std::ignore = generator.plan(generator.choose(assumed_arguments(*kernel, assumptions)),
                               [&](std::string_view pass, const Program& program) {
                                 snapshots.emplace_back(pass, program);
                               });
  return snapshots;
}

/// A program in parts: each line of the signature, and each step without the lines that repeat
/// those.
std::vector<std::string> parts_of(const Program& program) {
  const std::string signature = to_text(program.signature);
  if (program.steps.empty()) return {signature};
  const auto lines_of = [](const std::string& text) {
    return text | std::views::split('\n') | std::ranges::to<std::vector<std::string>>();
  };
  std::vector<std::string> parts;
  for (const std::string& line : lines_of(signature)) {
    if (line.ends_with(';')) parts.push_back(line + "\n");
  }
  for (const Program::Step& step : program.steps) {
    std::string& text = parts.emplace_back("step " + step.name + "\n");
    bool is_in_launch = false;
    for (const std::string& line : lines_of(to_text(step.kernel))) {
      is_in_launch = is_in_launch || line.starts_with("  parallel") || line.starts_with("  groups");
      if (line.starts_with("  ") && (is_in_launch || line.starts_with("  let")))
        text += line + "\n";
    }
  }
  return parts;
}

/// The parts that `program` has and `other` lacks.
std::string difference(const Program& program, const Program& other) {
  const std::vector<std::string> others = parts_of(other);
  std::string text;
  for (const std::string& part : parts_of(program))
    text += std::ranges::contains(others, part) ? "" : part;
  return text;
}

using Pass = testing::TestWithParam<Example>;

TEST_P(Pass, TurnsItsTextBeforeIntoItsTextAfter) {
  const Example& example = GetParam();
  const auto snapshots = snapshots_of(example);
  const auto snapshot =
      std::ranges::find(snapshots, example.pass, [](const auto& entry) { return entry.first; });
  ASSERT_NE(snapshot, snapshots.end());
  const Program& before = std::prev(snapshot)->second;
  const Program& after = snapshot->second;
  EXPECT_NE(difference(after, before), "");
  expect_golden("passes/" + example.pass + ".txt", "// Before\n" + difference(before, after) +
                                                       "\n// After\n" + difference(after, before));

  verify(*after.signature);
  for (const Program::Step& step : after.steps) verify(*step.kernel);
  if (!after.signature->lowered) return;
  EXPECT_EQ(to_text(parse_lowered_program(to_text(after))), to_text(after));
}

INSTANTIATE_TEST_SUITE_P(Each, Pass, testing::ValuesIn(examples()),
                         testing::PrintToStringParamName());

TEST(Passes, AllHaveAnExample) {
  std::set<std::string> seen;
  std::set<std::string> shown{""};
  for (const Example& example : examples()) {
    shown.insert(example.pass);
    seen.insert_range(snapshots_of(example) | std::views::keys);
  }
  EXPECT_EQ(seen, shown);
}

}  // namespace
}  // namespace fetchop::test
