#pragma once

#include <atomic>

#include "fetchop/runtime/queue.hpp"
#include "history.hpp"
#include "kernel_cache.hpp"
#include "ledger.hpp"
#include "process.hpp"

namespace fetchop::detail {

/// What the copies of a `Queue`, and its events, share.
class QueueState final : public Drainable, public std::enable_shared_from_this<QueueState> {
 public:
  static std::shared_ptr<QueueState> make(std::shared_ptr<Context> context, cl::CommandQueue queue);
  QueueState(std::shared_ptr<Context> context, cl::CommandQueue queue);
  QueueState(const QueueState&) = delete;
  QueueState& operator=(const QueueState&) = delete;
  ~QueueState();

  [[nodiscard]] const std::shared_ptr<Context>& context() const { return context_; }
  [[nodiscard]] const cl::CommandQueue& queue() const { return queue_; }
  Ledger& ledger() { return *ledger_; }
  QueueStatistics statistics();

  std::shared_ptr<CompiledKernel> compiled(const Kernel& kernel, const LaunchOptions& options);
  Executable& executable(CompiledKernel& compiled, const Kernel& kernel, const Binding& binding);
  Event launch(const Kernel& kernel, std::span<const Argument> arguments,
               const LaunchOptions& options);
  Event enqueue(const std::function<void(cl_command_queue)>& commands,
                std::span<const cl_event> wait_for, const ArrayUses& uses);
  cl::Buffer allocate_array(i64 bytes);

  /// Waits for everything on the queue.
  void finish();
  /// Waits for our own launches, prints their unseen faults, and saves what they compiled.
  void drain() noexcept override;

 private:
  std::shared_ptr<Context> context_;
  cl::CommandQueue queue_;
  /// As for an `Outcome`: 0 on an out-of-order queue.
  u64 sequence_;
  bool is_timed_;
  std::shared_ptr<Ledger> ledger_ = std::make_shared<Ledger>();
  KernelCache kernels_;
  std::atomic<u64> compiles_ = 0;
  std::atomic<u64> array_allocations_ = 0;

  /// Guards the members below, and keeps the stages of one launch together.
  std::mutex mutex_;
  ScratchPool scratch_;
  FaultPages fault_pages_;
};

}  // namespace fetchop::detail
