#pragma once

#include "fetchop/expr/kernel.hpp"

namespace fetchop {

/// The components of a scalar, vector or matrix on the host.
using HostValue = std::vector<Constant>;

struct FunctionResult {
  enum class Outcome : u8 {
    returned,
    faulted,
    /// The function ran for too long, or called one that the host cannot compute.
    unknown,
  };

  Outcome outcome;
  HostValue value{};
};

/// Runs a `Monoid::function` on the host. Library functions may round otherwise than on a device.
FunctionResult run_function(const KernelData& function, const HostValue& a, const HostValue& b);

}  // namespace fetchop
