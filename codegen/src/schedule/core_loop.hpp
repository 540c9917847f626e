#pragma once

#include "body.hpp"

namespace fetchop {

/// Emits the loop of one CPU core over its chunk of the domain.
void emit_core_loop(Frame& frame, const Grid& grid, std::span<const Val> bounds, Body& body,
                    const Tactics& tactics);

}  // namespace fetchop
