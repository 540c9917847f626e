#include "choose/strategy_table.hpp"

namespace fetchop {

namespace {

bool any_target(const Analysis& /*analysis*/) { return true; }
bool cpus(const Analysis& analysis) { return analysis.target.is_cpu(); }
bool gpus(const Analysis& analysis) { return !analysis.target.is_cpu(); }
bool gpus_and_groups(const Analysis& analysis) {
  return gpus(analysis) || analysis.kernel.has_groups();
}

constexpr bool with_workers = true;
constexpr bool without_workers = false;

constexpr std::array<StrategyInfo, strategy_names.size()> table{{
    {Strategy::direct, "direct", "each atomic runs on the array itself, as written", any_target,
     estimate_direct, without_workers},
    {Strategy::filtered, "filtered",
     "a read comes first, and an update that would change nothing is left out", any_target,
     estimate_filtered, without_workers},
    {Strategy::combined, "combined in subgroups",
     "a subgroup whose lanes all have one cell makes one atomic for them all", gpus,
     estimate_combined, with_workers},
    {Strategy::serial, "serial", "one work-item runs every item, so plain arithmetic is enough",
     cpus, estimate_serial, without_workers},
    {Strategy::owned, "owned cells", "no two items touch one cell, so plain arithmetic is enough",
     any_target, estimate_owned, without_workers},
    {Strategy::columns, "columns by core",
     "each core runs some columns of every row, so plain arithmetic is enough", cpus,
     estimate_columns, without_workers},
    {Strategy::registers, "register accumulators",
     "each work-item accumulates in registers, and a second step merges the totals", any_target,
     estimate_registers, with_workers},
    {Strategy::private_copies, "private copies",
     "each core updates a private copy with plain arithmetic, and a second step merges the copies",
     cpus, estimate_private_copies, with_workers},
    {Strategy::local_copies, "private copies in local memory",
     "each work-group updates replicated copies in local memory, and a second step merges them",
     gpus_and_groups, estimate_local_copies, with_workers},
    {Strategy::partitioned, "partitioned",
     "updates are sorted into buckets that fit in cache, and one core then applies each bucket",
     cpus, estimate_partitioned, with_workers},
    {Strategy::tickets, "reserved tickets",
     "each core or work-group counts what its items will take, and reserves that with one atomic a "
     "cell",
     any_target, estimate_tickets, with_workers},
    {Strategy::ordered, "ordered tickets",
     "a first step counts what each run of items takes, and a scan gives each run its first old "
     "value",
     any_target, estimate_ordered, with_workers},
}};

}  // namespace

std::span<const StrategyInfo> all_strategies() { return table; }

std::span<const Strategy> strategies_with_subgroups() {
  static constexpr std::array strategies{Strategy::combined};
  return strategies;
}

std::span<const Strategy> strategies_with_float_atomics() {
  static constexpr std::array strategies{Strategy::direct, Strategy::local_copies};
  return strategies;
}

}  // namespace fetchop
