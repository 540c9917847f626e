#include "choose/choice.hpp"

#include <fmt/format.h>

#include <cmath>

#include "choose/accuracy.hpp"
#include "choose/obstacles.hpp"
#include "choose/strategy_table.hpp"
#include "choose/tiles.hpp"

namespace fetchop {

namespace {

class Chooser {
 public:
  explicit Chooser(const Launch& launch)
      : launch_{launch},
        analysis_{launch.analysis},
        sizes_{launch.sizes},
        any_overlap_{std::ranges::any_of(launch.arguments.layouts, &Layout::overlaps)},
        schedule_{.arrays = PerSymbol<Schedule::Array>(analysis_.kernel.symbols.size()),
                  .narrow = !analysis_.runs_in_chunks() && sizes_.largest <= narrow_limit},
        estimates_(analysis_.kernel.symbols.size()) {
    for (const SymbolId id : schedule_.arrays.keys()) {
      schedule_.arrays[id].layout = launch.arguments.layouts[id];
      if (analysis_.effects[id].atomic != Id::none) updated_.push_back(id);
    }
  }

  Choice run() {
    choose_strategies();
    if (is_serial()) {
      for (const SymbolId id : updated_) schedule_.arrays[id].strategy = Strategy::serial;
      schedule_.distribution = Distribution::serial;
    }
    double cost = cost_beside_atomics(analysis_, sizes_, schedule_);
    for (const SymbolId id : updated_) {
      require_legal(id);
      complete(id);
      cost += chosen_estimate(id).cost;
    }
    if (schedule_.distribution == Distribution::serial) cost += idle_cost(analysis_, sizes_);
    if (schedule_.has_workers() && analysis_.runs_in_chunks())
      schedule_.left_out = launch_.request.left_out;
    choose_summations();
    return {std::move(schedule_), std::move(estimates_), cost};
  }

 private:
  [[nodiscard]] ArrayInLaunch subject(SymbolId array, i64 scratch_left = 0) const {
    return {analysis_,    sizes_,
            array,        launch_.arguments.layouts[array],
            scratch_left, schedule_.arrays[array].tile_cells,
            any_overlap_};
  }

  [[nodiscard]] const Estimate& chosen_estimate(SymbolId array) const {
    return estimates_[array][schedule_.arrays[array].strategy];
  }

  /// Accuracy is not optional, so what it may need comes off the budget first.
  [[nodiscard]] i64 scratch_for_strategies() const {
    i64 left = analysis_.scratch_budget() - launch_.arguments.scratch_in_use;
    for (const Shadow& shadow : analysis_.shadows)
      left -= shadow.is_kept() ? 0 : sizes_.arrays[shadow.stand_in].bytes;
    for (const SymbolId id : updated_)
      left -= may_drift(analysis_, sizes_, id) ? spill_bytes(subject(id)) : 0;
    return left;
  }

  /// Every array that might have a tile starts with one. An array that does without leaves more
  /// room to the others, so the choice is made again until none drops out.
  void choose_strategies() {
    for (const SymbolId id : updated_) {
      if (analysis_.effects[id].monoid != nullptr && analysis_.kernel[id].is_global() &&
          info(Strategy::local_copies).suits(analysis_))
        schedule_.arrays[id].strategy = Strategy::local_copies;
    }
    for (bool is_first_round = true, is_settled = false; !is_settled; is_first_round = false) {
      share_local_memory(analysis_, sizes_, schedule_);
      is_settled = true;
      i64 scratch_left = scratch_for_strategies();
      for (const SymbolId id : updated_) {
        Strategy& strategy = schedule_.arrays[id].strategy;
        const bool had_tile = has_tile(analysis_, strategy);
        const Estimates fresh = estimate_all(subject(id, scratch_left));
        strategy = best_of(fresh, id);
        for (const StrategyInfo& row : all_strategies()) {
          // An array that has dropped out keeps the reason for which it did.
          if (is_first_round || had_tile || !has_tile(analysis_, row.strategy))
            estimates_[id][row.strategy] = fresh[row.strategy];
        }
        scratch_left -= fresh[strategy].scratch_bytes;
        is_settled = is_settled && had_tile == has_tile(analysis_, strategy);
      }
    }
  }

  [[nodiscard]] Estimates estimate_all(const ArrayInLaunch& array) const {
    Estimates estimates;
    for (const StrategyInfo& row : all_strategies()) {
      estimates[row.strategy] = row.suits(analysis_)
                                    ? row.estimate(array)
                                    : Estimate::refused("it is for another kind of device");
    }
    return estimates;
  }

  /// It is never `serial`, which is decided for the launch as a whole.
  [[nodiscard]] Strategy best_of(const Estimates& estimates, SymbolId array) const {
    if (analysis_.needs_order(array, schedule_.arrays[array].layout)) return Strategy::ordered;
    for (const std::optional<Strategy> wanted :
         {launch_.request.strategy_for(analysis_, array), analysis_.options.strategy}) {
      if (wanted && wanted != Strategy::serial && estimates[*wanted].is_legal()) return *wanted;
    }
    Strategy best = Strategy::direct;
    for (const StrategyInfo& row : all_strategies()) {
      const Estimate& estimate = estimates[row.strategy];
      if (row.strategy != Strategy::serial && estimate.is_legal() &&
          (estimate.cost < estimates[best].cost || !estimates[best].is_legal()))
        best = row.strategy;
    }
    return best;
  }

  [[nodiscard]] bool is_serial() const {
    if (!serial_obstacle(analysis_).is_legal()) return false;
    if (const auto& requested = launch_.request.strategies; !requested.empty()) {
      return std::ranges::any_of(
          requested, [](const auto& entry) { return entry.second == Strategy::serial; });
    }
    const auto has_no_other_way = [this](SymbolId id) {
      return !chosen_estimate(id).is_legal() && schedule_.arrays[id].strategy != Strategy::ordered;
    };
    if (analysis_.options.strategy == Strategy::serial || is_small(analysis_, sizes_) ||
        std::ranges::any_of(updated_, has_no_other_way))
      return true;
    // A wrong guess at a loop's length would leave cores idle.
    if (!sizes_.predictable) return false;
    double saving = 0;
    for (const SymbolId id : updated_) saving += saving_if_serial(id);
    return saving > 0 && saving > idle_cost(analysis_, sizes_);
  }

  /// Real atomics count only where they are sure to be made.
  [[nodiscard]] double saving_if_serial(SymbolId array) const {
    const Strategy chosen = schedule_.arrays[array].strategy;
    const LaunchSizes::Array& sizes = sizes_.arrays[array];
    double cost = chosen_estimate(array).cost;
    // Reserved tickets are plain arithmetic too, and spare a core the branch that leads to them.
    if (chosen == Strategy::tickets || chosen == Strategy::ordered) cost = 0;
    if (chosen == Strategy::direct || chosen == Strategy::filtered) {
      const double sure = is_monotonic(analysis_.effects[array]) ? 0 : sizes.sure_updates;
      cost *= sure / std::max(sizes.updates, 1.0);
    }
    return cost - estimates_[array][Strategy::serial].cost;
  }

  void require_legal(SymbolId array) const {
    const Estimate& estimate = chosen_estimate(array);
    if (estimate.is_legal()) return;
    const ArrayEffects& effects = analysis_.effects[array];
    if (schedule_.arrays[array].strategy == Strategy::ordered) {
      throw CapabilityError{
          analysis_.kernel.locate(effects.used_old_value),
          fmt::format(
              "the old values of '{}' cannot be given out in the order of the items, since {}",
              analysis_.kernel[array].name, estimate.obstacle)};
    }
    throw CapabilityError{
        analysis_.kernel.locate(effects.atomic),
        fmt::format(
            "'{}' cannot be updated, since {}; raise scratch_bytes, or write fewer cells at a time",
            analysis_.kernel[array].name, estimate.obstacle)};
  }

  /// Makes the decisions that follow from an array's strategy.
  void complete(SymbolId id) {
    Schedule::Array& array = schedule_.arrays[id];
    const ArrayInLaunch own = subject(id);
    array.most_cells = chosen_estimate(id).most_cells;
    array.tests_first = array.strategy == Strategy::private_copies && pays_to_test_first(own);
    array.prefetches_cells = array.strategy == Strategy::private_copies && pays_to_prefetch(own);
    if (has_tile(analysis_, array.strategy)) {
      schedule_.windowed = schedule_.windowed || own.cells() > array.tile_cells;
    } else {
      array.tile_cells = 0;
    }

    // Each work-item needs a spare record to update a wide cell, so there must not be too many.
    const bool needs_records = array.strategy == Strategy::direct && cell_width(own.symbol()) > 1 &&
                               analysis_.can_loop_over_groups;
    if (array.strategy == Strategy::columns) {
      schedule_.distribution = Distribution::columns;
      schedule_.column_grain = column_grain(own);
    } else if (array.strategy == Strategy::ordered && !analysis_.runs_in_chunks()) {
      schedule_.distribution = Distribution::runs;
    } else if ((info(array.strategy).needs_workers || needs_records) && !schedule_.has_workers()) {
      schedule_.distribution = Distribution::workers;
    }
  }

  void choose_summations() {
    i64 scratch = launch_.arguments.scratch_in_use;
    for (const SymbolId id : updated_) {
      Schedule::Array& array = schedule_.arrays[id];
      array.summation = choose_summation(subject(id), array.strategy);
      if (array.summation != Summation::spilled) continue;
      array.spill_bits = spill_bits(subject(id));
      scratch += spill_bytes(subject(id));
      if (scratch <= analysis_.scratch_budget()) continue;
      throw CapabilityError{
          analysis_.kernel.locate(analysis_.kernel[id].position),
          fmt::format(
              "an accurate sum into '{}' needs {} bytes of scratch, but the budget is {}; raise "
              "scratch_bytes, or set the option strategy to direct, which rounds at each step",
              analysis_.kernel[id].name, scratch, analysis_.scratch_budget())};
    }
  }

  const Launch& launch_;
  const Analysis& analysis_;
  const LaunchSizes& sizes_;
  bool any_overlap_;
  /// The arrays that have atomics.
  std::vector<SymbolId> updated_;
  Schedule schedule_;
  PerSymbol<Estimates> estimates_;
};

}  // namespace

Choice choose_schedule(const Launch& launch) { return Chooser{launch}.run(); }

void require_request_met(const Launch& launch, const Choice& choice) {
  const Analysis& analysis = launch.analysis;
  for (const SymbolId id : analysis.kernel.symbols.keys()) {
    if (analysis.effects[id].atomic == Id::none) continue;
    const std::optional<Strategy> wanted = launch.request.strategy_for(analysis, id);
    const Strategy chosen = choice.schedule.arrays[id].strategy;
    if (!wanted || wanted == chosen) continue;
    const Estimate& estimate = choice.estimates[id][*wanted];
    const std::string_view reason =
        !estimate.is_legal()          ? estimate.obstacle
        : chosen == Strategy::serial  ? "serial is for all arrays of a launch or for none"
        : chosen == Strategy::ordered ? "its old values must go by index"
                                      : "the other arrays leave it no room";
    throw ArgumentError{
        analysis.kernel.locate(estimate.culprit != Id::none ? estimate.culprit
                                                            : analysis.effects[id].atomic),
        fmt::format("the schedule gives '{}' the strategy {}, but {}",
                    analysis.kernel[id].shown_name(), name_of(*wanted), reason)};
  }
}

}  // namespace fetchop
