// Launching a program of source kernels with a caller's arguments.

#include <fmt/format.h>

#include "executor.hpp"
#include "temporaries.hpp"

namespace fetchop {

using namespace detail;

namespace {

/// A program's steps, bound to the caller's arguments and to temporaries from the queue's pool.
class BoundProgram {
 public:
  BoundProgram(const Queue& queue, const Program& program, std::span<const Argument> given,
               const LaunchOptions& options) {
    const KernelData& signature = *program.signature;
    if (signature.lowered)
      refuse_arguments(signature, "its program is lowered already; launch the kernel itself");
    if (is_one_kernel(program)) {
      const Program::Step& only = program.steps.front();
      steps.emplace_back(queue.details(), only.kernel, given, options, only.ordering);
      return;
    }
    BoundArguments& arguments = arguments_.emplace(signature, given);
    // Which steps share a kernel must not decide what an overlap would mean.
    if (const auto overlap = arguments.find_written_overlap(signature)) {
      throw ArgumentError{fmt::format(
          "operator '{}': '{}' is written and overlaps '{}'; pass separate arrays", signature.name,
          signature[overlap->first].name, signature[overlap->second].name)};
    }
    const i64 budget = queue.scratch_budget(options);
    ScratchPool::Lease& lease =
        lease_.emplace(queue.details().scratch(), ScratchPool::Term::program, budget, &program);
    const i64 in_use = take_temporaries(program, lease, budget, arguments);
    steps = bind_steps(queue, program, arguments, options, in_use);
  }

  std::vector<BoundStep> steps;

 private:
  /// Whether the one kernel has the program's own parameters, and so can check them itself.
  static bool is_one_kernel(const Program& program) {
    return program.steps.size() == 1 && program.steps.front().has_signatures_ids() &&
           !program.steps.front().call;
  }

  std::optional<BoundArguments> arguments_;
  std::optional<ScratchPool::Lease> lease_;
};

}  // namespace

Event Queue::launch(const Program& program, const std::vector<Argument>& arguments,
                    const LaunchOptions& options, Here where) {
  BoundProgram bound{*this, program, arguments, options};
  for (BoundStep& step : bound.steps) step.compile();
  return Executor{*state_, options.wait_for, where}.run(program, bound.steps);
}

void Queue::prepare(const Program& program, const std::vector<Argument>& arguments,
                    const LaunchOptions& options) {
  BoundProgram bound{*this, program, arguments, options};
  for (BoundStep& step : bound.steps) step.compile();
}

std::string Queue::explain(const Program& program, const std::vector<Argument>& arguments,
                           const LaunchOptions& options) {
  const BoundProgram bound{*this, program, arguments, options};
  std::string text;
  for (const BoundStep& step : bound.steps) text += (text.empty() ? "" : "\n") + step.explain();
  return text;
}

}  // namespace fetchop
