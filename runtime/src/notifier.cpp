#include "notifier.hpp"

#include <algorithm>
#include <bit>
#include <thread>
#include <utility>

namespace fetchop::detail {
namespace {

/// How soon a cancelled command is noticed.
constexpr std::chrono::milliseconds poll_interval{100};

thread_local bool is_notifier_thread = false;

}  // namespace

Notifier& Notifier::instance() {
  static auto* const notifier = new Notifier;
  return *notifier;
}

bool Notifier::is_this_thread() { return is_notifier_thread; }

void Notifier::after(const cl::Event& event, const void* owner, std::function<void()> action) {
  std::unique_lock lock{mutex_};
  if (is_winding_down_ && is_this_thread()) return;
  if (!has_thread_) std::thread{[this] { serve(); }}.detach();
  has_thread_ = true;
  const std::uintptr_t number = next_number_++;
  lock.unlock();
  // For an event that has ended, the driver calls back at once, before the notice is there.
  check(clSetEventCallback(event(), CL_COMPLETE, wake, std::bit_cast<void*>(number)),
        "set a callback");
  lock.lock();
  notices_.emplace(number, Notice{event, owner, std::move(action)});
  has_work_.notify_one();
}

void CL_CALLBACK Notifier::wake(cl_event /*event*/, cl_int /*status*/, void* number) {
  Notifier& notifier = instance();
  const std::scoped_lock lock{notifier.mutex_};
  notifier.due_.push_back(std::bit_cast<std::uintptr_t>(number));
  notifier.has_work_.notify_one();
}

void Notifier::serve() {
  is_notifier_thread = true;
  std::unique_lock lock{mutex_};
  for (;;) {
    const auto due = std::ranges::find_if(
        due_, [this](std::uintptr_t number) { return notices_.contains(number); });
    if (due != due_.end()) {
      const std::uintptr_t number = *due;
      due_.erase(due);
      std::function<void()> action = std::exchange(notices_.at(number).action, nullptr);
      lock.unlock();
      action();
      action = nullptr;
      lock.lock();
      notices_.erase(number);
      has_served_.notify_all();
    } else if (notices_.empty()) {
      has_work_.wait(lock);
    } else if (has_work_.wait_for(lock, poll_interval) == std::cv_status::timeout) {
      find_cancelled(lock);
    }
  }
}

void Notifier::find_cancelled(std::unique_lock<std::mutex>& lock) {
  std::vector<std::pair<std::uintptr_t, cl_event>> waiting;
  for (const auto& [number, notice] : notices_) waiting.emplace_back(number, notice.event());
  // A driver may hold an event's lock while it calls `wake`. Only this thread removes notices.
  lock.unlock();
  std::erase_if(waiting, [](const auto& entry) {
    cl_int status = CL_COMPLETE;
    clGetEventInfo(entry.second, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status,
                   nullptr);
    return status >= CL_COMPLETE;
  });
  lock.lock();
  for (const auto& [number, event] : waiting) due_.push_back(number);
}

void Notifier::wait_for_actions_of(const void* owner) {
  std::unique_lock lock{mutex_};
  has_served_.wait(lock, [&] {
    return std::ranges::none_of(notices_,
                                [&](const auto& entry) { return entry.second.owner == owner; });
  });
}

void Notifier::wind_down() {
  std::unique_lock lock{mutex_};
  is_winding_down_ = true;
  const std::uintptr_t first_late = next_number_;
  if (!is_this_thread())
    has_served_.wait(lock,
                     [&] { return notices_.empty() || notices_.begin()->first >= first_late; });
}

}  // namespace fetchop::detail
