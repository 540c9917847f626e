#pragma once

#include "atomics/accumulator.hpp"

namespace fetchop {

/// Full copies of an array's accumulators, in scratch.
class Copies {
 public:
  /// `count` is a value for use in the steps.
  Copies(Editor& editor, SymbolId array, IrValue count);

  /// Where a copy starts.
  [[nodiscard]] IrValue start(IrValue copy) const { return copy * pitch_; }
  /// The first component of a cell, and the whole of it.
  [[nodiscard]] Reference first_at(IrValue start, IrValue cell) const {
    return Reference::from(scratch_, start, cell * accumulator_.width());
  }
  [[nodiscard]] Element at(IrValue start, IrValue cell) const {
    return Element::at(cell.ir(), first_at(start, cell).place(), accumulator_.width());
  }
  /// Adds the step that brings all copies into the array.
  void add_merge() const;

 private:
  Editor& editor_;
  SymbolId array_;
  Accumulator accumulator_;
  IrValue count_;
  IrValue pitch_;
  SymbolId scratch_;
};

}  // namespace fetchop
