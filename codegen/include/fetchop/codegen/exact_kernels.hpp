#pragma once

#include "fetchop/expr/kernel.hpp"

namespace fetchop {

/// `(inout into, in from)`: adds one array of the accumulators `exact` to another.
Kernel exact_merge_kernel(Type exact, std::size_t rank);
/// `(in sums, out rounded)`: rounds each accumulator to the nearest `real`, ties to even.
Kernel exact_round_kernel(Type real, std::size_t rank);

}  // namespace fetchop
