#pragma once

#include "fetchop/expr/kernel.hpp"

namespace fetchop {

/// The same kernel in a form that can be walked backwards. Jumps become flags and branches, and
/// private arrays become variables. A loop that can end early starts with its one `break_unless`.
Kernel without_jumps(const KernelData& kernel);

}  // namespace fetchop
