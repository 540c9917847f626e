#pragma once

#include <condition_variable>

#include <functional>
#include <map>
#include <mutex>
#include <set>

#include "opencl.hpp"

namespace fetchop::detail {

/// Runs functions once events have ended, on one thread of its own. A driver's own threads may not
/// wait for anything, and some drivers never call back for a cancelled command.
class Notifier {
 public:
  /// It is never destroyed, since its thread lasts as long as the process.
  static Notifier& instance();

  /// `action` runs if this returns, and does not if it throws.
  void after(const cl::Event& event, const void* owner, std::function<void()> action);
  /// Waits until the actions of `owner` have run and are destroyed.
  void wait_for_actions_of(const void* owner);
  /// Waits for all actions. What they ask for in turn is dropped, so that a chain of them ends.
  void wind_down();
  [[nodiscard]] static bool is_this_thread();

 private:
  struct Notice {
    cl::Event event;
    const void* owner;
    /// Empty until the driver has taken the callback, and while it runs.
    std::function<void()> action;
  };

  static void CL_CALLBACK wake(cl_event event, cl_int status, void* data);
  void forget(std::uintptr_t number);
  [[noreturn]] void serve();
  void find_cancelled(std::unique_lock<std::mutex>& lock);

  std::mutex mutex_;
  std::condition_variable has_work_;
  std::condition_variable has_served_;
  std::map<std::uintptr_t, Notice> notices_;
  std::set<std::uintptr_t> due_;
  std::uintptr_t next_number_ = 0;
  bool has_thread_ = false;
  bool is_winding_down_ = false;
};

}  // namespace fetchop::detail
