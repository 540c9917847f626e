#pragma once

#include "emit/ir_value.hpp"

namespace fetchop {

/// Whether a float operation passes any gradient to its operand `at`.
bool passes_gradient(Op op, std::size_t at);
/// Whether that gradient depends on the value of the operand `other`.
bool slope_reads(Op op, std::size_t at, std::size_t other);
/// What the gradient of the result adds to that of operand `at`. `operand` gives the values that
/// `slope_reads` names, with short floats widened.
IrValue pull_back(Op op, std::size_t at, IrValue gradient,
                  const std::function<IrValue(std::size_t)>& operand);

}  // namespace fetchop
