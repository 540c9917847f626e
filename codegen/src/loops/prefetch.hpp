#pragma once

#include "program/editor.hpp"

namespace fetchop {

/// Prefetches what `items` items, from the one whose last index is `first`, will read of the inputs
/// that a loop over items goes through in order.
void prefetch_streams(Editor& editor, Rewriter& from, Id loop, IrValue first, i64 items);

}  // namespace fetchop
