#pragma once

#include "fetchop/runtime/queue.hpp"
#include "kernel_cache.hpp"

namespace fetchop::detail {

/// What the copies of a `Queue`, and its events, share.
class QueueState : public std::enable_shared_from_this<QueueState> {
 public:
  static std::shared_ptr<QueueState> make(std::shared_ptr<Context> context, cl::CommandQueue queue);

  QueueState(std::shared_ptr<Context> context, cl::CommandQueue queue);
  QueueState(const QueueState&) = delete;
  QueueState& operator=(const QueueState&) = delete;
  ~QueueState() { drain(); }

  [[nodiscard]] const Context& context() const { return *context_; }
  [[nodiscard]] const cl::CommandQueue& queue() const { return queue_; }
  QueueStatistics statistics();

  std::shared_ptr<CompiledKernel> compiled(const Kernel& kernel, const LaunchOptions& options);
  Executable& executable(CompiledKernel& compiled, const Kernel& kernel, const Binding& binding);
  Event launch(const Kernel& kernel, std::span<const Argument> arguments,
               const LaunchOptions& options);

  Event enqueue(const std::function<void(cl_command_queue)>& commands,
                std::span<const cl_event> wait_for);
  cl::Buffer allocate_array(i64 bytes);

  /// Waits for everything on the queue.
  std::optional<Fault> finish();
  /// The queue's fault, now that the launch with this serial number has ended.
  std::optional<Fault> fault_after(u64 serial);
  void notify(cl_event launch, std::function<void(std::exception_ptr)> callback);
  void clear_fault();

  /// Waits for our own launches, whatever becomes of them, and saves what they compiled.
  void drain() noexcept;

 private:
  void note_running(const cl::Event& event);

  std::shared_ptr<Context> context_;
  cl::CommandQueue queue_;
  bool in_order_;
  bool is_timed_;
  std::shared_ptr<FaultLog> faults_;
  KernelCache kernels_;
  std::atomic<u64> compiles_ = 0;
  std::atomic<u64> array_allocations_ = 0;

  /// Guards the members below, and keeps the stages of one launch together.
  std::mutex mutex_;
  ScratchPool scratch_;
  /// The launches that may still be running; in order, only the last.
  std::vector<cl::Event> running_;
  /// A launch's serial number counts the launches with checks, up to and including itself.
  u64 serial_ = 0;
  /// Up to this serial number, no launch has faulted.
  std::atomic<u64> verified_ = 0;
};

}  // namespace fetchop::detail
