#pragma once

#include "analysis/analysis.hpp"

namespace fetchop {

/// Puts a `check` before everything that can fault, unless it is proven safe, and marks the
/// arithmetic that is proven not to wrap. It runs first, while indices still have their meaning.
Kernel insert_checks(const Analysis& analysis, const Schedule& schedule);

/// Turns indices into one offset in a flat array. Strategies come before it, so
/// every atomic and strategy works on each layout.
Kernel lower_addresses(const KernelData& kernel, std::span<const LayoutField> fields,
                       const Analysis& analysis, const Schedule& schedule);

/// Leaves only the atomics that the target has; the others become compare-and-swap loops.
Kernel lower_atomics(const Kernel& kernel, const Target& target);

/// For a driver that `cuts_loops_short`: ends each work-item with a check that its loops still run.
Kernel detect_cut_loops(const Kernel& kernel, const Plan& plan);

/// Adds the checks' sites to the plan, and gives each check the numbers of its item and its site.
Kernel describe_checks(const Kernel& kernel, Plan& plan);

/// In a step with very many checks, makes each a call, and lets a few dozen share one way out.
Kernel batch_checks(const Kernel& kernel, const MachineModel& model);

/// Turns each `check` into a report and a way out that strands no lane at a barrier.
Kernel lower_faults(const Kernel& kernel, const Target& target, const Plan& plan);

/// Ends code that a group may skip, and that holds a barrier, with another barrier. Without it,
/// PoCL sends all lanes the way of the first at branches after the last barrier.
Kernel close_barrier_regions(const Kernel& kernel);

/// Leaves only the arithmetic that means the same in OpenCL C: no signed overflow, no promotion
/// of short integers, no arithmetic in 16-bit floats, no undefined conversion.
Kernel lower_arithmetic(const KernelData& kernel);

/// For a driver that `multiplies_out_sums`: turns each float sum that may be a loop's constant step
/// into an `fma`, which gives the same bits and is left alone.
Kernel hide_float_steps(const KernelData& kernel);

}  // namespace fetchop
