#pragma once

#include "analysis/analysis.hpp"

namespace fetchop {

/// Throws a `CapabilityError` if the target lacks something that the kernel needs.
void require_capabilities(const Analysis& analysis, const Schedule& schedule);

}  // namespace fetchop
