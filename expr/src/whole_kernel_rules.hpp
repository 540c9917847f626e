#pragma once

#include "fetchop/expr/kernel.hpp"

namespace fetchop {

/// Refuses lost updates and barriers that some lane may miss, and marks the arithmetic of extents
/// and bounds as exact, which makes each launch check it.
void enforce_whole_kernel_rules(KernelData& kernel);

}  // namespace fetchop
