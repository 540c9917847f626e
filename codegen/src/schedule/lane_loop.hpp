#pragma once

#include "body.hpp"

namespace fetchop {

/// Emits the loop of a GPU's lanes over a domain, for a main stage that has tactics. No lane leaves
/// it early but to the code that follows.
void emit_lane_loop(Frame& frame, const Grid& grid, std::span<const IrValue> bounds, Body& body,
                    const Tactics& tactics, const Body::Part& part, Step::Mode mode);

/// Emits the loop in which a group counts the tickets of its run of neighbouring items, in order.
void emit_counting_run(Frame& frame, const Grid& grid, std::span<const IrValue> bounds,
                       IrValue run_items, Body& body, const Tactics& tactics,
                       const Body::Part& part);

}  // namespace fetchop
