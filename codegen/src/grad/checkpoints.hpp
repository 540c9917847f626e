#pragma once

#include "emit/ir_value.hpp"

namespace fetchop {

/// Gives the variables that a loop carries the values that they had in each trip, last trip first.
///
/// A stack in private memory holds them for some trips, and the others are run again from the
/// nearest. Where a stretch does not fit, its middle is kept, so T trips cost about T log T.
class Checkpoints {
 public:
  /// The variables hold their values from before the loop.
  Checkpoints(std::vector<Reference> variables, IrValue trips);

  /// `trip` is one less than in the call before. `advance` emits one trip of the loop.
  void restore(IrValue trip, const std::function<void(IrValue trip)>& advance) const;

 private:
  void save(IrValue trip) const;

  std::vector<Reference> variables_;
  i64 capacity_;
  Reference top_;
  SymbolId trips_;
  std::vector<SymbolId> stacks_;
};

}  // namespace fetchop
