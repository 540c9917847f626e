#pragma once

#include "fetchop/expr/kernel.hpp"

namespace fetchop {

/// What provably is the same for all lanes of a group.
class Uniformity {
 public:
  explicit Uniformity(const KernelData& kernel);

  /// Whether the lanes that compute the value, or hold the variable, agree on it.
  [[nodiscard]] bool is_uniform(Id value) const { return !varying_[value]; }
  /// Whether all lanes reach the node together, or none does.
  [[nodiscard]] bool is_converged(Id node) const { return !diverged_[node]; }

 private:
  bool sweep();

  const KernelData& kernel_;
  PerNode<bool> varying_;
  PerNode<bool> diverged_;
  /// For a marker: lanes may differ on whether, or how long, they are in its scope.
  PerNode<bool> splits_;
  /// From here on, some lanes may have returned.
  Id first_after_return_ = Id::none;
};

}  // namespace fetchop
