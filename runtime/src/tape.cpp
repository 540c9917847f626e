#include "fetchop/runtime/tape.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "fetchop/expr/exact.hpp"

namespace fetchop {

void SavedInputs::watch(const NamedArguments& arguments) {
  for (auto& [name, watch] : watches_) watch = arguments.array(name).watch();
}

void SavedInputs::require_unchanged(const KernelData& kernel) const {
  for (const auto& [name, watch] : watches_) {
    if (!watch || !watch->has_seen_write()) continue;
    detail::refuse_arguments(
        kernel, fmt::format("backward needs '{}' as forward saw it, but it has been written since; "
                            "call forward again, or write to another array",
                            name));
  }
}

Tape::Tape(Queue queue, Gradient gradient, const std::vector<Argument>& arguments)
    : queue_{std::move(queue)},
      gradient_{std::move(gradient)},
      arguments_{*gradient_.kernel, arguments} {
  require_recoverable_inputs();
  for (const Kernel& step : gradient_.adjoint) {
    for (const Id id : step->nodes.keys()) {
      if ((*step)[id].op != Op::load) continue;
      const Symbol& array = (*step)[step->array_of(id)];
      if (array.is_array_parameter() && gradient_.kernel->find(array.name)) saved_.add(array.name);
    }
  }
  for (const Gradient::Temporary& temporary : gradient_.temporaries) {
    const std::string& name = temporary.name;
    if (!temporary.like.empty()) {
      arguments_.set(name, queue_.allocate_like(arguments_.array(temporary.like), temporary.type));
      continue;
    }
    const Kernel& writer = *std::ranges::find_if(
        gradient_.forward, [&](const Kernel& step) { return step->find(name).has_value(); });
    const Shape shape = arguments_.shape_of(*writer, parameter_named(*writer, name));
    arguments_.set(name, queue_.allocate(Type{temporary.type}, shape));
  }
}

void Tape::require_recoverable_inputs() const {
  const KernelData& kernel = *gradient_.kernel;
  for (const Id access : gradient_.needs_distinct_cells) {
    const std::string& name = kernel[kernel.array_of(access)].name;
    if (arguments_.array(name).layout().distinct) continue;
    throw ArgumentError{kernel.locate(access),
                        fmt::format("there is no gradient through '{}': in this argument's layout "
                                    "two indices may be one cell, so no item owns one; add to it",
                                    name)};
  }
  for (const Symbol& written : kernel.symbols) {
    for (const Symbol& other : kernel.symbols) {
      if (written.role != Role::inout || !other.is_array_parameter() || &other == &written ||
          !arguments_.array(written.name).may_overlap(arguments_.array(other.name)))
        continue;
      throw ArgumentError{kernel.locate(written.position),
                          fmt::format("there is no gradient while '{}' overlaps '{}'; pass "
                                      "separate arrays",
                                      written.name, other.name)};
    }
  }
}

std::vector<AnyArray> match_gradients(const KernelData& kernel, const NamedArguments& arguments,
                                      const std::vector<std::string>& names,
                                      const std::vector<Argument>& given, std::string_view what) {
  const auto refuse = [&](std::string_view name, const std::string& cause) {
    detail::refuse_arguments(kernel, fmt::format("the {} of '{}' {}", what, name, cause));
  };
  for (const Argument& argument : given) {
    if (std::ranges::count(names, argument.name) == 0)
      refuse(argument.name, "is given, but was not asked for; name it as the kernel does");
  }
  std::vector<AnyArray> arrays;
  for (const std::string& name : names) {
    const auto found = std::ranges::find(given, name, &Argument::name);
    if (found == given.end() || !std::holds_alternative<AnyArray>(found->value))
      refuse(name, "needs an array; pass one, or do not ask for it");
    const AnyArray& array = arrays.emplace_back(std::get<AnyArray>(found->value));
    const Symbol& symbol = kernel[parameter_named(kernel, name)];
    const Shape shape = symbol.is_scalar() ? Shape{1} : arguments.array(name).shape();
    const bool suits = array.type() == symbol.type || array.type() == exact_type(symbol.type);
    if (!suits || array.shape() != shape) {
      refuse(name,
             fmt::format("must be {}{}, but is {}{}", to_string(symbol.type), to_string(shape),
                         to_string(array.type()), to_string(array.shape())));
    }
    if (!symbol.is_scalar() && !symbol.is_read_only() && array.layout().distinct &&
        !arguments.array(name).layout().distinct)
      refuse(name, "must show its cells as that array does; take the same view of it");
  }
  return arrays;
}

void Tape::bind(const std::vector<Gradient::Port>& ports, const std::vector<Argument>& given,
                std::string_view what) {
  std::vector<std::string> names;
  for (const Gradient::Port& port : ports) names.push_back(port.name);
  const std::vector<AnyArray> arrays =
      match_gradients(*gradient_.kernel, arguments_, names, given, what);
  for (std::size_t at = 0; at < ports.size(); ++at) arguments_.set(ports[at].parameter, arrays[at]);
}

void Tape::prepare(std::span<const Kernel> steps, const LaunchOptions& options) {
  if (options.keep_outputs)
    throw ArgumentError{"a gradient cannot keep its outputs; declare them inout"};
  for (const Kernel& step : steps) queue_.prepare(step, arguments_.of(step), options);
}

Event Tape::run(const std::vector<Kernel>& steps, const LaunchOptions& options) {
  // What any step would refuse is found before the first has run.
  prepare(std::span{steps}.subspan(1), options);
  chain_.start(options);
  for (const Kernel& step : steps)
    chain_.then(
        [&](const LaunchOptions& own) { return queue_.launch(step, arguments_.of(step), own); });
  return chain_.last().value();
}

void Tape::prepare_forward(const LaunchOptions& options) { prepare(gradient_.forward, options); }

Event Tape::forward(const LaunchOptions& options) {
  const Event done = run(gradient_.forward, options);
  saved_.watch(arguments_);
  return done;
}

void Tape::begin_backward(const std::vector<Argument>& seeds,
                          const std::vector<Argument>& gradients) {
  if (!chain_.last()) throw ArgumentError{"backward needs what forward saves; call that first"};
  saved_.require_unchanged(*gradient_.kernel);
  bind(gradient_.seeds, seeds, "seed");
  bind(gradient_.gradients, gradients, "gradient");
}

void Tape::prepare_backward(const std::vector<Argument>& seeds,
                            const std::vector<Argument>& gradients, const LaunchOptions& options) {
  begin_backward(seeds, gradients);
  prepare(gradient_.adjoint, options);
}

Event Tape::backward(const std::vector<Argument>& seeds, const std::vector<Argument>& gradients,
                     const LaunchOptions& options) {
  begin_backward(seeds, gradients);
  return run(gradient_.adjoint, options);
}

}  // namespace fetchop
