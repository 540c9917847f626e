#include "executor.hpp"

namespace fetchop {

using namespace detail;

Queue::Queue(const Device& device, Profiling profiling) {
  const auto context = Context::of(device);
  state_ = QueueState::make(
      context, context->make_queue(profiling == Profiling::on ? CL_QUEUE_PROFILING_ENABLE : 0));
}

Queue::Queue(cl_command_queue queue) {
  require_own_driver();
  if (queue == nullptr) throw ArgumentError{"the command queue is null"};
  const cl::CommandQueue adopted{queue, true};
  state_ = QueueState::make(
      Context::of(Device{query<CL_QUEUE_DEVICE>(adopted)()}, query<CL_QUEUE_CONTEXT>(adopted)()),
      adopted);
}

const Device& Queue::device() const { return state_->context()->device(); }
cl_context Queue::context() const { return state_->context()->handle()(); }
cl_command_queue Queue::handle() const { return state_->queue()(); }
QueueStatistics Queue::statistics() const { return state_->statistics(); }

i64 Queue::scratch_budget(const LaunchOptions& options) const {
  return options.scratch_bytes.value_or(
      (options.target ? *options.target : device().limits()).default_scratch_bytes());
}

Event Queue::launch(const Kernel& kernel, const std::vector<Argument>& arguments,
                    const LaunchOptions& options) {
  BoundStep step{*state_, kernel, arguments, options};
  step.compile();
  return Executor{*state_, options.wait_for}.run(step);
}

void Queue::prepare(const Kernel& kernel, const std::vector<Argument>& arguments,
                    const LaunchOptions& options) {
  BoundStep{*state_, kernel, arguments, options}.compile();
}

void Queue::validate(const Kernel& kernel, const std::vector<Argument>& arguments,
                     const LaunchOptions& options) {
  BoundStep{*state_, kernel, arguments, options}.validate();
}

std::string Queue::explain(const Kernel& kernel, const std::vector<Argument>& arguments,
                           const LaunchOptions& options) {
  return BoundStep{*state_, kernel, arguments, options}.explain();
}

std::vector<std::string> Queue::schedules(const Kernel& kernel,
                                          const std::vector<Argument>& arguments,
                                          const LaunchOptions& options) {
  return BoundStep{*state_, kernel, arguments, options}.schedules();
}

Event Queue::enqueue(const std::function<void(cl_command_queue)>& commands,
                     const std::vector<cl_event>& wait_for, const std::vector<ArrayUse>& uses) {
  return Executor{*state_, wait_for}.run(Commands{commands, uses});
}

void Queue::wait() {
  state_->finish();
  if (auto fault = state_->ledger().report_first_fault()) throw std::move(*fault);
}

void Queue::clear_fault() {
  state_->finish();
  state_->ledger().clear_reported_faults();
  Witness::this_thread()->accept_known_faults();
}

}  // namespace fetchop
