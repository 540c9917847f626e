#include "queue_state.hpp"

namespace fetchop {
namespace {

std::shared_ptr<_cl_event> owning(cl_event handle) {
  return handle == nullptr ? nullptr : std::shared_ptr<_cl_event>{handle, clReleaseEvent};
}

}  // namespace

Event::Event(std::shared_ptr<detail::QueueState> queue, cl_event handle, u64 serial, cl_event first)
    : queue_{std::move(queue)}, handle_{owning(handle)}, first_{owning(first)}, serial_{serial} {}

std::optional<Fault> Event::fault() const {
  cl_event last = handle();
  detail::check(clWaitForEvents(1, &last), "run a launch");
  return queue_->fault_after(serial_);
}

void Event::wait() const {
  if (auto found = fault()) throw std::move(*found);
}

void Event::on_completion(std::function<void(std::exception_ptr)> callback) const {
  queue_->notify(handle(), std::move(callback));
}

double Event::milliseconds() const {
  if (!first_) throw ArgumentError{"timings need a queue that was made with Profiling::on"};
  wait();
  const auto nanoseconds = [](cl_event event, cl_profiling_info moment) {
    cl_ulong time = 0;
    detail::check(clGetEventProfilingInfo(event, moment, sizeof time, &time, nullptr),
                  "time a launch");
    return time;
  };
  const cl_ulong start = nanoseconds(first_.get(), CL_PROFILING_COMMAND_START);
  return static_cast<double>(std::max(nanoseconds(handle(), CL_PROFILING_COMMAND_END), start) -
                             start) /
         1e6;
}

Event Event::since(const Event& earlier) const {
  Event longer = *this;
  longer.first_ = earlier.first_;
  return longer;
}

}  // namespace fetchop
