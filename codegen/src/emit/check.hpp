#pragma once

#include "emit/ir_value.hpp"
#include "fetchop/codegen/plan.hpp"

namespace fetchop {

/// What a `check` node is about.
struct CheckSubject {
  FaultKind kind;
  SymbolId array = SymbolId::none;
  std::size_t dimension = 0;

  static CheckSubject of(const Node& check) {
    return {static_cast<FaultKind>(check.detail), check.symbol, check.bits};
  }
};

/// Faults unless `condition` holds.
void check(IrValue condition, CheckSubject subject, IrValue index, IrValue extent);
/// Faults unless `0 <= index < extent`. With `narrow`, the extent is known to fit `i32`.
void check_index(IrValue index, IrValue extent, CheckSubject subject, bool narrow);

}  // namespace fetchop
