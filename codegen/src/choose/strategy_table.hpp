#pragma once

#include <span>

#include "choose/costs.hpp"

namespace fetchop {

/// What the chooser and `explain` know of one strategy. Its passes are in `atomics/passes.hpp`.
struct StrategyInfo {
  Strategy strategy;
  std::string_view title;
  std::string_view summary;
  /// Whether it is meant for this kind of device.
  bool (*suits)(const Analysis&);
  Estimator* estimate;
  /// It needs the items to be shared among few work-groups, which live as long as the step.
  bool needs_workers;
};

/// In the order of `Strategy`.
std::span<const StrategyInfo> all_strategies();

inline const StrategyInfo& info(Strategy strategy) {
  return all_strategies()[static_cast<u8>(strategy)];
}

}  // namespace fetchop
