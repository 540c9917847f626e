#pragma once

#include "fetchop/expr/kernel.hpp"

namespace fetchop {

/// Refuses barriers that some lane may miss, and marks the arithmetic of extents
/// and bounds as exact, which makes each launch check it.
void enforce_whole_kernel_rules(KernelData& kernel);

std::optional<KernelError> refusal_of_race(const KernelData& kernel);

}  // namespace fetchop
