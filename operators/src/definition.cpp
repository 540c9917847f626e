#include "definition.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <numeric>

#include "fetchop/compiler/analysis/effects.hpp"
#include "fetchop/expr/text.hpp"

namespace fetchop::detail {
namespace {

std::optional<Port::Reduction> reduction_of(const ArrayEffects& effects, Scalar type) {
  // The logical operations have no value that leaves every cell as it is, and only its own
  // kernel can apply a user's reduction.
  if (!effects.is_reduction() || effects.monoid->atomic >= AtomicOp::logical_and)
    return std::nullopt;
  const AtomicOp merge = effects.monoid->atomic;
  return Port::Reduction{merge, identity_of(merge, type)};
}

/// An array is reduced into only if no other step sees it half done.
std::map<std::string, std::optional<Port::Reduction>> find_reductions(std::span<const Step> steps) {
  std::map<std::string, std::optional<Port::Reduction>> found;
  for (const Step& step : steps) {
    const KernelData& kernel = *step.kernel;
    const PerSymbol<ArrayEffects> effects = analyse_effects(Ranges{kernel});
    for (const SymbolId id : kernel.symbols.keys()) {
      if (!kernel[id].is_array_parameter()) continue;
      const auto [entry, is_first] =
          found.try_emplace(kernel[id].name, reduction_of(effects[id], kernel[id].type.scalar));
      if (!is_first) entry->second.reset();
    }
  }
  return found;
}

std::vector<Intermediate> find_intermediates(const KernelData& signature,
                                             std::span<const Step> steps) {
  std::map<std::string, std::size_t> last_uses;
  for (std::size_t step = 0; step < steps.size(); ++step) {
    for (const Symbol& symbol : steps[step].kernel->symbols) {
      if (symbol.is_array_parameter() && !signature.find(symbol.name))
        last_uses[symbol.name] = step;
    }
  }
  std::vector<Intermediate> arrays;
  std::vector<std::size_t> busy_until;
  for (std::size_t step = 0; step < steps.size(); ++step) {
    const KernelData& kernel = *steps[step].kernel;
    for (const SymbolId id : kernel.symbols.keys()) {
      if (kernel[id].role != Role::out || !last_uses.contains(kernel[id].name)) continue;
      auto buffer =
          std::ranges::find_if(busy_until, [step](std::size_t last) { return last < step; });
      if (buffer == busy_until.end()) buffer = busy_until.insert(buffer, 0);
      *buffer = last_uses[kernel[id].name];
      arrays.push_back(
          {kernel[id].name, step, id, static_cast<std::size_t>(buffer - busy_until.begin())});
    }
  }
  return arrays;
}

/// The lines of fetchop's own headers mean nothing to a user. Without them, a fault names the line
/// at which the operator was launched or added to a graph.
KernelData without_library_lines(KernelData kernel) {
  const auto forget = [&kernel](Position& position) {
    const std::string& file = kernel.files[position.file];
    if (file.ends_with(".hpp") && file.find("fetchop/operators/") != std::string::npos)
      position = {};
  };
  forget(kernel.position);
  for (Symbol& symbol : kernel.symbols) forget(symbol.position);
  for (Node& node : kernel.nodes) forget(node.position);
  return kernel;
}

}  // namespace

LaunchOptions enclosed(LaunchOptions options, Here call) {
  static std::atomic<u64> launches = 0;
  if (options.enclosure.call.line == 0) options.enclosure.call = call;
  options.enclosure.number = ++launches;
  return options;
}

double bytes_in(Type element, const Shape& shape) {
  return std::accumulate(
      shape.begin(), shape.end(), static_cast<double>(element.bytes()),
      [](double product, i64 extent) { return product * static_cast<double>(extent); });
}

Definition::Definition(const Kernel& parameters, std::vector<Step> all_steps,
                       std::map<std::string, Lengths<std::string>> output_lengths)
    : signature{without_library_lines(*parameters)},
      steps{std::move(all_steps)},
      intermediates{find_intermediates(*signature, steps)},
      lengths{std::move(output_lengths)} {
  signature->require_accepted();
  auto reductions = find_reductions(steps);
  for (const SymbolId id : signature->symbols.keys()) {
    const Symbol& symbol = (*signature)[id];
    if (!symbol.is_positional()) continue;
    const std::optional<Port::Reduction> reduction = reductions[symbol.name];
    const Access access = symbol.is_scalar()         ? Access::scalar
                          : reduction                ? Access::reduce
                          : symbol.role == Role::in  ? Access::read
                          : symbol.role == Role::out ? Access::write
                                                     : Access::update;
    ports.push_back(
        {symbol.name, symbol.type,
         symbol.is_scalar() ? std::vector<std::string>{} : extents_as_text(signature, id), access,
         symbol.role == Role::out, reduction});
  }
  for (Step& step : steps) {
    KernelData kernel = without_library_lines(*step.kernel);
    for (Symbol& symbol : kernel.symbols)
      symbol.is_always_set = !reductions[symbol.name] || !signature->find(symbol.name);
    step.kernel = Kernel{std::move(kernel)};
  }
}

void Definition::require_separate(const NamedArguments& arguments) const {
  for (const Port& written : ports) {
    for (const Port& other : ports) {
      if (written.access <= Access::read || other.access == Access::scalar || &other == &written ||
          !arguments.array(written.name).may_overlap(arguments.array(other.name)))
        continue;
      throw ArgumentError{
          fmt::format("operator '{}': '{}' is written and overlaps '{}'; pass separate arrays",
                      signature.name(), written.name, other.name)};
    }
  }
}

void Definition::charge_scratch(const Queue& queue, double bytes, LaunchOptions& options) const {
  const i64 budget = queue.scratch_budget(options);
  if (bytes > static_cast<double>(budget - options.enclosure.scratch_in_use)) {
    throw CapabilityError{
        fmt::format("operator '{}': its intermediate arrays need {:.0f} bytes of scratch, but the "
                    "budget is {}; raise scratch_bytes",
                    signature.name(), bytes, budget)};
  }
  options.enclosure.scratch_in_use += static_cast<i64>(bytes);
}

LaunchOptions Step::adjusted(LaunchOptions options) const {
  if (ordering == Ordering::by_index) options.ordered_tickets = true;
  if (ordering == Ordering::irrelevant) options.reproducible = options.ordered_tickets = false;
  return options;
}

Routine::Arguments Step::routine_arguments(const NamedArguments& arguments) const {
  Routine::Arguments given;
  for (const Operand& operand : operands) {
    const auto* const name = std::get_if<std::string>(&operand);
    given.push_back(name != nullptr ? arguments[*name] : std::get<Argument>(operand));
    given.back().name.clear();
  }
  return given;
}

void Step::prepare(Queue& queue, const NamedArguments& arguments,
                   const LaunchOptions& options) const {
  routine ? queue.validate(kernel, arguments.of(kernel), options)
          : queue.prepare(kernel, arguments.of(kernel), adjusted(options));
}

Event Step::launch(Queue& queue, const NamedArguments& arguments,
                   const LaunchOptions& options) const {
  auto done = routine ? routine->run(queue, routine_arguments(arguments), options) : std::nullopt;
  return done ? *std::move(done) : queue.launch(kernel, arguments.of(kernel), adjusted(options));
}

}  // namespace fetchop::detail
