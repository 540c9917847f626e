#include "notifier.hpp"
#include "queue_state.hpp"

namespace fetchop {
namespace {

/// Waits for the launches. A fault of their own is reported every time, but one that they have
/// inherited only until the thread has accepted it.
std::optional<Fault> fault_of(const detail::Outcomes& earlier,
                              const std::shared_ptr<detail::Outcome>& last,
                              const std::shared_ptr<detail::Witness>& witness) {
  detail::check(last->event().wait(), "run a launch");
  detail::Outcome::resolve({&last, 1});
  detail::Outcome::resolve(earlier);
  std::optional<Fault> first;
  const auto consider = [&](const detail::Outcome& launch) {
    if (!first) first = launch.report_unaccepted(witness);
    // The launches are one to the caller, so being told of one fault is being told of all.
    if (const auto failure = launch.own_failure()) {
      const Fault& fault = failure->report_to(witness);
      if (!first) first = fault;
    }
  };
  for (const auto& launch : earlier) consider(*launch);
  consider(*last);
  return first;
}

std::shared_ptr<_cl_event> owning(cl_event handle) {
  return handle == nullptr ? nullptr : std::shared_ptr<_cl_event>{handle, clReleaseEvent};
}

}  // namespace

Event::Event(std::shared_ptr<detail::QueueState> queue, detail::Outcomes earlier_launches,
             std::shared_ptr<detail::Outcome> launch, cl_event first)
    : queue_{std::move(queue)},
      launch_{std::move(launch)},
      earlier_launches_{std::move(earlier_launches)},
      first_{owning(first)} {}

cl_event Event::handle() const { return launch_->event()(); }

std::optional<Fault> Event::fault() const {
  detail::require_own_driver();
  return fault_of(earlier_launches_, launch_, detail::Witness::this_thread());
}

void Event::wait() const {
  if (auto found = fault()) throw std::move(*found);
}

void Event::on_completion(std::function<void(std::exception_ptr)> callback) const {
  detail::require_own_driver();
  // It must not hold the queue, whose end waits for it.
  detail::Notifier::instance().after(
      launch_->event(), queue_.get(),
      [earlier = earlier_launches_, last = launch_, witness = detail::Witness::this_thread(),
       callback = std::move(callback)] {
        std::exception_ptr error;
        try {
          if (const auto fault = fault_of(earlier, last, witness))
            error = std::make_exception_ptr(*fault);
        } catch (const DeviceError&) {
          error = std::current_exception();
        }
        callback(error);
      });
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

}  // namespace fetchop
