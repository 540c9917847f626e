#include "accuracy.hpp"

#include "strategies/strategies.hpp"

namespace fetchop {
namespace {

/// With this many, an `f32` is off by at most half of what is promised.
constexpr double max_f32_operands = 1 << 14;
/// With this many it is within a few roundings, which a wider sum is not worth improving on.
constexpr double few_operands = 16;
/// This many `f64` cells stay in a core's nearest caches, and so cost nothing.
constexpr i64 max_wide_cells = 1 << 14;
/// Up to this many, copies in `f64` cost less than spilling does after each item's only update.
constexpr i64 max_wide_cells_of_one_update = 1 << 16;

bool keeps_copies(Strategy strategy) {
  return strategy == Strategy::private_copies || strategy == Strategy::local_copies;
}

/// A forced `direct` is as written, and reproducible mode has exact sums for what may drift.
bool is_exempt(const Analysis& analysis, SymbolId array) {
  return !analysis.is_narrow_sum(array) || analysis.is_forced(Strategy::direct) ||
         analysis.options.reproducible;
}

}  // namespace

bool may_drift(const Analysis& analysis, const LaunchSizes& workload, SymbolId array) {
  return analysis.is_narrow_sum(array) &&
         workload.arrays[array].most_operands >
             (is_short(analysis.kernel[array].type.scalar) ? 1 : max_f32_operands);
}

Summation choose_summation(const ArrayInLaunch& subject, Strategy strategy) {
  const Analysis& analysis = subject.analysis;
  if (is_exempt(analysis, subject.array)) return Summation::plain;
  if (strategy == Strategy::registers)
    return analysis.has_cheap_doubles() ? Summation::wide : Summation::compensated;
  const bool updates_once = analysis.updates_per_item(subject.array) == 1;
  if (strategy == Strategy::private_copies && analysis.has_cheap_doubles() &&
      subject.cells() <= (updates_once ? max_wide_cells_of_one_update : max_wide_cells))
    return Summation::wide;

  double operands = subject.workload.arrays[subject.array].most_operands;
  if (strategy == Strategy::local_copies && subject.workload.predictable) {
    const i64 sharers = subject.workload.workers * local_replicas(subject);
    operands = std::min(operands, subject.updates() / static_cast<double>(sharers));
  }
  return operands > max_f32_operands ? Summation::spilled : Summation::plain;
}

Shadowing choose_wide_shadow(const Analysis& analysis, const LaunchSizes& workload, SymbolId array,
                             const Variant::Array& choice, i64 span) {
  if (is_exempt(analysis, array)) return Shadowing::none;
  // Copies are merged by index, so a cell that many indices name would be rounded for each.
  const bool goes_by_index = choice.layout.distinct && !analysis.kernel[array].jagged;
  const bool is_short_float = is_short(analysis.kernel[array].type.scalar);
  // What has been spilled reaches the array on its own, and so with a rounding of its own.
  const bool rounds_twice = is_short_float && choice.summation == Summation::spilled;
  const bool rounds_seldom = !is_short_float && choice.summation == Summation::wide &&
                             static_cast<double>(workload.arrays[array].cells) <= max_f32_operands;
  if (choice.strategy == Strategy::registers || rounds_seldom ||
      (keeps_copies(choice.strategy) && goes_by_index && !rounds_twice))
    return Shadowing::none;
  const double operands = workload.arrays[array].most_operands;
  if (analysis.has_cheap_doubles() && span <= max_wide_cells)
    return operands > (is_short_float ? 1 : few_operands) ? Shadowing::doubles : Shadowing::none;
  const bool can_spill = !is_short_float && goes_by_index;
  return may_drift(analysis, workload, array) && !can_spill ? Shadowing::singles : Shadowing::none;
}

}  // namespace fetchop
