// `dump` and `explain`, which need no device.

#include <fmt/format.h>

#include <ostream>

#include "fetchop/codegen/generator.hpp"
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
  for (const Symbol& symbol : kernel.symbols) {
    if (symbol.is_scalar() && sizes.scalars()[symbol.slot].type() != Scalar::none)
      assumptions.sizes.emplace(symbol.name, sizes.scalars()[symbol.slot]);
  }
  for (const std::string& text : request.layouts) {
    const auto [array, kind] = split_assignment(kernel, text);
    assumptions.layouts[kernel[array].name] = layout_named(kind);
  }
  return assumptions;
}

Target target_to_show(const Request& request) {
  if (!request.device.empty()) return target_of(request, device_of(request));
  return Target::preset(architecture_named(request.target).value_or(Architecture::gpu));
}

}  // namespace

void dump(const Request& request, std::ostream& out) {
  const Inputs inputs{request};
  const Plan plan = generate(inputs.kernel, target_to_show(request), options_of(request),
                             assumptions_of(request, inputs));
  out << (request.ir ? plan.ir() : plan.source());
}

void explain(const Request& request, std::ostream& out) {
  const Inputs inputs{request};
  out << fetchop::explain(inputs.kernel, target_to_show(request), options_of(request),
                          assumptions_of(request, inputs));
}

}  // namespace fetchop::tools
