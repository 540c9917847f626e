#pragma once

#include "emit/ir_value.hpp"

namespace fetchop {

/// What an atomic leaves in a cell that held `old`.
IrValue new_content(AtomicOp op, IrValue old, std::span<const IrValue> values);

}  // namespace fetchop
