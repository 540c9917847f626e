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
  /// As for an `Outcome`: 0 on an out-of-order queue.
  [[nodiscard]] u64 sequence() const { return sequence_; }
  [[nodiscard]] bool is_timed() const { return is_timed_; }
  Ledger& ledger() { return *ledger_; }
  ScratchPool& scratch() { return scratch_; }
  QueueStatistics statistics();

  std::shared_ptr<CompiledKernel> compiled(const Kernel& kernel, const LaunchOptions& options);
  Executable& executable(CompiledKernel& compiled, const Kernel& kernel, const Binding& binding);
  cl::Buffer allocate_array(i64 bytes);
  /// Throws an `ArgumentError` unless the array belongs to the queue's context.
  void require_own(const AnyArray& array) const;

  /// Held while one launch is enqueued, which keeps its commands together.
  std::mutex& launching() { return launching_; }
  /// The caller holds `launching`.
  FaultSlot take_fault_slot() { return fault_pages_.take(); }

  /// Waits for everything on the queue.
  void finish();
  /// Waits for our own launches, prints their unseen faults, and saves what they compiled.
  void drain() noexcept override;

 private:
  std::shared_ptr<Context> context_;
  cl::CommandQueue queue_;
  u64 sequence_;
  bool is_timed_;
  std::shared_ptr<Ledger> ledger_ = std::make_shared<Ledger>();
  KernelCache kernels_;
  std::atomic<u64> compiles_ = 0;
  std::atomic<u64> array_allocations_ = 0;
  ScratchPool scratch_;
  std::mutex launching_;
  FaultPages fault_pages_;
};

}  // namespace fetchop::detail
