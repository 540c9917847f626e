#pragma once

#include "fetchop/runtime/errors.hpp"

namespace fetchop::detail {

/// What a record says, in the terms of the user's `kernel` and the launch's `scalars`. A check that
/// has no line of its own gets that of `call`.
Fault describe_fault(const FaultRecord& record, const Plan& plan, const KernelData& kernel,
                     const std::vector<Constant>& scalars, Location call);

}  // namespace fetchop::detail
