#pragma once

#include "fetchop/expr/kernel.hpp"

namespace fetchop {

/// Which nodes of a `groups` kernel have a barrier between them on every path.
class Barriers {
 public:
  explicit Barriers(const KernelData& kernel);

  /// Whether no lane can run one of the two while another lane of its group runs the other.
  [[nodiscard]] bool part(Id one, Id other) const;
  /// The same for lanes that are in the same trip of each loop around both.
  [[nodiscard]] bool part_within_trip(Id one, Id other) const;
  [[nodiscard]] bool any_inside(Id marker) const;

 private:
  [[nodiscard]] bool any_between(Id after, Id before, Id leaving, Id reaching) const;

  const KernelData& kernel_;
  std::vector<Id> barriers_;
  std::vector<Id> jumps_;
};

}  // namespace fetchop
