#pragma once

#include "analysis/launch_sizes.hpp"

namespace fetchop {

/// One array of one launch, for which strategies are estimated.
struct ArrayInLaunch {
  const Analysis& analysis;
  const LaunchSizes& sizes;
  SymbolId array;
  const Layout& layout;
  /// What earlier arrays have left of the scratch budget.
  i64 scratch_left = 0;
  /// The cells that its tile could hold.
  i64 tile_cells = 0;
  /// Some two arguments of the launch overlap.
  bool any_overlap = false;

  [[nodiscard]] const MachineModel& model() const { return analysis.model(); }
  [[nodiscard]] const Symbol& symbol() const { return analysis.kernel[array]; }
  [[nodiscard]] const ArrayEffects& effects() const { return analysis.effects[array]; }
  [[nodiscard]] Scalar type() const { return symbol().type.scalar; }
  [[nodiscard]] i64 cells() const { return sizes.arrays[array].cells; }
  [[nodiscard]] i64 bytes() const { return sizes.arrays[array].bytes; }
  [[nodiscard]] i64 cell_bytes() const { return cell_width(symbol()) * bytes_of(type()); }
  [[nodiscard]] double updates() const { return sizes.arrays[array].updates; }
  [[nodiscard]] double workers() const { return static_cast<double>(sizes.workers); }
};

/// What one strategy would cost for one array, or why it cannot be used. Making one allocates
/// nothing, since that happens at every launch with new sizes.
struct Estimate {
  /// Why the strategy cannot be used; empty if it can.
  std::string_view obstacle{};
  /// The node that the obstacle speaks of, if any.
  Id culprit = Id::none;
  /// In the units of `MachineModel`.
  double cost = 0;
  i64 scratch_bytes = 0;
  /// As in `Schedule::Array`.
  i64 most_cells = max_extent;

  static Estimate refused(std::string_view why, Id where = Id::none) { return {why, where}; }
  static Estimate costs(double units, i64 scratch = 0, i64 most_cells = max_extent) {
    return {{}, Id::none, units, scratch, most_cells};
  }

  [[nodiscard]] bool is_legal() const { return obstacle.empty(); }
};

/// One for each strategy.
class Estimates {
 public:
  Estimate& operator[](Strategy strategy) { return all_[static_cast<u8>(strategy)]; }
  const Estimate& operator[](Strategy strategy) const { return all_[static_cast<u8>(strategy)]; }

 private:
  std::array<Estimate, strategy_names.size()> all_{};
};

}  // namespace fetchop
