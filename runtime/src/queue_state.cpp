#include "queue_state.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "exit_guard.hpp"

namespace fetchop::detail {
namespace {

/// Set while a callback runs or is destroyed. It may own the last copy of a queue, and a driver's
/// thread that waited for that queue would wait for itself.
thread_local int callback_depth = 0;

struct Notice {
  std::shared_ptr<FaultLog> faults;
  std::function<void(std::exception_ptr)> callback;
  FaultRecord record{};
};

void CL_CALLBACK deliver(cl_event /*event*/, cl_int status, void* pointer) {
  std::unique_ptr<Notice> notice{static_cast<Notice*>(pointer)};
  std::exception_ptr error;
  try {
    check(status, "run a launch");
    if (const auto fault = notice->faults->accept(notice->record))
      error = std::make_exception_ptr(*fault);
  } catch (const Error&) {
    error = std::current_exception();
  }
  ++callback_depth;
  notice->callback(error);
  notice.reset();
  --callback_depth;
}

}  // namespace

std::shared_ptr<QueueState> QueueState::make(std::shared_ptr<Context> context,
                                             cl::CommandQueue queue) {
  auto state = std::make_shared<QueueState>(std::move(context), std::move(queue));
  drain_at_exit(state);
  return state;
}

QueueState::QueueState(std::shared_ptr<Context> context, cl::CommandQueue queue)
    : context_{std::move(context)},
      queue_{std::move(queue)},
      in_order_{(query<CL_QUEUE_PROPERTIES>(queue_) & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) == 0},
      is_timed_{(query<CL_QUEUE_PROPERTIES>(queue_) & CL_QUEUE_PROFILING_ENABLE) != 0},
      faults_{std::make_shared<FaultLog>(context_)},
      scratch_{*context_, in_order_} {}

QueueStatistics QueueState::statistics() {
  const std::scoped_lock lock{mutex_};
  return {compiles_, array_allocations_, scratch_.allocations(), scratch_.bytes()};
}

std::shared_ptr<CompiledKernel> QueueState::compiled(const Kernel& kernel,
                                                     const LaunchOptions& options) {
  return kernels_.find(kernel, options.target ? *options.target : context_->device().target(),
                       {options.strategy, options.unchecked, options.keep_outputs,
                        options.scratch_bytes, options.reproducible, options.ordered_tickets});
}

Executable& QueueState::executable(CompiledKernel& compiled, const Kernel& kernel,
                                   const Binding& binding) {
  return compiled.executable(kernel, binding.situation, *context_, *faults_, compiles_);
}

Event QueueState::launch(const Kernel& kernel, std::span<const Argument> arguments,
                         const LaunchOptions& options) {
  const auto known = compiled(kernel, options);
  Binding binding{known->generator, arguments, context_->handle()()};
  Executable& code = executable(*known, kernel, binding);

  std::unique_lock lock{mutex_};
  if (!code.plan().sites.empty()) ++serial_;
  cl::Event first;
  cl::Event last;
  const auto account = [&] {
    scratch_.finish_launch(last);
    if (last() != nullptr) note_running(last);
  };
  try {
    code.enqueue(binding,
                 {queue_(), scratch_, known->generator.scratch_budget(), *faults_,
                  is_timed_ ? &first : nullptr},
                 options.wait_for, last);
  } catch (const DeviceError& error) {
    account();
    // Drivers understate a kernel's limit, so a user's own lane count is tried before it is judged.
    const auto limit =
        error.status() == CL_INVALID_WORK_GROUP_SIZE || error.status() == CL_OUT_OF_RESOURCES
            ? code.lane_limit(context_->device())
            : std::nullopt;
    if (!limit) throw;
    throw CapabilityError{
        kernel->locate(kernel->launch),
        fmt::format(
            "kernel '{}' needs {} lanes in a group, but the limit for it on this device is {}",
            kernel.name(), kernel->lanes(), *limit)};
  } catch (...) {
    account();
    throw;
  }
  account();
  Event event{shared_from_this(), std::exchange(last(), nullptr), serial_,
              std::exchange(first(), nullptr)};
  lock.unlock();
  check(queue_.flush(), "flush the queue");
  return event;
}

void QueueState::note_running(const cl::Event& event) {
  if (in_order_) running_.clear();
  running_.push_back(event);
  if (!in_order_ && running_.size() == running_.capacity()) std::erase_if(running_, has_ended);
}

Event QueueState::enqueue(const std::function<void(cl_command_queue)>& commands,
                          std::span<const cl_event> wait_for) {
  if (!wait_for.empty()) {
    check(clEnqueueBarrierWithWaitList(queue_(), static_cast<cl_uint>(wait_for.size()),
                                       wait_for.data(), nullptr),
          "enqueue a barrier");
  }
  cl::Event first;
  if (is_timed_) check(queue_.enqueueMarkerWithWaitList(nullptr, &first), "enqueue a marker");
  commands(queue_());
  const std::scoped_lock lock{mutex_};
  cl::Event marker;
  check(queue_.enqueueMarkerWithWaitList(nullptr, &marker), "enqueue a marker");
  note_running(marker);
  check(queue_.flush(), "flush the queue");
  return {shared_from_this(), std::exchange(marker(), nullptr), serial_,
          std::exchange(first(), nullptr)};
}

cl::Buffer QueueState::allocate_array(i64 bytes) {
  ++array_allocations_;
  return context_->allocate(bytes);
}

std::optional<Fault> QueueState::finish() {
  const std::vector<u32> unused_sites = faults_->unused();
  const auto [serial, running] = [this] {
    const std::scoped_lock lock{mutex_};
    return std::pair{serial_, running_};
  }();
  // Rusticl's clFinish does not wait for what has been flushed already.
  for (const cl::Event& event : running) {
    // A command that the caller has cancelled through its wait list has ended too.
    const cl_int status = event.wait();
    if (status != CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST) check(status, "run a launch");
  }
  check(queue_.finish(), "finish the queue's commands");
  auto fault = fault_after(serial);
  if (!fault) {
    verified_ = serial;
    faults_->forget(unused_sites);
  }
  return fault;
}

std::optional<Fault> QueueState::fault_after(u64 serial) {
  if (serial <= verified_) return faults_->known();
  auto fault = faults_->read();
  if (!fault && in_order_) verified_ = serial;
  return fault;
}

void QueueState::notify(cl_event launch, std::function<void(std::exception_ptr)> callback) {
  auto notice = std::make_unique<Notice>(Notice{faults_, std::move(callback)});
  const std::vector after{cl::Event{launch, true}};
  cl::Event read;
  std::unique_lock lock{mutex_};
  check(queue_.enqueueReadBuffer(faults_->buffer(), CL_FALSE, 0, sizeof(FaultRecord),
                                 &notice->record, &after, &read),
        "read the fault record");
  note_running(read);
  // A callback that is due runs at once, and may launch.
  lock.unlock();
  // The callback must come if this returns, and must not if it throws.
  if (const cl_int status = read.setCallback(CL_COMPLETE, deliver, notice.get());
      status != CL_SUCCESS) {
    // Until the read has ended, the driver may write to the notice.
    read.wait();
    fail(status, "set a callback");
  }
  std::ignore = notice.release();
  if (queue_.flush() != CL_SUCCESS) read.wait();
}

void QueueState::clear_fault() {
  if (finish()) faults_->clear();
}

void QueueState::drain() noexcept {
  if (callback_depth > 0) return;
  const std::scoped_lock lock{mutex_};
  for (const cl::Event& event : running_) event.wait();
  context_->save_programs();
}

}  // namespace fetchop::detail
