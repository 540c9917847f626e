#pragma once

#include <algorithm>
#include <chrono>
#include <functional>
#include <vector>

namespace fetchop::bench {

inline double milliseconds(const std::function<void()>& run) {
  const auto start = std::chrono::steady_clock::now();
  run();
  return std::chrono::duration<double, std::milli>{std::chrono::steady_clock::now() - start}
      .count();
}

/// The better of two runs after a warm-up, or the only one if that is long enough to be sure of.
inline double rough_milliseconds(const std::function<void()>& run) {
  run();
  const double first = milliseconds(run);
  return first > 1000 ? first : std::min(first, milliseconds(run));
}

/// The median time of each function, all of which have been warmed up. They take turns, so that a
/// noisy moment hits all alike. Each runs for about a third of a second, and at least three times
/// unless one run takes a second. `on_turn` is told whose turn comes next.
inline std::vector<double> median_milliseconds(
    const std::vector<std::function<void()>>& runs,
    const std::function<void(std::size_t)>& on_turn = [](std::size_t) {}) {
  constexpr double turn_ms = 100;
  std::vector<std::vector<double>> times(runs.size());
  for (int round = 0; round < 3; ++round) {
    for (std::size_t at = 0; at < runs.size(); ++at) {
      if (round > 0 && times[at].front() > 1000) continue;
      on_turn(at);
      for (double spent = 0; spent < turn_ms;)
        spent += times[at].emplace_back(milliseconds(runs[at]));
    }
  }
  std::vector<double> medians;
  for (std::vector<double>& samples : times) {
    std::ranges::sort(samples);
    medians.push_back(samples[samples.size() / 2]);
  }
  return medians;
}

}  // namespace fetchop::bench
