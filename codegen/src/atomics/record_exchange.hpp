#pragma once

#include "emit/element.hpp"

namespace fetchop {

/// Updates cells that are wider than any atomic, without a lock, so that no work-item ever waits
/// for another. It needs only `atomic_xchg` of 32 bits.
///
/// A *record* has room for one value, and is full or empty. Each cell has a *head*, which names one
/// record, and each work-item holds a spare one. A work-item swaps its spare for the cell's record,
/// combines its operand into that, and swaps it back. If another has left a full record there in
/// the meantime, it gets that one, and goes on with its value as the operand. Every further round
/// thus means that some other work-item has finished or has joined two values.
class RecordExchange {
 public:
  /// Both arrays hold `u32`. `records` has one record for each cell, and then the spare ones.
  RecordExchange(const Monoid& monoid, SymbolId heads, SymbolId records, Scalar index_type)
      : monoid_{&monoid}, heads_{heads}, records_{records}, index_type_{index_type} {}

  /// A head has room for the numbers of so many records.
  static constexpr i64 max_records = i64{1} << 30;
  static i64 words_of(const Monoid& monoid);
  static i64 bytes_of_record(const Monoid& monoid) {
    return words_of(monoid) * bytes_of(Scalar::u32);
  }

  /// Before any update: makes a cell empty.
  void clear(IrValue cell) const;
  /// Gives the current work-item its spare record.
  void start(IrValue cells, IrValue work_item);
  void update(IrValue cell, const Components& operand) const;
  /// After all updates: what a cell holds.
  [[nodiscard]] Components content(IrValue cell) const;

 private:
  [[nodiscard]] std::vector<Reference> words_at(IrValue head) const;
  [[nodiscard]] Components value_of(std::span<const IrValue> words) const;
  [[nodiscard]] IrValue take(IrValue head, const Element& into) const;
  [[nodiscard]] IrValue put(IrValue head, const Components& value) const;

  const Monoid* monoid_;
  SymbolId heads_;
  SymbolId records_;
  Scalar index_type_;
  /// The head that names the work-item's spare record.
  Reference spare_;
};

}  // namespace fetchop
