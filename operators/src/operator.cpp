#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "definition.hpp"
#include "fetchop/runtime/chain.hpp"

namespace fetchop {
namespace {

using detail::Definition;

/// One launch of an operator of several steps, which holds the queue's workspace meanwhile.
class Launch {
 public:
  Launch(const Definition& definition, Queue& queue, const std::vector<Argument>& given,
         LaunchOptions options)
      : definition_{definition},
        queue_{queue},
        options_{std::move(options)},
        arguments_{*definition.signature, given},
        workspace_{definition.workspaces.of(queue)},
        lock_{workspace_->mutex} {
    definition.require_separate(arguments_);
    std::vector<Shape> shapes;
    std::vector<double> buffer_bytes(definition.intermediates.size());
    for (const detail::Intermediate& array : definition.intermediates) {
      shapes.push_back(arguments_.shape_of(*definition.steps[array.step].kernel, array.symbol));
      buffer_bytes[array.buffer] =
          std::max(buffer_bytes[array.buffer],
                   detail::bytes_in(definition.symbol_of(array).type, shapes.back()));
    }
    definition.charge_scratch(queue, std::reduce(buffer_bytes.begin(), buffer_bytes.end()),
                              options_);
    for (std::size_t at = 0; at < shapes.size(); ++at) {
      const detail::Intermediate& array = definition.intermediates[at];
      workspace_->reserve(queue, array.buffer, definition.symbol_of(array).type, shapes[at]);
    }
    auto shape = shapes.begin();
    for (const detail::Intermediate& array : definition.intermediates) {
      arguments_.set(array.name,
                     workspace_->array(array.buffer, definition.symbol_of(array).type, *shape++));
    }
  }

  /// Also finds what any step would refuse, before the first has run.
  void prepare() {
    for (const detail::Step& step : definition_.steps) step.prepare(queue_, arguments_, options_);
  }

  std::string explain() {
    std::vector<std::string> parts;
    parts.reserve(definition_.steps.size());
    for (const detail::Step& step : definition_.steps) {
      parts.push_back(
          step.routine
              ? fmt::format("{} runs in CLBlast, where that takes its arguments\n",
                            step.kernel.name())
              : queue_.explain(step.kernel, arguments_.of(step.kernel), step.adjusted(options_)));
    }
    return fmt::to_string(fmt::join(parts, "\n"));
  }

  /// The intermediate arrays themselves keep it after the launch that had them before.
  Event run() {
    Chain chain;
    chain.start(options_);
    for (const detail::Step& step : definition_.steps) {
      chain.then([&](const LaunchOptions& own) { return step.launch(queue_, arguments_, own); });
    }
    return chain.last().value();
  }

 private:
  const Definition& definition_;
  Queue& queue_;
  LaunchOptions options_;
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
  std::vector<detail::Step> steps = definition_->steps;
  for (detail::Step& step : steps) step.kernel = marked(step.kernel);
  return Operator{std::make_shared<const Definition>(marked(definition_->signature),
                                                     std::move(steps), std::move(lengths))};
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
                       const LaunchOptions& options, Here where) const {
  const detail::Step& first = definition_->steps.front();
  if (is_bare_kernel(*definition_))
    return queue.launch(first.kernel, arguments, first.adjusted(detail::enclosed(options, where)));
  Launch launch{*definition_, queue, arguments, detail::enclosed(options, where)};
  launch.prepare();
  return launch.run();
}

void Operator::prepare(Queue& queue, const std::vector<Argument>& arguments,
                       const LaunchOptions& options) const {
  const detail::Step& first = definition_->steps.front();
  if (is_bare_kernel(*definition_))
    return queue.prepare(first.kernel, arguments, first.adjusted(options));
  Launch{*definition_, queue, arguments, options}.prepare();
}

std::string Operator::explain(Queue& queue, const std::vector<Argument>& arguments,
                              const LaunchOptions& options) const {
  return Launch{*definition_, queue, arguments, options}.explain();
}

std::vector<AnyArray> Operator::operator()(Queue& queue, const std::vector<Argument>& arguments,
                                           const LaunchOptions& options, Here where) const {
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
  launch(queue, all.of(definition_->signature), fresh, where);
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
