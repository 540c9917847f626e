// The way from a kernel to OpenCL C, top to bottom.

#include "lower.hpp"

#include "atomics/passes.hpp"
#include "legalize/legalize.hpp"
#include "loops/passes.hpp"
#include "opencl/program_text.hpp"
#include "program/passes.hpp"

namespace fetchop {
namespace {

#define PASS(name) \
  std::pair<std::string_view, Pass*> { #name, name }

/// Each does nothing unless the schedule has work for it.
constexpr std::array optimising_passes{
    // While the kernel is still the user's launch.
    PASS(mark_exclusive),
    PASS(fill_own_elements),

    // Each work-item gets a loop over its items.
    PASS(map_items),
    PASS(map_groups),
    PASS(prefetch_stores),

    // Tickets are counted by running a part of that loop twice, so they go while it is simple.
    PASS(prefix_sum),
    PASS(reserve_by_cell),
    PASS(defer_branches),
    PASS(reserve_by_strip),

    // Reductions become updates of partials, and fewer of them.
    PASS(block_items),
    PASS(keep_in_registers),
    PASS(to_partials),
    PASS(coalesce_runs),
    PASS(combine_in_subgroups),
    PASS(partition),
    PASS(split_scatters),
    PASS(unroll_blocks),
    PASS(select_windows),
    PASS(spill_hot_cells),

    // The partials get their place in memory.
    PASS(privatize),
    PASS(privatize_in_tiles),
    PASS(write_through),
    PASS(filter),

    // The steps around the main one.
    PASS(settle_shadows),
    PASS(fill_outputs),
    PASS(make_plain),
    PASS(fuse_steps),
    PASS(allocate_shadows),
};

#undef PASS

/// Leaves each step with only what OpenCL C has, and what the target's driver gets right.
void legalize(Plan& plan, const Lowering& lowering, const PassObserver& observer) {
  const Analysis& analysis = lowering.analysis;
  const Target& target = analysis.target;
  const auto run = [&](std::string_view name, const std::function<Kernel(const Kernel&)>& pass) {
    for (Program::Step& step : plan.program.steps) step.kernel = pass(step.kernel);
    if (observer) observer(name, plan.program);
  };
  run("lower_addresses", [&](const Kernel& step) {
    return lower_addresses(*step, plan.layout_fields, analysis, lowering.schedule);
  });
  run("lower_atomics", [&](const Kernel& step) { return lower_atomics(step, target); });
  if (target.cuts_loops_short)
    run("detect_cut_loops", [&](const Kernel& step) { return detect_cut_loops(step, plan); });
  run("describe_checks", [&](const Kernel& step) { return describe_checks(step, plan); });
  // After a failed check, a batch reads cells that it ignores, which a simulator reports as races.
  if (target.is_cpu() && !target.is_simulator && !analysis.lanes_cooperate)
    run("batch_checks", [&](const Kernel& step) { return batch_checks(step, target.model); });
  run("lower_faults", [&](const Kernel& step) { return lower_faults(step, target, plan); });
  run("close_barrier_regions", close_barrier_regions);
  run("lower_arithmetic", [](const Kernel& step) { return lower_arithmetic(*step); });
  if (target.multiplies_out_sums)
    run("hide_float_steps", [](const Kernel& step) { return hide_float_steps(*step); });
}

}  // namespace

Plan lower(const Lowering& lowering, const PassObserver& observer) {
  Plan plan = start_plan(*insert_checks(lowering.analysis, lowering.schedule), lowering);
  if (observer) observer("insert_checks", plan.program);
  for (const auto& [name, pass] : optimising_passes) {
    plan.program = pass(plan.program, lowering);
    if (observer) observer(name, plan.program);
  }
  legalize(plan, lowering, observer);
  write_program(plan, lowering.analysis, lowering.schedule);
  return plan;
}

}  // namespace fetchop
