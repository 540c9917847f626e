#include "definition.hpp"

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
std::map<std::string, std::optional<Port::Reduction>> find_reductions(const Program& program) {
  std::map<std::string, std::optional<Port::Reduction>> found;
  for (const Program::Step& step : program.steps) {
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

/// The lines of fetchop's own headers mean nothing to a user. Without them, a fault names the line
/// at which the operator was launched or added to a graph.
KernelData without_library_lines(KernelData kernel) {
  const auto forget = [&kernel](Position& position) {
    const std::string& file = kernel.files[position.file];
    if (file.ends_with(".hpp") && file.contains("fetchop/operators/")) position = {};
  };
  forget(kernel.position);
  for (Symbol& symbol : kernel.symbols) forget(symbol.position);
  for (Node& node : kernel.nodes) forget(node.position);
  return kernel;
}

}  // namespace

Definition::Definition(Program steps, std::map<std::string, Lengths<std::string>> output_lengths)
    : program{Kernel{without_library_lines(*steps.signature)}, std::move(steps.steps)},
      lengths{std::move(output_lengths)} {
  const Kernel& signature = program.signature;
  signature->require_accepted();
  auto reductions = find_reductions(program);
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
  for (Program::Step& step : program.steps) {
    KernelData kernel = without_library_lines(*step.kernel);
    for (Symbol& symbol : kernel.symbols)
      symbol.is_always_set = !reductions[symbol.name] || !signature->find(symbol.name);
    step.kernel = Kernel{std::move(kernel)};
  }
  program.bind_by_name();
}

}  // namespace fetchop::detail
