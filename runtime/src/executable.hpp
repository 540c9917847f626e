#pragma once

#include "binding.hpp"
#include "fault_pages.hpp"
#include "fetchop/compiler/evaluate.hpp"
#include "scratch_pool.hpp"

namespace fetchop::detail {

/// A plan, built for one queue. From `bind` to the launch's last command, the caller holds the
/// queue's lock, since setting a kernel's arguments is not thread-safe.
class Executable {
 public:
  Executable(Plan plan, const cl::Program& program);

  [[nodiscard]] const Plan& plan() const { return plan_; }
  /// The most lanes that the driver allows in a step that wants more, if there is one.
  [[nodiscard]] std::optional<i64> lane_limit(const Device& device) const;
  [[nodiscard]] bool has_run() const { return has_run_; }

  /// The values of the plan's symbols in one launch.
  struct Frame {
    Executable& code;
    const std::vector<Constant>& scalars;
    /// The two buffers of `Plan::packs_arguments`.
    cl::Buffer packed_values{};
    cl_mem packed_scratch = nullptr;
  };
  /// Computes the derived scalars into the binding, and takes the scratch arrays.
  Frame bind(Binding& binding, const FaultSlot& faults, ScratchPool::Lease& scratch,
             const Context& context);

  /// A step that is ready to be enqueued. One with no work-items is to be skipped.
  struct Range {
    cl_kernel kernel;
    std::size_t work_items;
    std::size_t lanes;
  };
  Range set_arguments(std::size_t step, const Frame& frame);

 private:
  /// One argument of an OpenCL kernel: an array, or a component of a scalar.
  struct Parameter {
    SymbolId array = SymbolId::none;
    Scalar type = Scalar::none;
    std::size_t slot = 0;
    /// What the kernel holds for a scalar. Drivers allocate at each change, and most launches
    /// repeat most values. A buffer's handle proves nothing, since a new one may get it again.
    std::optional<u64> bits{};
  };
  struct Step {
    cl::Kernel kernel;
    std::size_t lanes;
    std::vector<Parameter> parameters{};
  };

  void supply_layouts(Binding& binding);
  void take_scratch(const HostValues& values, ScratchPool::Lease& scratch, const Context& context,
                    Frame& frame);

  Plan plan_;
  std::vector<Step> steps_;
  bool has_run_ = false;
  /// The buffer of each array symbol in the current launch.
  PerSymbol<cl_mem> buffers_;
};

}  // namespace fetchop::detail
