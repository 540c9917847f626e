#include "bound_step.hpp"

#include <fmt/format.h>

namespace fetchop::detail {
namespace {

std::shared_ptr<CompiledKernel> compiled_for(QueueState& queue, const Kernel& kernel,
                                             const LaunchOptions& options, Ordering ordering) {
  if (ordering == Ordering::as_launched) return queue.compiled(kernel, options);
  LaunchOptions own = options;
  own.ordered_tickets = ordering == Ordering::by_index;
  own.reproducible = options.reproducible && ordering != Ordering::irrelevant;
  return queue.compiled(kernel, own);
}

PerSymbol<const Argument*> arguments_of(const Program::Step& step, const BoundArguments& all) {
  const KernelData& kernel = *step.kernel;
  PerSymbol<const Argument*> matched(kernel.symbols.size());
  for (const SymbolId own : kernel.symbols.keys()) {
    if (kernel[own].is_bindable()) matched[own] = all.find(step.binding(own));
    if (kernel[own].is_positional() && matched[own] == nullptr)
      refuse_arguments(kernel, fmt::format("its program has nothing for '{}'", kernel[own].name));
  }
  return matched;
}

std::vector<Argument> operands_of(const Program::Step& step, const BoundArguments& all) {
  std::vector<Argument> operands;
  for (const LibraryCall::Operand& operand : step.call->operands) {
    const auto* const name = std::get_if<std::string>(&operand);
    operands.push_back(name != nullptr
                           ? *all.find(step.binding(parameter_named(*step.kernel, *name)))
                           : Argument{std::vector{Literal{std::get<Constant>(operand)}}});
  }
  return operands;
}

}  // namespace

BoundStep::BoundStep(QueueState& queue, const Kernel& kernel, std::span<const Argument> arguments,
                     const LaunchOptions& options, Ordering ordering)
    : queue_{queue},
      kernel_{kernel},
      compiled_{compiled_for(queue, kernel, options, ordering)},
      binding_{compiled_->generator, match_arguments(*kernel, arguments),
               queue.context()->handle()(), options} {}

BoundStep::BoundStep(const Queue& queue, const Program::Step& step, const BoundArguments& arguments,
                     const LaunchOptions& options, i64 scratch_in_use)
    : queue_{queue.details()},
      kernel_{step.kernel},
      compiled_{compiled_for(queue_, step.kernel, options, step.ordering)},
      binding_{compiled_->generator, arguments_of(step, arguments), queue.context(), options},
      call_{step.call.get()} {
  binding_.launch_arguments.scratch_in_use = scratch_in_use;
  if (step.call)
    commands_ = step.call->routine->commands_for(queue, operands_of(step, arguments), options);
}

void BoundStep::validate() const {
  compiled_->generator.require_capabilities(compiled_->generator.choose(binding_.launch_arguments));
}

void BoundStep::compile() {
  if (commands_) return validate();
  code_ = &queue_.executable(*compiled_, kernel_, binding_);
}

std::string BoundStep::explain() const {
  if (commands_) return fmt::format("{} runs in {}\n", kernel_.name(), call_->library);
  const std::string own = compiled_->generator.explain(binding_.launch_arguments);
  if (call_ == nullptr) return own;
  return fmt::format("{} runs in {} where it can, but not with these arguments and options\n{}",
                     kernel_.name(), call_->library, own);
}

std::vector<BoundStep> bind_steps(const Queue& queue, const Program& program,
                                  const BoundArguments& arguments, const LaunchOptions& options,
                                  i64 scratch_in_use) {
  std::vector<BoundStep> steps;
  steps.reserve(program.steps.size());
  for (const Program::Step& step : program.steps)
    steps.emplace_back(queue, step, arguments, options, scratch_in_use);
  return steps;
}

}  // namespace fetchop::detail
