#pragma once

#include "binding.hpp"
#include "fault_pages.hpp"
#include "fetchop/compiler/evaluate.hpp"
#include "scratch_pool.hpp"

namespace fetchop::detail {

/// A plan, built for one queue.
class Executable {
 public:
  Executable(Plan plan, const cl::Program& program);

  [[nodiscard]] const Plan& plan() const { return plan_; }
  /// The most lanes that the driver allows in a stage that wants more, if there is one.
  [[nodiscard]] std::optional<i64> lane_limit(const Device& device) const;
  [[nodiscard]] bool has_run() const { return has_run_; }

  struct Surroundings {
    const Context& context;
    cl_command_queue queue;
    ScratchPool& scratch;
    i64 scratch_budget;
    const FaultSlot& faults;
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
  /// The two buffers of `Plan::packs_arguments`.
  struct Packed {
    cl::Buffer values;
    cl_mem scratch = nullptr;
  };
  Packed take_scratch(const std::vector<Constant>& scalars, const HostValues& values,
                      const Surroundings& surroundings);
  void set_arguments(std::size_t stage, const std::vector<Constant>& scalars, const Packed& packed);

  Plan plan_;
  std::vector<cl::Kernel> kernels_;
  bool has_run_ = false;
  /// The buffer of each array symbol in the current launch.
  PerSymbol<cl_mem> buffers_;
};

}  // namespace fetchop::detail
