#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "definition.hpp"
#include "fetchop/codegen/fill_and_merge.hpp"
#include "fetchop/runtime/arguments.hpp"

namespace fetchop {

using detail::Definition;

Operator::Operator(const Kernel& kernel, Ordering ordering)
    : definition_{std::make_shared<const Definition>(
          Program{kernel, {{.name = kernel.name(), .kernel = kernel, .ordering = ordering}}})} {}

const Program& Operator::program() const { return definition_->program; }

const std::string& Operator::name() const { return program().signature.name(); }

const std::vector<Port>& Operator::ports() const { return definition_->ports; }

const Port& Operator::port(std::string_view port_name) const {
  const KernelData& signature = *program().signature;
  const auto found = std::ranges::find(
      ports(), signature[parameter_named(signature, port_name)].name, &Port::name);
  if (found == ports().end())
    throw ArgumentError{
        fmt::format("operator '{}': '{}' is an extent, and no port", name(), port_name)};
  return *found;
}

Operator Operator::with(const PortTraits& traits) const {
  const auto integer_port = [this](const std::string& port_name) -> const Port& {
    const Port& found = port(port_name);
    if (found.access != Access::scalar && is_integer(found.type.scalar) && found.type.rank() == 0)
      return found;
    throw ArgumentError{
        fmt::format("operator '{}': '{}' is not an array of integers", name(), port_name)};
  };
  std::ranges::for_each(traits.indices, integer_port);
  std::ranges::for_each(traits.counts, integer_port);
  auto lengths = definition_->lengths;
  for (const auto& [array, count] : traits.lengths) {
    if (!port(array).is_output || !integer_port(count).is_output ||
        port(count).extents != std::vector<std::string>{"1"})
      throw ArgumentError{fmt::format(
          "operator '{}': '{}' and its length '{}' must be outputs, the latter of one element",
          name(), array, count)};
    lengths[array].front() = count;
  }

  const auto marked = [&](const Kernel& kernel) {
    KernelData data = *kernel;
    for (Symbol& symbol : data.symbols) {
      if (!symbol.is_array_parameter()) continue;
      if (std::ranges::count(traits.indices, symbol.name) > 0) symbol.holds_indices = true;
      if (std::ranges::count(traits.counts, symbol.name) > 0)
        symbol.counts_items = symbol.role == Role::out;
    }
    return Kernel{std::move(data)};
  };
  Program changed{marked(program().signature), program().steps};
  for (Program::Step& step : changed.steps) step.kernel = marked(step.kernel);
  return Operator{std::make_shared<const Definition>(std::move(changed), std::move(lengths))};
}

Operator::Shapes Operator::infer_shapes(const Shapes& known,
                                        const std::vector<Argument>& sizes) const {
  const KernelData& signature = *program().signature;
  SizeBinder binder{signature};
  for (const Port& each : ports()) {
    if (each.access == Access::scalar && is_float(each.type.scalar))
      binder.bind_scalar(parameter_named(signature, each.name), std::array{Literal{0}});
  }
  for (const Argument& size : sizes)
    bind_argument(binder, parameter_named(signature, size.name), size);
  for (const auto& [port_name, shape] : known)
    binder.bind_array(parameter_named(signature, port_name), port(port_name).type, shape);
  binder.finish();
  Shapes shapes;
  for (const SymbolId id : signature.symbols.keys()) {
    if (signature[id].is_array_parameter()) shapes[signature[id].name] = binder.shape_of(id);
  }
  return shapes;
}

Event Operator::launch(Queue& queue, const std::vector<Argument>& arguments,
                       const LaunchOptions& options, Here where) const {
  return queue.launch(program(), arguments, options, where);
}

void Operator::prepare(Queue& queue, const std::vector<Argument>& arguments,
                       const LaunchOptions& options) const {
  queue.prepare(program(), arguments, options);
}

std::string Operator::explain(Queue& queue, const std::vector<Argument>& arguments,
                              const LaunchOptions& options) const {
  return queue.explain(program(), arguments, options);
}

std::vector<AnyArray> Operator::operator()(Queue& queue, const std::vector<Argument>& arguments,
                                           const LaunchOptions& options, Here where) const {
  const KernelData& signature = *program().signature;
  const BoundArguments inputs{signature, arguments, true};
  std::vector<Argument> all = arguments;
  std::vector<AnyArray> outputs;
  for (const SymbolId id : signature.symbols.keys()) {
    if (signature[id].role != Role::out) continue;
    outputs.push_back(queue.allocate(signature[id].type, inputs.shape_of(signature, id)));
    all.push_back(named(signature[id].name, outputs.back()));
  }
  LaunchOptions fresh = options;
  fresh.keep_outputs = false;
  launch(queue, all, fresh, where);
  return outputs;
}

std::vector<Kernel> Operator::kernels() const {
  std::vector<Kernel> all;
  for (const Program::Step& step : program().steps) all.push_back(step.kernel);
  return all;
}

/// Names are identifiers, so they need no escapes.
std::string Operator::dot() const {
  std::string text = fmt::format("digraph \"{}\" {{\n", name());
  for (const Port& each : ports()) {
    if (each.access == Access::scalar) continue;
    text += fmt::format("  \"{0}\" [label=\"{0}: {1}[{2}]\", style=bold];\n", each.name,
                        to_string(each.type), fmt::join(each.extents, ", "));
  }
  int number = 0;
  for (const Program::Step& step : program().steps) {
    text += fmt::format("  \"#{}\" [label=\"{}\", shape=box];\n", ++number, step.name);
    for (const Symbol& array : step.kernel->symbols) {
      if (array.role == Role::in || array.role == Role::inout)
        text += fmt::format("  \"{}\" -> \"#{}\";\n", array.name, number);
      if (array.role == Role::out || array.role == Role::inout)
        text += fmt::format("  \"#{}\" -> \"{}\";\n", number, array.name);
    }
  }
  return text + "}\n";
}

Operator fill_operator(Type element, std::size_t rank, Constant value) {
  return Operator{fill_kernel(element, rank, value)};
}

Operator merge_operator(Type element, std::size_t rank, AtomicOp merge) {
  return Operator{merge_kernel(element, rank, merge)};
}

}  // namespace fetchop
