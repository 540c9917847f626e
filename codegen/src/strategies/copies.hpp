#pragma once

#include "reduction.hpp"

namespace fetchop {

/// Full copies of an array in scratch, one for each worker, and the stage that merges them.
class Copies {
 public:
  Copies(Frame& frame, const Workers& workers, SymbolId array);

  /// The bytes that they take, or nothing if they are past a limit.
  static std::optional<i64> bytes(const Case& subject, Summation summation = Summation::plain);

  [[nodiscard]] Val start(Val worker) const { return worker * pitch_.value; }
  [[nodiscard]] Cell at(Val start, Val cell) const { return Cell::from(scratch_, start, cell); }
  [[nodiscard]] bool fills() const;
  void merge(const Grid& grid) const;

 private:
  Frame& frame_;
  SymbolId array_;
  Reduction reduction_;
  Val count_;
  Frame::Derived pitch_;
  SymbolId scratch_;
};

}  // namespace fetchop
