#pragma once

#include "program/editor.hpp"

namespace fetchop {

/// A hash table of compensated sums, by cell, which takes what is spilled from the accumulators of
/// one array. Any work-item may add to it, and a step of its own then adds it to the array.
class SpillTable {
 public:
  /// Also adds the steps that clear the table and apply it.
  SpillTable(Editor& editor, SymbolId array);

  /// The most scratch that the table takes. `slot_bits` is `Schedule::Array::spill_bits`.
  static i64 bytes(const Analysis& analysis, SymbolId array, i64 cells, i64 items, int slot_bits);

  /// Moves what `take` returns to the entry of the cell with this number. If there is no room for
  /// one, `take` is not run.
  void add(IrValue cell, IrValue group, const std::function<IrValue()>& take) const;

 private:
  void clear(IrValue slot) const;
  void apply(IrValue slot) const;

  Editor& editor_;
  SymbolId array_;
  Scalar key_type_;
  IrValue slots_;
  /// One more than the cell's number, or 0 in a free slot.
  SymbolId keys_;
  SymbolId sums_;
  /// What rounding has taken from `sums_`.
  SymbolId errors_;
};

}  // namespace fetchop
