#include "process.hpp"

#ifndef _WIN32
#include <pthread.h>
#include <unistd.h>
#endif

#include <atomic>
#include <cstdlib>

#include "notifier.hpp"

namespace fetchop::detail {
namespace {

std::atomic<bool> has_forked = false;
std::atomic<bool> is_main_thread_guarded = false;

/// It is never destroyed, since it is used until the very end.
class Registry {
 public:
  static Registry& instance() {
    static auto* const registry = new Registry;
    return *registry;
  }

  void add(const std::shared_ptr<Drainable>& queue) {
    const std::scoped_lock lock{mutex_};
    std::erase_if(queues_, [](const auto& known) { return known.expired(); });
    queues_.push_back(queue);
  }

  std::vector<std::weak_ptr<Drainable>> queues() {
    const std::scoped_lock lock{mutex_};
    return queues_;
  }

 private:
  std::mutex mutex_;
  std::vector<std::weak_ptr<Drainable>> queues_;
};

void drain_all() {
  if (has_forked) return;
  // Callbacks come first, since they may launch.
  Notifier::instance().wind_down();
  for (const auto& known : Registry::instance().queues()) {
    if (const auto queue = known.lock()) queue->drain();
  }
}

bool is_main_thread() {
#ifdef __linux__
  return gettid() == getpid();
#else
  return false;
#endif
}

/// The main thread's thread-local objects are destroyed before all static ones, even those that a
/// driver has yet to construct.
void guard_if_main_thread() noexcept {
  struct Guard {
    Guard() { is_main_thread_guarded = true; }
    Guard(const Guard&) = delete;
    Guard& operator=(const Guard&) = delete;
    ~Guard() {
      drain_all();
      is_main_thread_guarded = false;
    }
  };
  if (!is_main_thread()) return;
  thread_local const Guard guard;
}

/// Most libraries are loaded by the main thread, which may never call them afterwards.
[[maybe_unused]] const bool is_guarded_since_loading = (guard_if_main_thread(), true);

}  // namespace

bool is_forked_child() { return has_forked; }

void require_own_driver() {
#ifndef _WIN32
  [[maybe_unused]] static const int watches_forks =
      pthread_atfork(nullptr, nullptr, [] { has_forked = true; });
#endif
  if (!has_forked) return;
  throw DeviceError{
      "OpenCL cannot be used in a process that was forked after its parent had used it; fork "
      "before "
      "the first use of a device, or start the child with exec"};
}

void drain_at_exit(const std::shared_ptr<Drainable>& queue) { Registry::instance().add(queue); }

bool guard_exit() {
  guard_if_main_thread();
  // For `exit` on any other thread. Handlers run last first, so this one comes before the static
  // objects that the driver has constructed so far. It makes few after its first compiles.
  constexpr int max_handlers = 32;
  static std::atomic<int> handlers = 0;
  if (handlers++ < max_handlers) std::atexit(drain_all);
  return is_main_thread_guarded;
}

}  // namespace fetchop::detail
