#include "queue_state.hpp"

#include "notifier.hpp"

namespace fetchop::detail {
namespace {

u64 new_sequence(const cl::CommandQueue& queue) {
  static std::atomic<u64> sequences = 0;
  const bool is_in_order =
      (query<CL_QUEUE_PROPERTIES>(queue) & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) == 0;
  return is_in_order ? ++sequences : 0;
}

}  // namespace

std::shared_ptr<QueueState> QueueState::make(std::shared_ptr<Context> context,
                                             cl::CommandQueue queue) {
  const std::shared_ptr<QueueState> state{new QueueState{std::move(context), std::move(queue)},
                                          DeleteUnlessForked{}};
  drain_at_exit(state);
  return state;
}

QueueState::QueueState(std::shared_ptr<Context> context, cl::CommandQueue queue)
    : context_{std::move(context)},
      queue_{std::move(queue)},
      sequence_{new_sequence(queue_)},
      is_timed_{(query<CL_QUEUE_PROPERTIES>(queue_) & CL_QUEUE_PROFILING_ENABLE) != 0},
      scratch_{*context_, sequence_ != 0},
      fault_pages_{context_} {}

QueueState::~QueueState() {
  if (!Notifier::is_this_thread()) {
    Notifier::instance().wait_for_actions_of(this);
    drain();
    return;
  }
  // A callback owned the last copy. Launches may be waiting for later callbacks, so the ledger is
  // closed by whichever ends last.
  try {
    for (const auto& launch : ledger_->open_launches())
      Notifier::instance().after(launch->event(), nullptr, [ledger = ledger_] {});
  } catch (const DeviceError&) {
    ledger_->close();
  }
}

QueueStatistics QueueState::statistics() {
  const ScratchPool::Statistics pool = scratch_.statistics();
  return {compiles_, array_allocations_ + pool.array_allocations, pool.scratch_allocations,
          pool.bytes};
}

std::shared_ptr<CompiledKernel> QueueState::compiled(const Kernel& kernel,
                                                     const LaunchOptions& options) {
  require_own_driver();
  return kernels_.find(
      kernel, options.target ? *options.target : context_->device().target(),
      {options.strategy, options.unchecked, options.keep_outputs, options.scratch_bytes,
       options.reproducible, options.ordered_tickets, options.schedule});
}

Executable& QueueState::executable(CompiledKernel& compiled, const Kernel& kernel,
                                   const Binding& binding) {
  return compiled.executable(kernel, binding.launch_arguments, *context_, compiles_);
}

cl::Buffer QueueState::allocate_array(i64 bytes) {
  require_own_driver();
  ++array_allocations_;
  return context_->allocate(bytes);
}

void QueueState::require_own(const AnyArray& array) const {
  if (array.details().buffer->context != context_->handle()())
    throw ArgumentError{"the array belongs to another OpenCL context than the queue"};
}

void QueueState::finish() {
  require_own_driver();
  // Rusticl's clFinish does not wait for what has been flushed already.
  ledger_->settle();
  check(queue_.finish(), "finish the queue's commands");
}

void QueueState::drain() noexcept {
  ledger_->close();
  context_->save_programs();
}

}  // namespace fetchop::detail
