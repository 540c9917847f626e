#pragma once

#include "fetchop/codegen/options.hpp"
#include "fetchop/codegen/target.hpp"
#include "fetchop/expr/kernel.hpp"

// Passes that give different spellings of one computation the same form, before it is analysed.
// They keep the ids of the symbols, and return the kernel itself if they have nothing to do.

namespace fetchop {

/// Writes out the short loops whose trips are known.
///
///   for j in 0..2 { v = v * v; }           v = v * v;
///                                          v = v * v;
Kernel unroll_short_loops(const Kernel& kernel, const MachineModel& model);

/// The lanes of a `groups` kernel that has no barrier and no local memory cannot tell that they are
/// in a group. If it has atomics, it becomes a `parallel` kernel, and so gets every strategy.
///
///   groups g < n, lanes l < 64 { ... }     parallel g < n, l < 64 { ... }
Kernel dissolve_groups(const Kernel& kernel, const CompileOptions& options);

}  // namespace fetchop
