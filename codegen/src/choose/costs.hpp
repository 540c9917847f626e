#pragma once

#include "choose/estimate.hpp"

// The cost function. It is a sum of what the work-items do, so dividing by their number gives time.

namespace fetchop {

/// What a strategy would cost for an array, or why it cannot be used.
using Estimator = Estimate(const ArrayInLaunch&);

Estimator estimate_direct;
Estimator estimate_filtered;
Estimator estimate_combined;
Estimator estimate_serial;
Estimator estimate_owned;
Estimator estimate_columns;
Estimator estimate_registers;
Estimator estimate_private_copies;
Estimator estimate_local_copies;
Estimator estimate_partitioned;
Estimator estimate_tickets;
Estimator estimate_ordered;

/// What a launch costs beside its atomics: its step, its arithmetic, and reading and writing
/// arrays.
double cost_beside_atomics(const Analysis& analysis, const LaunchSizes& sizes,
                           const Schedule& schedule);

/// What the other cores could have done of that while one runs a serial launch.
double idle_cost(const Analysis& analysis, const LaunchSizes& sizes);

/// Whether a launch is over before other cores could have been woken.
bool is_small(const Analysis& analysis, const LaunchSizes& sizes);

/// Whether a cell only ever moves one way, and so soon stops changing.
inline bool is_monotonic(const ArrayEffects& effects) {
  return effects.monoid != nullptr && effects.monoid->atomic >= AtomicOp::min &&
         effects.monoid->atomic <= AtomicOp::bit_or;
}

/// Whether it is likely to pay to test before each update of a private copy.
bool pays_to_test_first(const ArrayInLaunch& subject);

/// Whether its cells are scattered over more memory than a core's own caches hold.
bool pays_to_prefetch(const ArrayInLaunch& subject);

/// The columns in a core's share of each row are a multiple of this.
i64 column_grain(const ArrayInLaunch& subject);

}  // namespace fetchop
