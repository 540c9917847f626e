// `dump` and `explain`, which need no device.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <ostream>
#include <set>

#include "fetchop/codegen/grad.hpp"
#include "fetchop/compiler/generator.hpp"
#include "inputs.hpp"

namespace fetchop::tools {
namespace {

Layout layout_named(const std::string& kind) {
  constexpr Scalar entries = Scalar::i32;
  if (kind == "dense") return {};
  if (kind == "strided") return {Storage::strided};
  if (kind == "indexed") return {Storage::strided, {entries, entries, entries, entries}};
  if (kind == "bucketed") return {Storage::bucketed};
  if (kind == "indexed-bucketed")
    return {Storage::bucketed, {entries, Scalar::none, Scalar::none, Scalar::none}};
  throw UsageError{
      fmt::format("'{}' is not a layout; the layouts are dense, strided, indexed, bucketed and "
                  "indexed-bucketed",
                  kind)};
}

Assumptions assumptions_of(const Request& request, const Inputs& inputs) {
  const KernelData& kernel = *inputs.kernel;
  Assumptions assumptions;
  SizeBinder sizes = inputs.sizes();
  try {
    sizes.finish();
  } catch (const ArgumentError&) {
    // Finishing derives what extents it can, and the generator assumes the rest.
    if (!inputs.has_unbound(sizes)) throw;
  }
  for (const Symbol& symbol : kernel.symbols) {
    if (!symbol.is_scalar() || sizes.scalars()[symbol.slot].type() == Scalar::none) continue;
    const auto given = std::span{sizes.scalars()}.subspan(symbol.slot, symbol.type.components());
    assumptions.sizes.emplace(symbol.name,
                              Assumptions::Size{std::vector<Literal>(given.begin(), given.end())});
  }
  for (const std::string& text : request.layouts) {
    const auto [array, kind] = split_assignment(kernel, text);
    assumptions.layouts[kernel[array].name] = layout_named(kind);
  }
  return assumptions;
}

Target target_to_show(const Request& request) {
  if (!request.device.empty()) return target_of(request, device_of(request));
  return with_knobs(request,
                    Target::preset(architecture_named(request.target).value_or(Architecture::gpu)));
}

/// Joins what `show` makes of the kernel, or of each kernel of its adjoint.
std::string show_each(const Request& request,
                      const std::function<std::string(const Kernel&, const Assumptions&)>& show) {
  const Inputs inputs{request};
  const Assumptions assumptions = assumptions_of(request, inputs);
  if (!request.adjoint) return show(inputs.kernel, assumptions);
  const Gradient gradient = grad(inputs.kernel);
  // An array's seed and gradient are taken to be laid out as it is.
  auto layouts = assumptions.layouts;
  for (const auto* ports : {&gradient.seeds, &gradient.gradients}) {
    for (const auto& [name, parameter] : *ports) {
      if (layouts.contains(name)) layouts[parameter] = layouts[name];
    }
  }
  std::string text;
  for (const Kernel& step : gradient.adjoint) {
    Assumptions own{assumptions.sizes, layouts};
    std::erase_if(own.layouts, [&](const auto& entry) { return !step->find(entry.first); });
    text += (text.empty() ? "" : "\n") + show(step, own);
  }
  return text;
}

/// Several programs become one by leaving out the helpers and tables that they repeat.
std::string without_repeated_paragraphs(std::string_view text) {
  std::set<std::string_view> seen;
  std::vector<std::string_view> kept;
  text.remove_suffix(1);
  for (std::size_t begin = 0, end = 0; end != std::string_view::npos; begin = end + 2) {
    end = text.find("\n\n", begin);
    const std::string_view paragraph = text.substr(begin, end - begin);
    if (seen.insert(paragraph).second) kept.push_back(paragraph);
  }
  return fmt::format("{}\n", fmt::join(kept, "\n\n"));
}

std::string show_passes(const Generator& generator, const LaunchArguments& arguments) {
  std::string text;
  std::string latest;
  std::ignore = generator.plan(generator.choose(arguments),
                               [&](std::string_view pass, const Program& program) {
                                 const std::string before = std::exchange(latest, to_text(program));
                                 if (latest != before)
                                   text += fmt::format("// After {}\n\n{}\n", pass, latest);
                               });
  return text;
}

}  // namespace

void dump(const Request& request, std::ostream& out) {
  if (request.passes) {
    out << show_each(request, [&](const Kernel& kernel, const Assumptions& given) {
      return show_passes({kernel, target_to_show(request), options_of(request)},
                         assumed_arguments(*kernel, given));
    });
    return;
  }
  const std::string text = show_each(request, [&](const Kernel& kernel, const Assumptions& given) {
    const Plan plan = generate(kernel, target_to_show(request), options_of(request), given);
    return request.ir ? plan.ir() : plan.source();
  });
  out << (request.ir ? text : without_repeated_paragraphs(text));
}

void explain(const Request& request, std::ostream& out) {
  out << show_each(request, [&](const Kernel& kernel, const Assumptions& given) {
    const Target target = target_to_show(request);
    if (request.model) return to_string(target.model);
    if (!request.schedules) return fetchop::explain(kernel, target, options_of(request), given);
    const Generator generator{kernel, target, options_of(request)};
    return fmt::format("{}\n",
                       fmt::join(generator.schedules(assumed_arguments(*kernel, given)), "\n"));
  });
}

}  // namespace fetchop::tools
