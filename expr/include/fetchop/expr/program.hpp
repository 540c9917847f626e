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

    /// The number of work-groups of a lowered step, as a node of its kernel: a constant, or the
    /// `parameter` of a derived scalar. A step that has no groups is skipped.
    [[nodiscard]] const Node& group_count() const {
      const Node* bound = &(*kernel)[(*kernel)[kernel->axes.front()][0]];
      while (bound->op == Op::convert) bound = &(*kernel)[(*bound)[0]];
      return *bound;
    }
  };

  /// Declares the parameters and the temporaries, and computes their sizes. It has no body.
  Kernel signature;
  std::vector<Step> steps{};
};

}  // namespace fetchop
