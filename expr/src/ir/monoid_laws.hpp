#pragma once

#include "fetchop/expr/kernel.hpp"

namespace fetchop {

/// Throws a `KernelError` with a counter-example if a `Monoid::function` plainly does not commute
/// or associate, or if the initial value of its result is plainly not its identity.
void require_monoid_laws(const KernelData& function);

}  // namespace fetchop
