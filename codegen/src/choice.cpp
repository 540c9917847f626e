#include "choice.hpp"

#include <fmt/format.h>

#include <cmath>

#include "strategies/strategies.hpp"
#include "strategies/tiles.hpp"
#include "sums/accuracy.hpp"
#include "sums/spill_table.hpp"

namespace fetchop {
namespace {

Strategy best_of(const Estimates& estimates, const ArrayInLaunch& subject) {
  const Analysis& analysis = subject.analysis;
  if (analysis.needs_order(subject.array, subject.layout)) {
    const Estimate& estimate = estimates[static_cast<u8>(Strategy::ordered)];
    if (estimate.is_legal()) return Strategy::ordered;
    throw CapabilityError{analysis.kernel.locate(subject.effects().used_old_value),
                          "old values cannot go by index, since " + std::string{estimate.obstacle}};
  }
  const std::optional<Strategy> forced = analysis.options.strategy;
  if (forced && estimates[static_cast<u8>(*forced)].is_legal()) return *forced;
  std::size_t best = 0;
  for (std::size_t at = 1; at < estimates.size(); ++at) {
    if (estimates[at].is_legal() && estimates[at].cost < estimates[best].cost &&
        at != static_cast<u8>(Strategy::serial))
      best = at;
  }
  return static_cast<Strategy>(best);
}

/// What an array saves if the whole launch is `serial`. Real atomics count only where they are sure
/// to be made, since a wrong guess leaves cores idle.
double saving_if_serial(const Estimates& estimates, Strategy chosen, const ArrayInLaunch& subject) {
  const Estimate& serial = estimates[static_cast<u8>(Strategy::serial)];
  if (!serial.is_legal()) return -HUGE_VAL;
  // Reserved tickets are plain arithmetic too, and spare a core the branch that leads to them.
  if (chosen == Strategy::tickets || chosen == Strategy::ordered) return -serial.cost;
  double cost = estimates[static_cast<u8>(chosen)].cost;
  if (chosen == Strategy::direct || chosen == Strategy::filtered) {
    const double sure =
        settles(subject.effects()) ? 0 : subject.workload.arrays[subject.array].sure_updates;
    cost *= sure / std::max(subject.updates(), 1.0);
  }
  return cost - serial.cost;
}

/// Marks the small arrays among those with tiles, if a larger one can use what they leave.
void size_tiles(const Analysis& analysis, const LaunchSizes& workload, Variant& variant) {
  const auto is_tiled = [&](SymbolId id) {
    return has_tile(analysis, variant.arrays[id].strategy);
  };
  bool any_large = false;
  for (const SymbolId id : variant.arrays.keys())
    any_large = any_large || (is_tiled(id) && workload.arrays[id].cells > small_tile_cells);
  for (const SymbolId id : variant.arrays.keys())
    variant.arrays[id].has_small_tile =
        any_large && is_tiled(id) && workload.arrays[id].cells <= small_tile_cells;
}

void make_serial(const Analysis& analysis, Variant& variant) {
  variant.serial = true;
  for (const SymbolId id : variant.arrays.keys()) {
    if (analysis.effects[id].atomic == Id::none) continue;
    variant.arrays[id].strategy = Strategy::serial;
    variant.arrays[id].settles = false;
  }
}

ArrayInLaunch case_of(const Analysis& analysis, const LaunchArguments& situation,
                      const LaunchSizes& workload, SymbolId array, i64 local_capacity = 0) {
  return {analysis, workload, array, situation.layouts[array], 0, local_capacity, false};
}

/// Accuracy is not optional, so what it may need comes off the budget before any strategy is
/// chosen.
i64 spill_bytes(const Analysis& analysis, const LaunchArguments& situation,
                const LaunchSizes& workload) {
  i64 bytes = 0;
  for (const SymbolId id : analysis.kernel.symbols.keys()) {
    if (may_drift(analysis, workload, id))
      bytes += SpillTable::bytes(case_of(analysis, situation, workload, id));
  }
  return bytes;
}

void choose_summations(const Analysis& analysis, const LaunchArguments& situation,
                       const LaunchSizes& workload, Variant& variant) {
  i64 scratch = situation.scratch_in_use;
  for (const SymbolId id : variant.arrays.keys()) {
    if (!analysis.is_narrow_sum(id)) continue;
    Variant::Array& array = variant.arrays[id];
    const ArrayInLaunch subject =
        case_of(analysis, situation, workload, id,
                has_tile(analysis, array.strategy) ? tile_capacity(analysis, variant, id) : 0);
    array.summation = choose_summation(subject, array.strategy);
    if (array.summation != Summation::spilled) continue;
    array.spill_bits = SpillTable::slot_bits(subject);
    scratch += SpillTable::bytes(subject);
    if (scratch <= analysis.scratch_budget()) continue;
    throw CapabilityError{
        analysis.kernel.locate(analysis.kernel[id].position),
        fmt::format(
            "an accurate sum into '{}' needs {} bytes of scratch, but the budget is {}; raise "
            "scratch_bytes, or force the strategy direct, which rounds at each step",
            analysis.kernel[id].name, scratch, analysis.scratch_budget())};
  }
}

}  // namespace

Variant choose_variant(const Analysis& analysis, const LaunchArguments& situation,
                       const LaunchSizes& workload, PerSymbol<Estimates>* estimates) {
  const auto ids = analysis.kernel.symbols.keys();
  Variant variant{.arrays = PerSymbol<Variant::Array>(ids.size()),
                  .serial = starts_serial(analysis, workload),
                  .narrow = !analysis.runs_in_chunks() && workload.largest <= narrow_limit};
  for (const SymbolId id : ids) variant.arrays[id].layout = situation.layouts[id];
  const bool any_overlap = std::ranges::any_of(situation.layouts, &Layout::overlaps);

  // On a GPU, every array that might starts with a tile. One that does without leaves more room to
  // the others, so the choice is made again until none drops out.
  for (const SymbolId id : ids) {
    if (analysis.effects[id].monoid != nullptr && !analysis.target.is_cpu())
      variant.arrays[id].strategy = Strategy::local_copies;
  }
  double saving = 0;
  for (bool settled = false; !settled;) {
    size_tiles(analysis, workload, variant);
    settled = true;
    variant.windowed = false;
    i64 scratch_left = analysis.scratch_budget() - situation.scratch_in_use;
    for (const Shadow& shadow : analysis.shadows)
      scratch_left -= shadow.is_kept() ? 0 : workload.bytes_of(analysis.kernel, shadow.stand_in);
    scratch_left -= spill_bytes(analysis, situation, workload);
    for (const SymbolId id : ids) {
      if (analysis.effects[id].atomic == Id::none) continue;
      Strategy& strategy = variant.arrays[id].strategy;
      if (variant.serial && estimates == nullptr) {
        strategy = Strategy::serial;
        continue;
      }
      const bool had_tile = has_tile(analysis, strategy);
      const ArrayInLaunch subject{analysis,     workload,
                                  id,           situation.layouts[id],
                                  scratch_left, had_tile ? tile_capacity(analysis, variant, id) : 0,
                                  any_overlap};
      Estimates opinions;
      for (std::size_t at = 0; at < opinions.size(); ++at) {
        const StrategyInfo& row = strategy_table[at];
        opinions[at] = row.suits(analysis.target)
                           ? row.assess(subject)
                           : Estimate::refused("it is for another kind of device");
        // An array that has dropped out keeps the reason for which it did.
        const bool is_outdated = !had_tile && has_tile(analysis, static_cast<Strategy>(at)) &&
                                 analysis.effects[id].monoid != nullptr &&
                                 !analysis.target.is_cpu();
        if (estimates != nullptr && !is_outdated) (*estimates)[id][at] = opinions[at];
      }
      strategy = variant.serial ? Strategy::serial : best_of(opinions, subject);
      variant.arrays[id].settles = strategy == Strategy::private_copies && settles_early(subject);
      saving += saving_if_serial(opinions, strategy, subject);
      scratch_left -= opinions[static_cast<u8>(strategy)].scratch_bytes;
      if (strategy == Strategy::local_copies)
        variant.windowed = variant.windowed || subject.cells() > subject.local_capacity;
      settled = settled && had_tile == has_tile(analysis, strategy);
    }
  }
  if (!variant.serial && saving > 0 && saving > idle_cost(analysis, workload))
    make_serial(analysis, variant);
  choose_summations(analysis, situation, workload, variant);
  return variant;
}

}  // namespace fetchop
