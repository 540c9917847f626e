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

i64 bytes_of_array(const Case& subject) { return subject.cells() * bytes_of(subject.type()); }

/// What a launch does beside its atomics, in nodes run.
double steps_with_fills(const Analysis& analysis, const Workload& workload, double body_share) {
  double steps = workload.steps * body_share;
  for (const SymbolId id : analysis.kernel.symbols.keys()) {
    if (analysis.kernel[id].role == Role::out)
      steps += static_cast<double>(workload.arrays[id].cells) / 4;
  }
  return steps;
}

Verdict serial_obstacle(const Analysis& analysis) {
  if (analysis.kernel.has_groups()) return Verdict::refused("a groups kernel keeps its own lanes");
  if (!analysis.target.is_cpu()) return Verdict::refused("it is for CPU devices");
  if (analysis.options.strategy && !analysis.is_forced(Strategy::serial))
    return Verdict::refused("another strategy was asked for");
  return {};
}

}  // namespace

double plain_cost(const Case& subject, i64 bytes) {
  const double line_cost = bytes > cached_bytes ? 6 : 1;
  const double run = subject.workload.arrays[subject.array].run;
  const double lines = std::ceil(run * bytes_of(subject.type()) / cache_line_bytes);
  // Along a row, vector code takes a cache line at a time.
  return subject.updates() * std::min(line_cost, (2 + lines * line_cost) / run);
}

bool starts_serial(const Analysis& analysis, const Workload& workload) {
  if (!serial_obstacle(analysis).is_legal()) return false;
  return analysis.is_forced(Strategy::serial) ||
         (steps_with_fills(analysis, workload, 1) <= max_serial_steps &&
          (workload.predictable || workload.items <= 1));
}

double idle_cost(const Analysis& analysis, const Workload& workload) {
  // A body whose updates all go along rows is vector code.
  double run = 8;
  for (const Workload::Array& array : workload.arrays) {
    if (array.updates > 0) run = std::min(run, array.run);
  }
  constexpr double step_cost = 0.5;
  return steps_with_fills(analysis, workload, 1 / run) * step_cost *
         static_cast<double>(workload.workers - 1);
}

Verdict assess_serial(const Case& subject) {
  if (const Verdict obstacle = serial_obstacle(subject.analysis); !obstacle.is_legal())
    return obstacle;
  const Workload& workload = subject.workload;
  if (!workload.predictable && !starts_serial(subject.analysis, workload))
    return Verdict::refused("a loop's length depends on the data");
  return Verdict::costs(plain_cost(subject, bytes_of_array(subject)) *
                        static_cast<double>(workload.workers));
}

Verdict assess_owned(const Case& subject) {
  if (!subject.effects().owned) return Verdict::refused("two items may touch one cell");
  if (!subject.layout.distinct)
    return Verdict::refused("in this layout, two indices may be one cell");
  return Verdict::costs(subject.updates() * 0.01);
}

i64 column_grain(const Symbol& array) {
  return std::max<i64>(column_grain_bytes / static_cast<i64>(array.type.bytes()), 1);
}

Verdict assess_columns(const Case& subject) {
  const Analysis& analysis = subject.analysis;
  const KernelData& kernel = analysis.kernel;
  if (!analysis.runs_in_chunks() || analysis.row_counters[subject.array] != kernel.axes.back())
    return Verdict::refused("the last index is not always the last axis of a parallel domain");
  if (!subject.layout.is_contiguous() || subject.any_overlap)
    return Verdict::refused("the array is not contiguous, or two arguments overlap");
  // Other strategies count on each core having a chunk of neighbouring items.
  for (const SymbolId id : kernel.symbols.keys()) {
    if (id != subject.array && analysis.effects[id].atomic != Id::none)
      return Verdict::refused("another array has atomics", analysis.effects[id].atomic);
  }
  if (analysis.needs_order(subject.array, subject.layout))
    return Verdict::refused("old values must go by index");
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
  return Verdict::costs(
      (plain_cost(subject, bytes_of_array(subject)) + rows * each_row * (shares - 1)) * workers /
          shares +
      idle_cost(analysis, subject.workload) * idle_share);
}

}  // namespace fetchop
