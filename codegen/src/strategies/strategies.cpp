// The table of strategies, and those that keep the atomic.

#include "strategies.hpp"

namespace fetchop {
namespace {

bool is_native(const ArrayInLaunch& subject) {
  const Node& first = subject.analysis.kernel[subject.effects().atomic];
  return first.op == Op::atomic &&
         subject.analysis.target.support(first.atomic(), first.type) == Support::native;
}

Estimate assess_filtered(const ArrayInLaunch& subject) {
  const ArrayEffects& effects = subject.effects();
  if (!settles(effects)) return Estimate::refused("it is for min, max, and and or");
  if (effects.misfit != Id::none)
    return Estimate::refused("another kind of update could undo these", effects.misfit);
  if (effects.store != Id::none)
    return Estimate::refused("a store could undo these updates", effects.store);
  if (subject.layout.overlaps) return Estimate::refused("the array overlaps another argument");
  if (!is_native(subject)) return Estimate::refused("the compare-and-swap loop reads first anyway");
  // A cell changes about as often as the logarithm of its updates.
  const double changes = std::min(subject.updates(), 4 * static_cast<double>(subject.cells()));
  return Estimate::costs(3 * subject.updates() + 10 * changes);
}

bool any_target(const Target& /*target*/) { return true; }
bool cpus(const Target& target) { return target.is_cpu(); }
bool gpus(const Target& target) { return !target.is_cpu(); }

}  // namespace

Estimate assess_direct(const ArrayInLaunch& subject) {
  double each = is_native(subject) ? 12 : 20;
  if (subject.analysis.target.is_cpu()) {
    // A cache line serves one core at a time, while the others wait for it.
    constexpr double handover = 20;
    const i64 cells =
        subject.effects().fixed_cells ? std::ssize(subject.effects().accesses) : subject.cells();
    const i64 lines = cells * bytes_of(subject.type()) / cache_line_bytes + 1;
    each = std::max(each, handover * static_cast<double>(subject.workload.workers) /
                              static_cast<double>(lines));
  }
  return Estimate::costs(subject.updates() * each);
}

const std::array<StrategyInfo, strategy_names.size()> strategy_table{{
    {"direct", "each atomic runs on the array itself, as written", any_target, assess_direct,
     nullptr},
    {"filtered", "a read comes first, and an update that would change nothing is left out",
     any_target, assess_filtered, nullptr},
    {"combined in subgroups",
     "a subgroup whose lanes all have one cell makes one atomic for them all", gpus,
     assess_combined, make_combined},
    {"serial", "one work-item runs every item, so plain arithmetic is enough", cpus, assess_serial,
     nullptr},
    {"owned cells", "no two items touch one cell, so plain arithmetic is enough", any_target,
     assess_owned, nullptr},
    {"columns by core", "each core runs some columns of every row, so plain arithmetic is enough",
     cpus, assess_columns, nullptr},
    {"register accumulators",
     "each work-item accumulates in registers, and a second stage merges the totals", any_target,
     assess_registers, make_registers},
    {"private copies",
     "each core updates a private copy with plain arithmetic, and a second stage merges the copies",
     cpus, assess_private_copies, make_private_copies},
    {"private copies in local memory",
     "each work-group updates replicated copies in local memory, and a second stage merges them",
     gpus, assess_local_copies, make_local_copies},
    {"partitioned",
     "updates are sorted into buckets that fit in cache, and one core then applies each bucket",
     cpus, assess_partitioned, make_partitioned},
    {"reserved tickets",
     "each core or work-group counts what its items will take, and reserves that with one atomic a "
     "cell",
     any_target, assess_tickets, make_tickets},
    {"ordered tickets",
     "a first stage counts what each run of items takes, and a scan gives each run its first old "
     "value",
     any_target, assess_ordered, make_ordered},
}};

}  // namespace fetchop
