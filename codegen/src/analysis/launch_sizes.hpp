#pragma once

#include "analysis/analysis.hpp"

namespace fetchop {

/// What the arguments of one launch say of its size and its work.
struct LaunchSizes {
  /// Throws an `ArgumentError` for an extent or bound that is negative or too large.
  LaunchSizes(const Analysis& analysis, const LaunchArguments& arguments);

  struct Array {
    /// A `vec3` is three cells, unless a reduction updates it as a unit.
    i64 cells = 0;
    i64 bytes = 0;
    /// The largest extent, or the number of scalars if that is more.
    i64 widest = 0;
    /// An estimate that takes every branch, and guesses trip counts that depend on data.
    double updates = 0;
    /// Those that stand under no branch and after no jump.
    double sure_updates = 0;
    /// The neighbouring cells that are updated one after another.
    double run = 1;
    /// For a float sum: the most operands that one cell can get. Infinite if data decides.
    double most_operands = 0;
  };

  i64 items = 1;
  /// The work-groups that would keep accumulators.
  i64 workers = 1;
  /// The operations that all items run, estimated as `updates` is.
  double operations = 0;
  /// The part of those that is `Analysis::Region::arithmetic`.
  double arithmetic = 0;
  /// No trip count had to be guessed.
  bool predictable = true;
  /// The largest extent, array, domain or offset.
  i64 largest = 0;
  PerSymbol<Array> arrays;
};

}  // namespace fetchop
