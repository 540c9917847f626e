#pragma once

#include "fetchop/expr/kernel.hpp"

namespace fetchop {

/// `(out cells)`: sets each component of each element to `value`.
Kernel fill_kernel(Type element, std::size_t rank, Constant value);
/// `(inout into, in from)`: combines the elements of two arrays. It takes accumulators too.
Kernel merge_kernel(Type element, std::size_t rank, AtomicOp merge);

}  // namespace fetchop
