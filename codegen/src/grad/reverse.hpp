#pragma once

#include "problem.hpp"

namespace fetchop {

/// The kernel that takes each item's gradients from its writes back to its reads.
Kernel reverse_kernel(const Problem& problem, std::string_view name);
/// The kernel that counts, for each cell of a `min` or `max`, the operands that equal its result.
Kernel winners_kernel(const Problem& problem, std::string_view name);

}  // namespace fetchop
