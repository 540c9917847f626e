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
  notices_.emplace(number, Notice{event, owner, nullptr});
  lock.unlock();
  // For an event that has ended, most drivers call back at once, and Oclgrind never does.
  const cl_int status =
      clSetEventCallback(event(), CL_COMPLETE, wake, std::bit_cast<void*>(number));
  const bool is_due = has_ended(event);
  lock.lock();
  if (status != CL_SUCCESS) {
    forget(number);
    fail(status, "set a callback");
  }
  notices_.at(number).action = std::move(action);
  if (is_due) due_.insert(number);
  has_work_.notify_one();
}

void Notifier::forget(std::uintptr_t number) {
  notices_.erase(number);
  due_.erase(number);
  has_served_.notify_all();
}

void CL_CALLBACK Notifier::wake(cl_event /*event*/, cl_int /*status*/, void* data) {
  Notifier& notifier = instance();
  const auto number = std::bit_cast<std::uintptr_t>(data);
  const std::scoped_lock lock{notifier.mutex_};
  if (notifier.notices_.contains(number)) notifier.due_.insert(number);
  notifier.has_work_.notify_one();
}

void Notifier::serve() {
  is_notifier_thread = true;
  std::unique_lock lock{mutex_};
  for (;;) {
    const auto due = std::ranges::find_if(
        due_, [this](std::uintptr_t number) { return notices_.at(number).action != nullptr; });
    if (due != due_.end()) {
      const std::uintptr_t number = *due;

      std::function<void()> action = std::exchange(notices_.at(number).action, nullptr);
      lock.unlock();
      action();
      action = nullptr;
      lock.lock();
      forget(number);
    } else if (notices_.empty()) {
      has_work_.wait(lock);
    } else if (has_work_.wait_for(lock, poll_interval) == std::cv_status::timeout) {
      find_cancelled(lock);
    }
  }
}

void Notifier::find_cancelled(std::unique_lock<std::mutex>& lock) {
  std::vector<std::pair<std::uintptr_t, const cl::Event*>> waiting;
  for (const auto& [number, notice] : notices_) {
    if (notice.action) waiting.emplace_back(number, &notice.event);
  }
  // A driver may hold an event's lock while it calls `wake`. Only this thread removes notices that
  // have their action.
  lock.unlock();
  std::erase_if(waiting, [](const auto& entry) { return !has_ended(*entry.second); });
  lock.lock();
  for (const auto& [number, event] : waiting) due_.insert(number);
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
