#pragma once

#include "frame.hpp"

namespace fetchop {

/// How much work `settle` has, in plain visits of a cell.
IrValue settling_points(Frame& frame, const Shadow& shadow);

/// After all updates: brings a temporary stand-in into its array, or carries the limbs of exact
/// accumulators that the user keeps.
void settle(Frame& frame, const Grid& grid, const Shadow& shadow);

}  // namespace fetchop
