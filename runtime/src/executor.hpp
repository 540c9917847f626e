#pragma once

#include "bound_step.hpp"

namespace fetchop::detail {

/// Puts one run of a program on a queue, with each command after the one before on any kind of
/// queue. A step that launches a source kernel runs the lowered program of its plan in turn.
///
/// Each launch or library call gets an `Outcome`, which its arrays and the queue's ledger learn of.
/// Whatever could refuse a step has been done by `BoundStep::compile`.
class Executor {
 public:
  /// The first command waits for `wait_for`. A fault names `call` if its check has no line of its
  /// own, as in ready-made operators.
  explicit Executor(QueueState& queue, std::span<const cl_event> wait_for = {}, Location call = {});

  // An executor serves for one of these.

  /// `steps` has one for each of the program's.
  Event run(const Program& program, std::span<BoundStep> steps);
  Event run(BoundStep& step);
  Event run(const Commands& commands);
  /// Sets a buffer to zero, which also rids it of the faults of its earlier contents.
  void clear(const std::shared_ptr<const Buffer>& buffer);

 private:
  /// What gives a program's steps their arguments, for source kernels or for lowered ones.
  using Frame = std::variant<std::span<BoundStep>, const Executable::Frame*>;

  void run_steps(const Program& program, const Frame& frame);
  void run_step(BoundStep& step);
  void launch(BoundStep& step);
  void call_library(const Commands& commands);
  void enqueue_kernel(const Executable::Frame& frame, std::size_t step);

  /// Has the next command wait for the launches that it conflicts with. Returns those whose results
  /// it reads.
  Outcomes await(const ArrayUses::Claim& claim);
  /// `command` takes the last three arguments of an OpenCL call: a wait list and a new event.
  template <class Command>
  void enqueue(std::string_view action, Command command);
  /// Makes one launch of the commands since the last one.
  void record(const ArrayUses::Claim& claim, Outcome::Checks checks, Outcomes sources);
  Event finish();

  QueueState& queue_;
  Location call_;
  bool waits_for_caller_;
  /// As in `Outcome::Checks`.
  u64 run_ = 0;
  /// What the next command waits for, beside the one before it.
  std::vector<cl_event> wait_list_;
  /// Keeps the events of that list alive.
  Outcomes awaited_;
  /// Kept only on a queue that is timed.
  cl::Event first_command_;
  /// The latest command that is not recorded yet.
  cl::Event last_command_;
  std::shared_ptr<Outcome> last_launch_;
  Outcomes earlier_launches_;
};

}  // namespace fetchop::detail
