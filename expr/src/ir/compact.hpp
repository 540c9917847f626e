#pragma once

#include "fetchop/expr/kernel.hpp"

namespace fetchop {

/// Drops dead nodes and moves constants and parameters to the front. It also
/// orders the values between two effects by first use: C++ compilers evaluate arguments in
/// different orders, and the kernel must not depend on that.
KernelData compact(const KernelData& built);

}  // namespace fetchop
