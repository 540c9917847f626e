#pragma once

#include "frame.hpp"

namespace fetchop {

/// How much work `settle_exact_sum` has, in plain visits of a cell.
Val exact_sum_points(Frame& frame, const ExactSum& sum);
/// After all updates: rounds temporary limbs into their array, or carries those that the user
/// keeps.
void settle_exact_sum(Frame& frame, const Grid& grid, const ExactSum& sum);

}  // namespace fetchop
