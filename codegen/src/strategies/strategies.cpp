// The table of strategies, and those that change no more than the atomic itself.

#include "strategies.hpp"

namespace fetchop {
namespace {

/// About 30 microseconds of one core, which is what waking others and merging takes.
constexpr double max_serial_steps = 200'000;

bool is_native(const Case& subject) {
  const Node& first = subject.analysis.kernel[subject.effects().atomic];
  return first.op == Op::atomic &&
         subject.analysis.target.support(first.atomic(), first.type) == Support::native;
}

Verdict assess_filtered(const Case& subject) {
  const ArrayEffects& effects = subject.effects();
  const bool settles = effects.family >= Family::minimum && effects.family <= Family::bit_or;
  if (!settles) return Verdict::refused("it is for min, max, and and or");
  if (effects.misfit != Id::none)
    return Verdict::refused("another kind of update could undo these", effects.misfit);
  if (effects.store != Id::none)
    return Verdict::refused("a store could undo these updates", effects.store);
  if (subject.layout.overlaps) return Verdict::refused("the array overlaps another argument");
  if (!is_native(subject)) return Verdict::refused("the compare-and-swap loop reads first anyway");
  // A cell changes about as often as the logarithm of its updates.
  const double changes = std::min(subject.updates(), 4 * static_cast<double>(subject.cells()));
  return Verdict::costs(3 * subject.updates() + 10 * changes);
}

Verdict assess_owned(const Case& subject) {
  if (!subject.effects().owned) return Verdict::refused("two items may touch one cell");
  if (!subject.layout.distinct)
    return Verdict::refused("in this layout, two indices may be one cell");
  return Verdict::costs(subject.updates() * 0.1);
}

Verdict assess_serial(const Case& subject) {
  return assess_launch_for_serial(subject.analysis, subject.workload);
}

bool any_target(const Target& /*target*/) { return true; }
bool cpus(const Target& target) { return target.is_cpu(); }
bool gpus(const Target& target) { return !target.is_cpu(); }

}  // namespace

Verdict assess_direct(const Case& subject) {
  return Verdict::costs(subject.updates() * (is_native(subject) ? 12 : 20));
}

Verdict assess_launch_for_serial(const Analysis& analysis, const Workload& workload) {
  if (analysis.kernel.has_groups()) return Verdict::refused("a groups kernel keeps its own lanes");
  if (!analysis.target.is_cpu()) return Verdict::refused("it is for CPU devices");
  if (analysis.is_forced(Strategy::serial)) return Verdict::costs(workload.steps);
  if (analysis.options.strategy) return Verdict::refused("another strategy was asked for");
  double steps = workload.steps;
  for (const SymbolId id : analysis.kernel.symbols.keys()) {
    if (analysis.kernel[id].role == Role::out)
      steps += static_cast<double>(workload.arrays[id].cells) / 4;
  }
  if (steps > max_serial_steps) return Verdict::refused("there is enough work for several cores");
  if (!workload.predictable && workload.items > 1)
    return Verdict::refused("a loop's length depends on the data");
  return Verdict::costs(steps);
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
