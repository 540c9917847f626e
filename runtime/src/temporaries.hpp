#pragma once

#include "fetchop/runtime/arguments.hpp"
#include "scratch_pool.hpp"

namespace fetchop::detail {

/// Gives each temporary of a program of source kernels an array for one launch. Those that are
/// never needed at the same time share a buffer. Returns the bytes that count against `budget`.
i64 take_temporaries(const Program& program, ScratchPool::Lease& lease, i64 budget,
                     BoundArguments& arguments);

/// In floats, since the shape may not have been checked yet.
double bytes_in(Type element, const Shape& shape);
/// Returns `bytes`, or throws a `CapabilityError` if temporaries of that size are over the budget.
i64 charge_scratch(const KernelData& signature, double bytes, i64 budget);

}  // namespace fetchop::detail
