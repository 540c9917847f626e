#pragma once

#include "fetchop/operators/operator.hpp"

namespace fetchop::detail {

/// `(out cells)`: sets an array of `element`s to what a launch of `op` starts `port` from.
Operator start_operator(const Operator& op, const Port& port, Type element, std::size_t rank);

}  // namespace fetchop::detail
