#include "strategies.hpp"

#include "local_copies.hpp"

namespace fetchop {
namespace {

/// About 30 microseconds of one core, which is what waking others and merging takes.
constexpr double max_serial_steps = 200'000;

Verdict assess_direct(const Case& subject) {
  const Node& first = subject.analysis.kernel[subject.effects().atomic];
  const bool native = first.op == Op::atomic && subject.analysis.target.support(
                                                    first.atomic(), first.type) == Support::native;
  return Verdict::costs(subject.updates() * (native ? 12 : 20));
}

Verdict assess_owned(const Case& subject) {
  if (subject.analysis.is_forced(Strategy::direct))
    return Verdict::refused("every atomic is to stay as written");
  if (!subject.effects().owned) return Verdict::refused("two items may touch one cell");
  if (!subject.layout.distinct)
    return Verdict::refused("in this layout, two indices may be one cell");
  return Verdict::costs(subject.updates() * 0.1);
}

bool any_target(const Target& /*target*/) { return true; }
bool cpus(const Target& target) { return target.is_cpu(); }
bool gpus(const Target& target) { return !target.is_cpu(); }

}  // namespace

Verdict assess_serial(const Analysis& analysis, const Workload& workload) {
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
    {"serial", "one work-item runs every item, so plain arithmetic is enough", cpus,
     [](const Case& subject) { return assess_serial(subject.analysis, subject.workload); },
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
}};

}  // namespace fetchop
