#pragma once

#include <starpu.h>

#include "fetchop/expr/atomic_operations.hpp"

namespace fetchop::detail {

/// The codelet that sets a vector or matrix of `scalar`s to the identity of `merge`.
starpu_codelet* init_codelet(AtomicOp merge, Scalar scalar);
/// Throws if one of those has failed on this worker since the last call.
void check_init_codelets();

}  // namespace fetchop::detail
