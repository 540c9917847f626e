#pragma once

#include "analysis.hpp"

namespace fetchop {

/// Maps a checked kernel onto work-items, applies each array's strategy, and adds the stages before
/// and after the main one. Each stage of the result is a one-dimensional `groups ... lanes` kernel.
Plan schedule(const KernelData& checked, const Analysis& analysis, const Variant& variant);

}  // namespace fetchop
