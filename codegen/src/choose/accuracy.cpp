#include "choose/accuracy.hpp"

#include <bit>

#include "atomics/spill_table.hpp"
#include "choose/tiles.hpp"

namespace fetchop {
namespace {

/// With this many, an `f32` is off by at most half of what is promised.
constexpr double max_f32_operands = 1 << 14;
/// With this many it is within a few roundings, which a wider sum is not worth improving on.
constexpr double few_operands = 16;
/// Room for the spills of 2^28 updates, where loops keep their number from being known.
constexpr int min_spill_bits = 18;

bool keeps_copies(Strategy strategy) {
  return strategy == Strategy::private_copies || strategy == Strategy::local_copies;
}

/// A forced `direct` is as written, and reproducible mode has exact sums for what may drift.
bool is_exempt(const Analysis& analysis, SymbolId array) {
  return !analysis.is_narrow_sum(array) || analysis.options.runs_as_written() ||
         analysis.options.reproducible;
}

}  // namespace

bool may_drift(const Analysis& analysis, const LaunchSizes& sizes, SymbolId array) {
  return analysis.is_narrow_sum(array) &&
         sizes.arrays[array].most_operands >
             (is_short(analysis.kernel[array].type.scalar) ? 1 : max_f32_operands);
}

int spill_bits(const ArrayInLaunch& subject) {
  if (subject.analysis.updates_per_item(subject.array)) return 0;
  // Trips that had to be guessed may be many more.
  const double margin = subject.sizes.predictable ? 2 : 8;
  const double spills = subject.updates() / static_cast<double>(subject.model().spill_interval);
  const auto slots = static_cast<u64>(std::min(spills * margin, 0x1p28));
  return std::max(min_spill_bits, static_cast<int>(std::bit_width(slots)));
}

i64 spill_bytes(const ArrayInLaunch& subject) {
  return SpillTable::bytes(subject.analysis, subject.array, subject.cells(), subject.sizes.items,
                           spill_bits(subject));
}

Summation choose_summation(const ArrayInLaunch& subject, Strategy strategy) {
  const Analysis& analysis = subject.analysis;
  if (is_exempt(analysis, subject.array)) return Summation::plain;
  if (strategy == Strategy::registers)
    return analysis.has_cheap_doubles() ? Summation::wide : Summation::compensated;
  const bool updates_once = analysis.updates_per_item(subject.array) == 1;
  if (strategy == Strategy::private_copies && analysis.has_cheap_doubles() &&
      subject.cells() <= (updates_once ? subject.model().max_wide_cells_of_one_update
                                       : subject.model().max_wide_cells))
    return Summation::wide;

  double operands = subject.sizes.arrays[subject.array].most_operands;
  if (strategy == Strategy::local_copies && subject.sizes.predictable) {
    const i64 sharers =
        std::clamp<i64>(subject.sizes.items, 1, subject.sizes.workers * replicas_in_tile(subject));
    operands = std::min(operands, subject.updates() / static_cast<double>(sharers));
  }
  return operands > max_f32_operands ? Summation::spilled : Summation::plain;
}

Shadowing choose_wide_shadow(const Analysis& analysis, const LaunchSizes& sizes, SymbolId array,
                             const Schedule::Array& choice, i64 span) {
  if (is_exempt(analysis, array)) return Shadowing::none;
  // Copies are merged by index, so a cell that many indices name would be rounded for each.
  const bool goes_by_index = choice.layout.distinct && !analysis.kernel[array].jagged;
  const bool is_short_float = is_short(analysis.kernel[array].type.scalar);
  // What has been spilled reaches the array on its own, and so with a rounding of its own.
  const bool rounds_twice = is_short_float && choice.summation == Summation::spilled;
  const bool rounds_seldom = !is_short_float && choice.summation == Summation::wide &&
                             static_cast<double>(sizes.arrays[array].cells) <= max_f32_operands;
  if (choice.strategy == Strategy::registers || rounds_seldom ||
      (keeps_copies(choice.strategy) && goes_by_index && !rounds_twice))
    return Shadowing::none;
  const double operands = sizes.arrays[array].most_operands;
  if (analysis.has_cheap_doubles() && span <= analysis.model().max_wide_cells)
    return operands > (is_short_float ? 1 : few_operands) ? Shadowing::doubles : Shadowing::none;
  const bool can_spill = !is_short_float && goes_by_index;
  return may_drift(analysis, sizes, array) && !can_spill ? Shadowing::singles : Shadowing::none;
}

}  // namespace fetchop
