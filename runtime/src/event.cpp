#include <chrono>
#include <thread>

#include "queue_state.hpp"

namespace fetchop {

Event::Event(const Event& other) : Event{other.queue_, other.handle_, other.serial_} {
  if (handle_ != nullptr) clRetainEvent(handle_);
}

Event& Event::operator=(Event other) noexcept {
  std::swap(queue_, other.queue_);
  std::swap(handle_, other.handle_);
  serial_ = other.serial_;
  return *this;
}

Event::~Event() {
  if (handle_ != nullptr) clReleaseEvent(handle_);
}

std::optional<Fault> Event::fault() const {
  // Going to sleep and waking up takes longer than a small launch does.
  const cl::Event event{handle_, true};
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::microseconds{60};
  while (!detail::has_ended(event) && std::chrono::steady_clock::now() < deadline)
    std::this_thread::yield();
  detail::check(clWaitForEvents(1, &handle_), "run a launch");
  return queue_->fault_after(serial_);
}

void Event::wait() const {
  if (auto found = fault()) throw std::move(*found);
}

void Event::on_completion(std::function<void(std::exception_ptr)> callback) const {
  queue_->notify(handle_, std::move(callback));
}

}  // namespace fetchop
