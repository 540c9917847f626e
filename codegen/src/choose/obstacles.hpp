#pragma once

#include "choose/estimate.hpp"

// The conditions that several strategies share. Each returns a refusal, or else a legal estimate.

namespace fetchop {

/// Why an array's updates cannot be regrouped by a strategy that gives no old values.
Estimate reduction_obstacle(const ArrayInLaunch& subject);

/// Why its old values cannot be reserved ahead.
Estimate ticket_obstacle(const Analysis& analysis, SymbolId array, const Layout& layout,
                         bool any_overlap);

/// Why they cannot be given out in the order of the items' indices.
Estimate ordering_obstacle(const Analysis& analysis, SymbolId array, const Layout& layout,
                           bool any_overlap);

/// Why one work-item cannot run the whole launch.
Estimate serial_obstacle(const Analysis& analysis);

/// For a strategy that reshapes the loop over items.
Estimate groups_obstacle(const Analysis& analysis);

}  // namespace fetchop
