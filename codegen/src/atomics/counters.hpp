#pragma once

#include <map>

#include "analysis/slice.hpp"
#include "atomics/accumulator.hpp"

// What the passes for cells with launch-constant indices share.

namespace fetchop {

/// Names a cell by its array and its indices, which are nodes that come before the launch.
using FixedCell = std::pair<SymbolId, decltype(Node::slots)>;

inline FixedCell fixed_cell_of(const KernelData& kernel, Id atomic) {
  return {kernel.array_of(atomic), kernel[kernel[atomic][0]].slots};
}

/// What an update of a counter adds to it, in the type of its accumulator.
inline IrValue amount_of(Editor& editor, const Rewriter& from, Id update) {
  const Accumulator accumulator{editor, from.source().array_of(update)};
  return accumulator.partial(editor.ir(), from.translated(update))[0];
}

inline void add_to(const Reference& total, IrValue amount) {
  total.set(total.get().wrapping(Op::add, amount));
}

/// Emits an update of a counter as an atomic on `stand_in`, and returns the ticket.
inline IrValue take_ticket(Editor& editor, const Rewriter& from, Id update,
                           const Reference& stand_in, Sharing sharing) {
  const IrValue amount = amount_of(editor, from, update);
  return emit_atomic(stand_in, AtomicOp::add, {amount}, sharing).to(from.source()[update].type);
}

/// Replays only what leads to some updates of a stretch of code, with `count_update` in place of
/// each. Its loops lose their hints, which ask for passes that are not worth their code here.
void replay_counting(Rewriter& from, Keys<Id> code, std::span<const Id> updates,
                     const std::function<void(Id)>& count_update, const Rewriter::Rule& rule = {});

}  // namespace fetchop
