#pragma once

#include "fetchop/expr/kernel.hpp"

namespace fetchop {

/// What lies on a path from the chosen inputs to the chosen outputs, in a kernel without jumps.
/// Nothing else gets a gradient, and so nothing else can be refused for lacking one.
class Activity {
 public:
  /// Throws a `KernelError` if such a path goes through a float's bits.
  Activity(const KernelData& kernel, PerSymbol<bool> inputs, PerSymbol<bool> outputs);

  /// For a value or a variable.
  [[nodiscard]] bool operator[](Id id) const { return varied_[id] && useful_[id]; }
  [[nodiscard]] bool operator[](SymbolId array) const {
    return varied_symbols_[array] && useful_symbols_[array];
  }

 private:
  /// Calls `flow(from, to)` for each way in which the node hands a gradient on. Each is an `Id` or
  /// a `SymbolId`.
  template <class Flow>
  void flows(Id id, Flow flow) const;

  const KernelData& kernel_;
  PerNode<bool> varied_;
  PerNode<bool> useful_;
  PerSymbol<bool> varied_symbols_;
  PerSymbol<bool> useful_symbols_;
};

}  // namespace fetchop
