#pragma once

#include "fetchop/compiler/analysis/effects.hpp"

namespace fetchop {

/// How a gradient goes back through the writes to one array.
enum class Writes : u8 {
  none,
  sums,      ///< each operand gets its cell's gradient
  extrema,   ///< the winners share it
  stores,    ///< to owned cells, each once: the value gets it
  ticketed,  ///< the same, to cells that tickets give out
  owned,     ///< anything on owned cells; a working copy of the gradient is taken back step by step
};

/// Throws a `KernelError` at an access that has no gradient.
Writes classify_writes(const KernelData& kernel, const PerSymbol<ArrayEffects>& effects,
                       SymbolId written);

}  // namespace fetchop
