#pragma once

#include "reduction.hpp"

namespace fetchop {

/// Full copies of an array in scratch, one for each worker, and the stage that merges them.
class Copies {
 public:
  Copies(Frame& frame, const Workers& workers, SymbolId array);

  /// The bytes that they take, or nothing if they are past a limit.
  static std::optional<i64> bytes(const ArrayInLaunch& subject,
                                  Summation summation = Summation::plain);

  [[nodiscard]] IrValue start(IrValue worker) const { return worker * pitch_.value; }
  [[nodiscard]] Reference at(IrValue start, IrValue cell) const {
    return Reference::from(scratch_, start, cell);
  }
  [[nodiscard]] bool fills() const;
  void merge(const Grid& grid) const;

 private:
  Frame& frame_;
  SymbolId array_;
  Reduction reduction_;
  IrValue count_;
  Frame::Derived pitch_;
  SymbolId scratch_;
};

}  // namespace fetchop
