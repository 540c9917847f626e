// The strategies under which no two work-items meet, so that an atomic is plain arithmetic.

#include <cmath>

#include "strategies.hpp"

namespace fetchop {
namespace {

/// About 30 microseconds of one core, which is what waking others and merging takes.
constexpr double max_serial_steps = 200'000;
/// Past this, memory falls out of a typical last-level cache.
constexpr i64 cached_bytes = 20 << 20;
/// Cores fetch cache lines in pairs.
constexpr i64 column_grain_bytes = 2 * cache_line_bytes;

i64 bytes_of_array(const ArrayInLaunch& subject) {
  return subject.cells() * bytes_of(subject.type());
}

/// What a launch does beside its atomics, in nodes run.
double steps_with_fills(const Analysis& analysis, const LaunchSizes& workload, double body_share) {
  double steps = workload.steps * body_share;
  for (const SymbolId id : analysis.kernel.symbols.keys()) {
    if (analysis.kernel[id].role == Role::out)
      steps += static_cast<double>(workload.arrays[id].cells) / 4;
  }
  return steps;
}

Estimate serial_obstacle(const Analysis& analysis) {
  if (analysis.kernel.has_groups()) return Estimate::refused("a groups kernel keeps its own lanes");
  if (!analysis.target.is_cpu()) return Estimate::refused("it is for CPU devices");
  if (analysis.options.strategy && !analysis.is_forced(Strategy::serial))
    return Estimate::refused("another strategy was asked for");
  return {};
}

}  // namespace

double plain_cost(const ArrayInLaunch& subject, i64 bytes) {
  const double line_cost = bytes > cached_bytes ? 6 : 1;
  const double run = subject.workload.arrays[subject.array].run;
  const double lines = std::ceil(run * bytes_of(subject.type()) / cache_line_bytes);
  // Along a row, vector code takes a cache line at a time.
  return subject.updates() * std::min(line_cost, (2 + lines * line_cost) / run);
}

bool starts_serial(const Analysis& analysis, const LaunchSizes& workload) {
  if (!serial_obstacle(analysis).is_legal()) return false;
  return analysis.is_forced(Strategy::serial) ||
         (steps_with_fills(analysis, workload, 1) <= max_serial_steps &&
          (workload.predictable || workload.items <= 1));
}

double idle_cost(const Analysis& analysis, const LaunchSizes& workload) {
  // A body whose updates all go along rows is vector code.
  double run = 8;
  for (const LaunchSizes::Array& array : workload.arrays) {
    if (array.updates > 0) run = std::min(run, array.run);
  }
  constexpr double step_cost = 0.5;
  return steps_with_fills(analysis, workload, 1 / run) * step_cost *
         static_cast<double>(workload.workers - 1);
}

Estimate assess_serial(const ArrayInLaunch& subject) {
  if (const Estimate obstacle = serial_obstacle(subject.analysis); !obstacle.is_legal())
    return obstacle;
  const LaunchSizes& workload = subject.workload;
  if (!workload.predictable && !starts_serial(subject.analysis, workload))
    return Estimate::refused("a loop's length depends on the data");
  return Estimate::costs(plain_cost(subject, bytes_of_array(subject)) *
                         static_cast<double>(workload.workers));
}

Estimate assess_owned(const ArrayInLaunch& subject) {
  if (!subject.effects().owned) return Estimate::refused("two items may touch one cell");
  if (!subject.layout.distinct)
    return Estimate::refused("in this layout, two indices may be one cell");
  return Estimate::costs(subject.updates() * 0.01);
}

i64 column_grain(const Symbol& array) {
  return std::max<i64>(column_grain_bytes / static_cast<i64>(array.type.bytes()), 1);
}

Estimate assess_columns(const ArrayInLaunch& subject) {
  const Analysis& analysis = subject.analysis;
  const KernelData& kernel = analysis.kernel;
  if (!analysis.runs_in_chunks() || analysis.row_counters[subject.array] != kernel.axes.back())
    return Estimate::refused("the last index is not always the last axis of a parallel domain");
  if (!subject.layout.is_contiguous() || subject.any_overlap)
    return Estimate::refused("the array is not contiguous, or two arguments overlap");
  // Other strategies count on each core having a chunk of neighbouring items.
  for (const SymbolId id : kernel.symbols.keys()) {
    if (id != subject.array && analysis.effects[id].atomic != Id::none)
      return Estimate::refused("another array has atomics", analysis.effects[id].atomic);
  }
  if (analysis.needs_order(subject.array, subject.layout))
    return Estimate::refused("old values must go by index");
  const double run = subject.workload.arrays[subject.array].run;
  const double row_bytes = run * bytes_of(subject.type());
  const auto workers = static_cast<double>(subject.workload.workers);
  const double shares = std::clamp(std::floor(row_bytes / column_grain_bytes), 1.0, workers);
  const double rows = subject.updates() / run;
  // Where shares do not end on cache lines, neighbours fight over one line of each row.
  const double fight = std::fmod(row_bytes, cache_line_bytes) == 0 ? 2 : 12;
  // A core also fetches ahead into its neighbour's share of the inputs.
  const double each_row = fight + 2 * std::min(row_bytes / cache_line_bytes, 8.0);
  const double idle_share = (workers / shares - 1) / std::max(workers - 1, 1.0);
  return Estimate::costs(
      (plain_cost(subject, bytes_of_array(subject)) + rows * each_row * (shares - 1)) * workers /
          shares +
      idle_cost(analysis, subject.workload) * idle_share);
}

}  // namespace fetchop
