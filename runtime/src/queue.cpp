#include "queue_state.hpp"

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
  return state_->launch(kernel, arguments, options);
}

void Queue::prepare(const Kernel& kernel, const std::vector<Argument>& arguments,
                    const LaunchOptions& options) {
  const auto compiled = state_->compiled(kernel, options);
  state_->executable(*compiled, kernel,
                     Binding{compiled->generator, arguments, context(), options});
}

void Queue::validate(const Kernel& kernel, const std::vector<Argument>& arguments,
                     const LaunchOptions& options) {
  const auto compiled = state_->compiled(kernel, options);
  const Binding binding{compiled->generator, arguments, context(), options};
  compiled->generator.require_capabilities(compiled->generator.choose(binding.situation));
}

std::string Queue::explain(const Kernel& kernel, const std::vector<Argument>& arguments,
                           const LaunchOptions& options) {
  const auto compiled = state_->compiled(kernel, options);
  return compiled->generator.explain(
      Binding{compiled->generator, arguments, context(), options}.situation);
}

Event Queue::enqueue(const std::function<void(cl_command_queue)>& commands,
                     const std::vector<cl_event>& wait_for, const std::vector<ArrayUse>& uses) {
  ArrayUses arrays;
  for (const auto& [array, usage] : uses) arrays.add(array.details(), usage);
  return state_->enqueue(commands, wait_for, arrays);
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
