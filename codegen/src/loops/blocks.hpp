#pragma once

#include "program/editor.hpp"

namespace fetchop {

/// Emits a loop over the places of a block, which the compiler unrolls a few items at a time.
void each_place_unrolled(Editor& editor, const std::function<void(IrValue)>& visit);

/// The loops of a step that have this hint.
std::vector<Id> loops_with(const KernelData& kernel, Hint hint);

/// Rewrites the main step, with what `replace` emits in place of each of the loops.
Program replace_loops(Editor& editor, std::span<const Id> loops,
                      const std::function<void(Rewriter&, Id loop)>& replace);

}  // namespace fetchop
