#pragma once

#include "fetchop/codegen/plan.hpp"
#include "program/editor.hpp"

// The passes that arrange a program's steps and arrays.

namespace fetchop {

/// Makes a checked kernel the main step of a plan, and adds the arguments that the runtime
/// supplies: the strides and offsets of each layout, and the fault record.
Plan start_plan(const KernelData& checked, const Lowering& lowering);

/// Adds the step that brings each shadow into its array, or carries the limbs of exact accumulators
/// that the user keeps.
///
///   main:   sums_wide[k] += f64(x);        main:   sums_wide[k] += f64(x);
///                                          settle: sums[c] = f32(f64(sums[c]) + sums_wide[c]);
Pass settle_shadows;

/// Where an `out` array has one element for each item, and the item touches no other, the item sets
/// it. That saves a pass over memory.
///
///   if x[i] > 0 { y[i] = 1; }              y[i] = 0;
///                                          if x[i] > 0 { y[i] = 1; }
Pass fill_own_elements;

/// Sets the `out` arrays that no other pass has seen to, in a step before the main one. An array
/// that only a merge touches is set by the main step itself, which saves a step.
Pass fill_outputs;

/// Joins neighbouring steps of one phase, and all steps of a serial schedule.
///
///   merge: groups 4 { A }                  merge: groups 8 {
///   merge: groups 8 { B }                    if group < 4 { A }
///                                            B
///                                          }
Pass fuse_steps;

/// Declares temporary shadows as scratch. To the steps they stay arrays with a shape.
Pass allocate_shadows;

}  // namespace fetchop
