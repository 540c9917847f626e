#pragma once

#include "val.hpp"

namespace fetchop {

/// Gives the variables that a loop carries the values that they had in each trip, last trip first.
///
/// A stack in private memory holds them for some trips, and the others are run again from the
/// nearest. Where a stretch does not fit, its middle is kept, so T trips cost about T log T.
class Checkpoints {
 public:
  /// The variables hold their values from before the loop.
  Checkpoints(std::vector<Cell> variables, Val trips);

  /// `trip` is one less than in the call before. `advance` emits one trip of the loop.
  void restore(Val trip, const std::function<void(Val trip)>& advance) const;

 private:
  void save(Val trip) const;

  std::vector<Cell> variables_;
  i64 capacity_;
  Cell top_;
  SymbolId trips_;
  std::vector<SymbolId> stacks_;
};

}  // namespace fetchop
