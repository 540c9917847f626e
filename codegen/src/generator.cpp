#include "fetchop/codegen/generator.hpp"

#include "capabilities.hpp"
#include "forms.hpp"
#include "opencl/program_text.hpp"
#include "order.hpp"
#include "passes/passes.hpp"
#include "schedule/schedule.hpp"

namespace fetchop {

Generator::Generator(const Kernel& kernel, const Target& target, const CompileOptions& options)
    : forms_{std::make_shared<const Forms>(kernel, target, options)} {}

const KernelData& Generator::kernel() const { return forms_->written.kernel; }

const ArrayEffects& Generator::effects(SymbolId array) const {
  return forms_->written.effects[array];
}

i64 Generator::scratch_budget() const { return forms_->written.scratch_budget(); }

bool Generator::items_own_both(SymbolId a, SymbolId b) const {
  std::vector<Id> accesses = effects(a).accesses;
  accesses.insert(accesses.end(), effects(b).accesses.begin(), effects(b).accesses.end());
  return items_own_cells(forms_->written.ranges, accesses);
}

Variant Generator::choose(const LaunchArguments& situation) const {
  Variant variant;
  forms_->visit(situation,
                [&variant](Forms::Launch launch) { variant = std::move(launch.variant); });
  return variant;
}

void Generator::require_capabilities(const Variant& variant) const {
  fetchop::require_capabilities(forms_->of(variant), variant);
}

/// The way from a kernel to OpenCL C, top to bottom.
Plan Generator::plan(const Variant& variant) const {
  const Analysis& analysis = forms_->of(variant);
  fetchop::require_capabilities(analysis, variant);
  for (const Symbol& symbol : analysis.kernel.symbols) {
    if (symbol.monoid) throw Error{"no code can be generated for atomic_reduce"};
  }
  const Kernel checked = unroll_loops(insert_checks(analysis, variant), analysis);
  Plan plan = schedule(*checked, analysis, variant);
  for (Program::Step& stage : plan.program.steps) {
    stage.kernel = lower_addresses(*stage.kernel, plan.layout_fields, analysis, variant);
    stage.kernel = lower_atomics(stage.kernel, analysis.target);
    if (analysis.target.cuts_loops_short) stage.kernel = detect_cut_loops(stage.kernel, plan);
    stage.kernel = describe_checks(stage.kernel, plan);
    if (analysis.target.is_cpu() && !analysis.has_barrier)
      stage.kernel = batch_checks(stage.kernel);
    stage.kernel = lower_faults(stage.kernel, analysis.target, plan);
    stage.kernel = close_barrier_regions(stage.kernel);
    stage.kernel = lower_arithmetic(*stage.kernel);
    if (analysis.target.multiplies_out_sums) stage.kernel = hide_float_steps(*stage.kernel);
  }
  write_program(plan, analysis, variant);
  return plan;
}

std::string Generator::explain(const LaunchArguments& situation) const {
  std::string text;
  forms_->visit(situation, [&text](const Forms::Launch& launch) {
    text = explain_choice(launch.analysis, launch.situation, launch.workload);
  });
  return text + "\n" + explain_order(forms_->written, situation.layouts);
}

}  // namespace fetchop
