#pragma once

#include "spill_table.hpp"

namespace fetchop {

/// Keeps hot cells of large `f32` sums accurate, at almost no cost to the others. After an update
/// that is picked at random, the accumulator is emptied into its array's table, so that it takes
/// about `spill_interval` operands at a time, whatever the keys are.
///
///   copy[k] += x;               copy[k] += x;
///   summed(&copy[k], k);        countdown -= 1;
///                               if countdown <= 0 { table[k] += copy[k]; copy[k] = -0.0; ... }
Kernel insert_spills(const Kernel& stage, const Variant& variant,
                     std::span<const SpillTable> tables);

}  // namespace fetchop
