#pragma once

#include <functional>

#include "fetchop/expr/ir_builder.hpp"

namespace fetchop {

/// Adds a parameter with the extents `n0`, `n1` and so on.
SymbolId add_array_of_rank(IrBuilder& ir, std::string_view name, Role role, Type element,
                           std::size_t rank);

/// Emits a launch block with an item for each element of `array`, or for each row if it is jagged.
/// `visit` gets the indices of each element.
void launch_over_elements(IrBuilder& ir, SymbolId array,
                          const std::function<void(std::span<const Id>)>& visit);

}  // namespace fetchop
