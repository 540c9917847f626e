#pragma once

#include <string>
#include <vector>

#include "fetchop/expr/kernel.hpp"

namespace fetchop {

/// Steps that run in order over shared arrays.
struct Program {
  struct Step {
    std::string name;
    Kernel kernel;
  };

  /// Declares the parameters and the temporaries, and computes their sizes. It has no body.
  Kernel signature;
  std::vector<Step> steps{};
};

}  // namespace fetchop
