#pragma once

#include "emit_check.hpp"
#include "fetchop/expr/analysis/ranges.hpp"
#include "fetchop/expr/rewriter.hpp"

namespace fetchop {

/// Emits a fault for an index of signed `+ - *` that has wrapped, and so may name a valid cell by
/// accident. `index` is a node of the rewriter's source. With `is_proven_in_range`, the arithmetic
/// that it does in `i64` is known to give the true value.
void check_for_overflow(Rewriter& rewriter, const Ranges& ranges, Id index, bool is_proven_in_range,
                        CheckSubject subject);

}  // namespace fetchop
