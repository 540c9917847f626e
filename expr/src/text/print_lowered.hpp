#pragma once

#include <string>

#include "fetchop/expr/kernel.hpp"

namespace fetchop::lowered {

/// The text that `parse_lowered` reads.
std::string print(const KernelData& kernel);

}  // namespace fetchop::lowered
