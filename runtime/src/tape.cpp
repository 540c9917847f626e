#include "fetchop/runtime/tape.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "fetchop/expr/exact.hpp"

namespace fetchop {

Tape::Tape(Queue queue, Gradient gradient, const std::vector<Argument>& arguments)
    : queue_{std::move(queue)},
      gradient_{std::move(gradient)},
      arguments_{*gradient_.kernel, arguments} {
  require_recoverable_inputs();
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

void Tape::bind(const std::vector<Gradient::Port>& ports, const std::vector<Argument>& given,
                std::string_view what) {
  const auto refuse = [&](std::string_view name, const std::string& cause) {
    throw ArgumentError{
        fmt::format("kernel '{}': the {} of '{}' {}", gradient_.kernel.name(), what, name, cause)};
  };
  for (const Argument& argument : given) {
    if (std::ranges::count(ports, argument.name, &Gradient::Port::name) == 0)
      refuse(argument.name, "is given, but grad was not asked for it; name it as the kernel does");
  }
  for (const auto& [name, parameter] : ports) {
    const auto found = std::ranges::find(given, name, &Argument::name);
    const auto* const array = found == given.end() ? nullptr : std::get_if<AnyArray>(&found->value);
    if (array == nullptr) refuse(name, "needs an array; pass one, or leave the name out of grad");
    const Symbol& symbol = (*gradient_.kernel)[parameter_named(*gradient_.kernel, name)];
    const Shape shape = symbol.is_scalar() ? Shape{1} : arguments_.array(name).shape();
    const bool suits = array->type() == symbol.type || array->type() == exact_type(symbol.type);
    if (!suits || array->shape() != shape) {
      refuse(name,
             fmt::format("must be {}{}, but is {}{}", to_string(symbol.type), to_string(shape),
                         to_string(array->type()), to_string(array->shape())));
    }
    if (!symbol.is_scalar() && !symbol.is_read_only() && array->layout().distinct &&
        !arguments_.array(name).layout().distinct)
      refuse(name, "must show its cells as that array does; take the same view of it");
    arguments_.set(parameter, *array);
  }
}

Event Tape::run(const std::vector<Kernel>& steps, LaunchOptions options) {
  if (options.keep_outputs)
    throw ArgumentError{"a gradient cannot keep its outputs; declare them inout"};
  for (const Kernel& step : steps) {
    if (last_) options.wait_for.push_back(*last_);
    last_ = queue_.launch(step, arguments_.of(step), options);
    options.wait_for.clear();
  }
  return last_.value();
}

Event Tape::forward(const LaunchOptions& options) { return run(gradient_.forward, options); }

Event Tape::backward(const std::vector<Argument>& seeds, const std::vector<Argument>& gradients,
                     const LaunchOptions& options) {
  if (!last_) throw ArgumentError{"backward needs what forward saves; call that first"};
  bind(gradient_.seeds, seeds, "seed");
  bind(gradient_.gradients, gradients, "gradient");
  return run(gradient_.adjoint, options);
}

}  // namespace fetchop
