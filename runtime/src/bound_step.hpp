#pragma once

#include "fetchop/runtime/arguments.hpp"
#include "fetchop/runtime/routine.hpp"
#include "queue_state.hpp"

namespace fetchop::detail {

/// A source kernel, or the library call that stands for it, with arguments that have been checked.
/// The kernel and the arguments must outlive it.
class BoundStep {
 public:
  /// With a caller's arguments, by position or by name.
  BoundStep(QueueState& queue, const Kernel& kernel, std::span<const Argument> arguments,
            const LaunchOptions& options, Ordering ordering = Ordering::as_launched);
  /// With those of its program, whose temporaries have taken `scratch_in_use` of the budget.
  BoundStep(const Queue& queue, const Program::Step& step, const BoundArguments& arguments,
            const LaunchOptions& options, i64 scratch_in_use);

  /// Throws what `compile` would for the arguments, and compiles nothing.
  void validate() const;
  /// Gets it ready for the executor. After this, nothing is left that could refuse it.
  void compile();
  [[nodiscard]] std::string explain() const;
  [[nodiscard]] std::vector<std::string> schedules() const {
    return compiled_->generator.schedules(binding_.launch_arguments);
  }

 private:
  friend class Executor;

  QueueState& queue_;
  const Kernel& kernel_;
  std::shared_ptr<CompiledKernel> compiled_;
  Binding binding_;
  const LibraryCall* call_ = nullptr;
  /// Once it is compiled, it has either the library's commands or code of its own.
  std::optional<Commands> commands_;
  Executable* code_ = nullptr;
};

/// All steps of a program of source kernels. `arguments` has its temporaries too.
std::vector<BoundStep> bind_steps(const Queue& queue, const Program& program,
                                  const BoundArguments& arguments, const LaunchOptions& options,
                                  i64 scratch_in_use);

}  // namespace fetchop::detail
