#pragma once

#include <functional>

#include "fetchop/expr/ir_builder.hpp"

namespace fetchop {

/// Emits a launch block with an item for each element of `array`, or for each row if it is jagged.
/// `visit` gets the indices of each element.
void launch_over_elements(IrBuilder& ir, SymbolId array,
                          const std::function<void(std::span<const Id>)>& visit);

}  // namespace fetchop
