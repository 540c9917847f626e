#include "exit_guard.hpp"

namespace fetchop::detail {
namespace {

class Registry {
 public:
  static Registry& instance() {
    static Registry registry;
    return registry;
  }

  void add(const std::shared_ptr<QueueState>& queue) {
    const std::scoped_lock lock{mutex_};
    std::erase_if(queues_, [](const auto& known) { return known.expired(); });
    queues_.push_back(queue);
  }

  std::vector<std::shared_ptr<QueueState>> alive() {
    const std::scoped_lock lock{mutex_};
    std::vector<std::shared_ptr<QueueState>> found;
    for (const auto& known : queues_) {
      if (auto queue = known.lock()) found.push_back(std::move(queue));
    }
    return found;
  }

 private:
  std::mutex mutex_;
  std::vector<std::weak_ptr<QueueState>> queues_;
};

/// A static `Queue` would wait too late, but the main thread's thread-local objects are destroyed
/// before all static ones.
struct ExitGuard {
  ExitGuard() = default;
  ExitGuard(const ExitGuard&) = delete;
  ExitGuard& operator=(const ExitGuard&) = delete;
  ~ExitGuard() {
    for (const auto& queue : Registry::instance().alive()) queue->drain();
  }
};

/// Initialised when the library is loaded, and so on the main thread.
[[maybe_unused]] const ExitGuard* const main_thread_guard = []() noexcept {
  thread_local const ExitGuard guard;
  return &guard;
}();

}  // namespace

void drain_at_exit(const std::shared_ptr<QueueState>& queue) { Registry::instance().add(queue); }

}  // namespace fetchop::detail
