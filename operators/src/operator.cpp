#include <fmt/format.h>

#include <algorithm>

#include "definition.hpp"
#include "fetchop/runtime/chain.hpp"

namespace fetchop {
namespace {

using detail::Definition;

/// One launch of an operator of several steps, which holds the queue's workspace meanwhile.
class Launch {
 public:
  Launch(const Definition& definition, Queue& queue, const std::vector<Argument>& given)
      : definition_{definition},
        queue_{queue},
        arguments_{*definition.signature, given},
        workspace_{definition.workspaces.of(queue)},
        lock_{workspace_->mutex} {
    definition.require_separate(arguments_);
    std::vector<Shape> shapes;
    for (const detail::Intermediate& array : definition.intermediates) {
      shapes.push_back(arguments_.shape_of(*definition.steps[array.step].kernel, array.symbol));
      workspace_->reserve(queue, array.buffer, definition.symbol_of(array).type, shapes.back());
    }
    auto shape = shapes.begin();
    for (const detail::Intermediate& array : definition.intermediates) {
      arguments_.set(array.name,
                     workspace_->array(array.buffer, definition.symbol_of(array).type, *shape++));
    }
  }

  /// Also finds what any step would refuse, before the first has run.
  void prepare(const LaunchOptions& options) {
    for (const detail::Step& step : definition_.steps) {
      const std::vector<Argument> arguments = arguments_.of(step.kernel);
      step.routine ? queue_.validate(step.kernel, arguments, options)
                   : queue_.prepare(step.kernel, arguments, step.adjusted(options));
    }
  }

  std::string explain(const LaunchOptions& options) {
    std::vector<std::string> parts;
    parts.reserve(definition_.steps.size());
    for (const detail::Step& step : definition_.steps) {
      parts.push_back(
          step.routine
              ? fmt::format("{} runs in CLBlast, where that takes its arguments\n",
                            step.kernel.name())
              : queue_.explain(step.kernel, arguments_.of(step.kernel), step.adjusted(options)));
    }
    return fmt::to_string(fmt::join(parts, "\n"));
  }

  Event run(LaunchOptions options) {
    if (workspace_->last() != nullptr) options.wait_for.push_back(workspace_->last());
    Chain chain;
    chain.start(options);
    for (const detail::Step& step : definition_.steps) {
      chain.then([&](const LaunchOptions& own) { return step.launch(queue_, arguments_, own); });
      workspace_->set_last(chain.last().value());
    }
    return chain.last().value();
  }

 private:
  const Definition& definition_;
  Queue& queue_;
  NamedArguments arguments_;
  std::shared_ptr<detail::Workspace> workspace_;
  std::scoped_lock<std::mutex> lock_;
};

/// Whether the one kernel has the operator's own parameters, so that the queue can do it all.
bool is_bare_kernel(const Definition& definition) {
  const auto names = [](const Symbol& symbol) {
    return std::pair{std::string_view{symbol.name}, symbol.role};
  };
  return definition.steps.size() == 1 && !definition.steps.front().routine &&
         std::ranges::equal(definition.signature->symbols, definition.steps.front().kernel->symbols,
                            {}, names, names);
}

}  // namespace

Operator::Operator(const Kernel& kernel, Ordering ordering)
    : definition_{std::make_shared<const Definition>(
          kernel, std::vector<detail::Step>{{kernel, ordering, {kernel.name()}}})} {}

const std::string& Operator::name() const { return definition_->signature.name(); }

const std::vector<Port>& Operator::ports() const { return definition_->ports; }

const Port& Operator::port(std::string_view port_name) const {
  const KernelData& signature = *definition_->signature;
  const auto found = std::ranges::find(
      ports(), signature[parameter_named(signature, port_name)].name, &Port::name);
  if (found == ports().end())
    throw ArgumentError{
        fmt::format("operator '{}': '{}' is an extent, and no port", name(), port_name)};
  return *found;
}

Operator::Shapes Operator::infer_shapes(const Shapes& known,
                                        const std::vector<Argument>& sizes) const {
  const KernelData& signature = *definition_->signature;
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
                       const LaunchOptions& options) const {
  const detail::Step& first = definition_->steps.front();
  if (is_bare_kernel(*definition_))
    return queue.launch(first.kernel, arguments, first.adjusted(options));
  Launch launch{*definition_, queue, arguments};
  launch.prepare(options);
  return launch.run(options);
}

void Operator::prepare(Queue& queue, const std::vector<Argument>& arguments,
                       const LaunchOptions& options) const {
  const detail::Step& first = definition_->steps.front();
  if (is_bare_kernel(*definition_))
    return queue.prepare(first.kernel, arguments, first.adjusted(options));
  Launch{*definition_, queue, arguments}.prepare(options);
}

std::string Operator::explain(Queue& queue, const std::vector<Argument>& arguments,
                              const LaunchOptions& options) const {
  return Launch{*definition_, queue, arguments}.explain(options);
}

std::vector<AnyArray> Operator::operator()(Queue& queue, const std::vector<Argument>& arguments,
                                           const LaunchOptions& options) const {
  const KernelData& signature = *definition_->signature;
  NamedArguments all{signature, arguments, true};
  std::vector<AnyArray> outputs;
  for (const SymbolId id : signature.symbols.keys()) {
    if (signature[id].role != Role::out) continue;
    outputs.push_back(queue.allocate(signature[id].type, all.shape_of(signature, id)));
    all.set(signature[id].name, outputs.back());
  }
  LaunchOptions fresh = options;
  fresh.keep_outputs = false;
  launch(queue, all.of(definition_->signature), fresh);
  return outputs;
}

std::vector<Kernel> Operator::kernels() const {
  std::vector<Kernel> all;
  for (const detail::Step& step : definition_->steps) all.push_back(step.kernel);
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
  for (const detail::Step& step : definition_->steps) {
    text += fmt::format("  \"#{}\" [label=\"{}\", shape=box];\n", ++number,
                        fmt::join(step.members, " + "));
    for (const Symbol& array : step.kernel->symbols) {
      if (array.role == Role::in || array.role == Role::inout)
        text += fmt::format("  \"{}\" -> \"#{}\";\n", array.name, number);
      if (array.role == Role::out || array.role == Role::inout)
        text += fmt::format("  \"#{}\" -> \"{}\";\n", number, array.name);
    }
  }
  return text + "}\n";
}

}  // namespace fetchop
