#pragma once

#include "fetchop/runtime/launch.hpp"

namespace fetchop {

/// Launches that share arrays, each of which starts after the one before on any kind of queue.
class Chain {
 public:
  /// The next launch also waits for what `options` waits for.
  void start(const LaunchOptions& options) {
    options_ = options;
    is_under_way_ = false;
  }
  /// `launch` takes the options, and returns its event.
  template <class Launch>
  void then(const Launch& launch) {
    if (last_) options_.wait_for.push_back(*last_);
    const Event done = launch(std::as_const(options_));
    last_ = std::exchange(is_under_way_, true) ? done.since(last_.value()) : done;
    options_.wait_for.clear();
  }

  /// Timed from the first launch after `start`.
  [[nodiscard]] const std::optional<Event>& last() const { return last_; }

 private:
  LaunchOptions options_;
  std::optional<Event> last_;
  bool is_under_way_ = false;
};

}  // namespace fetchop
