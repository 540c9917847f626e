#pragma once

#include "fetchop/expr/table.hpp"

namespace fetchop {

/// A float array whose updates go to integer limbs.
struct ExactSum {
  SymbolId array;
  /// A temporary that a last stage rounds into the array, or the array itself if the launch passed
  /// accumulators for it.
  SymbolId limbs;
  /// Each cell has one more limb, which counts the operands other than -0. Without any, the cell
  /// keeps its bits.
  bool counts_operands = false;
  /// Where two indices may be one cell, the limbs follow the buffer and not the indices. These
  /// extents give the part of it that they cover.
  SymbolId span_begin = SymbolId::none;
  SymbolId span_size = SymbolId::none;

  [[nodiscard]] bool is_kept() const { return limbs == array; }
  [[nodiscard]] bool follows_buffer() const { return span_begin != SymbolId::none; }
};

}  // namespace fetchop
