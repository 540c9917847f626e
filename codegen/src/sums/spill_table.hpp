#pragma once

#include "choice.hpp"
#include "schedule/frame.hpp"

namespace fetchop {

/// An accumulator is emptied into the table after one update in this many, on average.
inline constexpr i64 spill_interval = 2048;

/// A hash table of compensated sums, by cell, which takes what is spilled from the accumulators of
/// one array. Any work-item may add to it, and a stage of its own then adds it to the array.
class SpillTable {
 public:
  SpillTable(Frame& frame, SymbolId array);

  /// For `Variant::Array::spill_bits`.
  static int slot_bits(const ArrayInLaunch& subject);
  /// The most scratch that the table takes.
  static i64 bytes(const ArrayInLaunch& subject);

  [[nodiscard]] SymbolId array() const { return array_; }
  [[nodiscard]] IrValue slots_on_host() const { return slots_.formula; }

  void clear(const Grid& grid) const;
  /// Moves what `take` returns to the entry of the cell with this number. If there is no room for
  /// one, `take` is not run. It may be emitted into any successor of the frame's stages.
  void add(IrValue cell, IrValue group, const std::function<IrValue()>& take) const;
  void apply(const Grid& grid) const;

 private:
  Frame& frame_;
  SymbolId array_;
  Frame::Derived slots_;
  /// One more than the cell's number, or 0 in a free slot.
  SymbolId keys_;
  SymbolId sums_;
  /// What rounding has taken from `sums_`.
  SymbolId errors_;
};

}  // namespace fetchop
