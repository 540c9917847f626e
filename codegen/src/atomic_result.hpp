#pragma once

#include "val.hpp"

namespace fetchop {

/// What an atomic leaves in a cell that held `old`.
Val new_content(AtomicOp op, Val old, std::span<const Val> values);

}  // namespace fetchop
