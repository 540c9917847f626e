#pragma once

#include "binding.hpp"
#include "fault_log.hpp"
#include "scratch_pool.hpp"

namespace fetchop::detail {

/// A plan, built for one queue.
class Executable {
 public:
  Executable(Plan plan, const cl::Program& program);

  [[nodiscard]] const Plan& plan() const { return plan_; }
  /// The most lanes that the driver allows in a stage that wants more, if there is one.
  [[nodiscard]] std::optional<i64> lane_limit(const Device& device) const;
  void number_sites(u32 first) { first_site_ = first; }

  struct Surroundings {
    cl_command_queue queue;
    ScratchPool& scratch;
    i64 scratch_budget;
    const FaultLog& faults;
    /// If not null, it receives the first command.
    cl::Event* first;
  };

  /// Enqueues the stages, each after the one before. `last` is always the latest that has been
  /// enqueued, also if this throws. The caller holds the queue's lock, since setting a kernel's
  /// arguments is not thread-safe.
  void enqueue(Binding& binding, const Surroundings& surroundings,
               std::span<const cl_event> wait_for, cl::Event& last);

 private:
  void supply_layouts(Binding& binding);

  Plan plan_;
  std::vector<cl::Kernel> kernels_;
  u32 first_site_ = 0;
  /// The buffer of each array symbol in the current launch.
  PerSymbol<cl_mem> buffers_;
};

}  // namespace fetchop::detail
