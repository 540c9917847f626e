#pragma once

#include <algorithm>
#include <vector>

#include "fetchop/expr/type.hpp"

namespace fetchop::bench {

/// Each pilot run has this many times the items of the one before.
inline constexpr i64 pilot_step = 16;
inline constexpr i64 fewest_items = 128;

/// The sizes that lead up to `items`, smallest first.
inline std::vector<i64> pilot_sizes(i64 items) {
  std::vector<i64> sizes;
  while ((items /= pilot_step) >= fewest_items) sizes.insert(sizes.begin(), items);
  return sizes;
}

/// A contender's time at the next size, from its `times` at the pilot sizes so far.
///
/// The first time is taken for fixed cost, such as clearing the output. The rest grows with the
/// items, or as fast as it last did, up to their square: a compare-and-swap loop retries more often
/// as more lanes join in.
inline double forecast(const std::vector<double>& times) {
  const double fixed = std::ranges::min(times);
  const double latest = times.back() - fixed;
  const double before = times.size() > 2 ? times[times.size() - 2] - fixed : 0;
  constexpr double linear = pilot_step;
  // A difference that is small beside the fixed cost is noise, and shows no trend.
  const double growth =
      before > fixed / 4 ? std::clamp(latest / before, linear, linear * linear) : linear;
  return fixed + latest * growth;
}

}  // namespace fetchop::bench
