#pragma once

#include "program/editor.hpp"

namespace fetchop {

/// Takes a kernel through every pass, under one schedule, to a plan with its OpenCL C.
Plan lower(const Lowering& lowering, const PassObserver& observer);

}  // namespace fetchop
