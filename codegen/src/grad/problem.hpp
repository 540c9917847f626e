#pragma once

#include "activity.hpp"
#include "records.hpp"
#include "writes.hpp"

namespace fetchop {

/// The arrays that go with one float parameter. Each has its shape, and kernels that do not use
/// one leave it out.
struct Companions {
  Writes writes = Writes::none;
  SymbolId seed = SymbolId::none;
  SymbolId gradient = SymbolId::none;
  /// The seed, as far as it has been taken back.
  SymbolId work = SymbolId::none;
  // For `Writes::extrema`.
  SymbolId before = SymbolId::none;
  SymbolId after = SymbolId::none;
  SymbolId winners = SymbolId::none;
  /// For each cell, the lowest number under which the layout shows it.
  SymbolId first_alias = SymbolId::none;
};

/// What the kernels of an adjoint are made from.
struct Problem {
  /// The forward kernel with all its records and companions, and without jumps.
  const KernelData& kernel;
  /// Of the kernel as written, whose symbols come first.
  const PerSymbol<ArrayEffects>& effects;
  const Records& records;
  const Activity& active;
  const PerSymbol<bool>& inputs;
  const PerSymbol<Companions>& companions;
};

}  // namespace fetchop
