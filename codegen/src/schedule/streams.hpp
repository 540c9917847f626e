#pragma once

#include "frame.hpp"

namespace fetchop {

/// The addresses, in the checked kernel, at which each item reads its own part of an `in` array:
/// the leading indices are the item's, and the others constants. They are in range for every item,
/// so a schedule may read them early, whatever branch they stand in.
std::vector<Id> find_streams(const Frame& frame);

/// The name that the user gave the last axis.
std::string_view last_axis_name(const KernelData& kernel);

}  // namespace fetchop
