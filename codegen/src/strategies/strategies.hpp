#pragma once

#include "choice.hpp"
#include "tactic.hpp"

namespace fetchop {

using MakeTactic = std::unique_ptr<Tactic>(Frame&, const Workers&, SymbolId array);
/// Says whether a strategy is legal, and what it costs.
using Assess = Estimate(const ArrayInLaunch&);

struct StrategyInfo {
  /// For `explain`.
  std::string_view title;
  std::string_view summary;
  bool (*suits)(const Target&);
  Assess* assess;
  /// Null for those that only change the atomic itself.
  MakeTactic* make;
};

/// In the order of `Strategy`.
extern const std::array<StrategyInfo, strategy_names.size()> strategy_table;

inline const StrategyInfo& strategy_info(Strategy strategy) {
  return strategy_table[static_cast<u8>(strategy)];
}

/// The cost of an array's updates as plain arithmetic, spread over `bytes` of memory.
double plain_cost(const ArrayInLaunch& subject, i64 bytes);

// `serial` is all or nothing for a launch.
/// Whether it is taken without a look at the others: it is asked for, or the launch is small.
bool starts_serial(const Analysis& analysis, const LaunchSizes& workload);
/// The cost of all but the atomics, to the cores that idle meanwhile.
double idle_cost(const Analysis& analysis, const LaunchSizes& workload);

/// The columns in a core's share under `columns` are a multiple of this.
i64 column_grain(const Symbol& array);

/// How often a group's copy holds each cell under `local_copies`.
i64 local_replicas(const ArrayInLaunch& subject);

/// Whether a cell only ever moves one way, and so soon stops changing.
inline bool settles(const ArrayEffects& effects) {
  return effects.monoid != nullptr && effects.monoid->atomic >= AtomicOp::min &&
         effects.monoid->atomic <= AtomicOp::bit_or;
}
/// Whether testing before each update of a private copy is likely to pay.
bool settles_early(const ArrayInLaunch& subject);

/// Why old values cannot be reserved ahead, or a legal estimate.
Estimate ticket_obstacle(const Analysis& analysis, SymbolId array, const Layout& layout,
                         bool any_overlap);
/// The same for giving them out by index.
Estimate ordering_obstacle(const Analysis& analysis, SymbolId array, const Layout& layout,
                           bool any_overlap);
/// Whether all items use the same few cells, and different addresses surely are different cells.
bool has_shared_counters(const Analysis& analysis, SymbolId array);

Assess assess_direct;
Assess assess_combined;
Assess assess_serial;
Assess assess_owned;
Assess assess_columns;
Assess assess_registers;
Assess assess_private_copies;
Assess assess_local_copies;
Assess assess_partitioned;
Assess assess_tickets;
Assess assess_ordered;

MakeTactic make_combined;
MakeTactic make_registers;
MakeTactic make_private_copies;
MakeTactic make_local_copies;
MakeTactic make_partitioned;
MakeTactic make_tickets;
MakeTactic make_ordered;

}  // namespace fetchop
