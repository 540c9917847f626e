#pragma once

#include "analysis.hpp"

namespace fetchop {

/// The sizes of one launch.
struct LaunchSizes {
  LaunchSizes(const Analysis& analysis, const LaunchArguments& situation);

  struct Array {
    /// Scalars, so three to a `vec3`.
    i64 cells = 0;
    /// The largest extent, or `cells` if that is more.
    i64 widest = 0;
    /// An estimate that takes every branch, and guesses trip counts that depend on data.
    double updates = 0;
    /// Those that stand under no branch and after no jump.
    double sure_updates = 0;
    /// The neighbouring scalars that are updated one after another.
    double run = 1;
    /// For a float sum: the most operands that one cell can get. Infinite if data decides.
    double most_operands = 0;
  };

  i64 items = 1;
  /// The work-groups that would keep copies.
  i64 workers = 1;
  /// Nodes run, estimated as `updates` is.
  double steps = 0;
  /// No trip count had to be guessed.
  bool predictable = true;
  /// The largest extent, array, domain or offset.
  i64 largest = 0;
  PerSymbol<Array> arrays;

  [[nodiscard]] i64 bytes_of(const KernelData& kernel, SymbolId array) const {
    return arrays[array].cells * fetchop::bytes_of(kernel[array].type.scalar);
  }
};

/// One array of one launch, for strategies to assess.
struct ArrayInLaunch {
  const Analysis& analysis;
  const LaunchSizes& workload;
  SymbolId array;
  const Layout& layout;
  /// What earlier arrays have left of the scratch budget.
  i64 scratch_left;
  /// The cells that a local copy of each array can hold.
  i64 local_capacity;
  /// Some two arguments of the launch overlap.
  bool any_overlap;

  [[nodiscard]] const ArrayEffects& effects() const { return analysis.effects[array]; }
  [[nodiscard]] Scalar type() const { return analysis.kernel[array].type.scalar; }
  [[nodiscard]] i64 cells() const { return workload.arrays[array].cells; }
  [[nodiscard]] double updates() const { return workload.arrays[array].updates; }
};

/// What a strategy says of a case. It allocates nothing, since it is asked at every launch.
struct Estimate {
  /// Why the strategy cannot be used; empty if it can.
  std::string_view obstacle{};
  /// The node that the obstacle speaks of, if any.
  Id culprit = Id::none;
  /// In units of one plain update of a cell in cache.
  double cost = 0;
  i64 scratch_bytes = 0;

  static Estimate refused(std::string_view why, Id where = Id::none) { return {why, where}; }
  static Estimate costs(double units, i64 scratch = 0) { return {{}, Id::none, units, scratch}; }
  [[nodiscard]] bool is_legal() const { return obstacle.empty(); }
};

using Estimates = std::array<Estimate, strategy_names.size()>;

/// Picks the cheapest legal strategy for each array. `estimates`, if given, receives the reasons.
Variant choose_variant(const Analysis& analysis, const LaunchArguments& situation,
                       const LaunchSizes& workload, PerSymbol<Estimates>* estimates = nullptr);

std::string explain_choice(const Analysis& analysis, const LaunchArguments& situation,
                           const LaunchSizes& workload);

}  // namespace fetchop
