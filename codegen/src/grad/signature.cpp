#include "signature.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "fetchop/expr/sizes.hpp"

namespace fetchop {
namespace {

/// The float parameters that `names` lists, or all that suit.
PerSymbol<bool> choose(const KernelData& kernel, const std::vector<std::string>& names,
                       bool (*suits)(const Symbol&), std::string_view what) {
  const auto is_fit = [&](SymbolId id) {
    return is_float(kernel[id].type.scalar) && kernel[id].is_positional() && suits(kernel[id]);
  };
  PerSymbol<bool> chosen(kernel.symbols.size());
  for (const SymbolId id : kernel.symbols.keys()) chosen[id] = names.empty() && is_fit(id);
  for (const std::string& name : names) {
    const SymbolId id = parameter_named(kernel, name);
    if (!is_fit(id))
      throw ArgumentError{fmt::format("kernel '{}': '{}' is not {}", kernel.name, name, what)};
    chosen[id] = true;
  }
  return chosen;
}

}  // namespace

PerSymbol<bool> gradient_inputs(const KernelData& kernel, const std::vector<std::string>& wrt) {
  const auto is_input = [](const Symbol& symbol) { return symbol.role != Role::out; };
  return choose(kernel, wrt, is_input, "a float input, so it can get no gradient");
}

PerSymbol<bool> gradient_outputs(const KernelData& kernel, const std::vector<std::string>& of) {
  const auto is_written = [](const Symbol& symbol) {
    return symbol.role == Role::out || symbol.role == Role::inout;
  };
  return choose(kernel, of, is_written, "a written array of floats, so it can have no seed");
}

std::string unused_name(const KernelData& kernel, std::string wanted) {
  const auto has_it = [&wanted](const Symbol& symbol) {
    return (symbol.is_bindable() || symbol.role == Role::scratch) && symbol.name == wanted;
  };
  while (std::ranges::any_of(kernel.symbols, has_it)) wanted += '_';
  return wanted;
}

SymbolId add_companion(IrBuilder& ir, SymbolId model, std::string_view suffix, Role role,
                       Scalar type) {
  const Symbol own = ir.kernel()[model];
  ir.at(own.position);
  const SymbolId array = ir.add_symbol(unused_name(ir.kernel(), own.name + std::string{suffix}),
                                       role, own.type.with(type));
  if (own.is_scalar()) {
    ir.set_extents(array, std::array{ir.literal(1, Scalar::i64)});
  } else {
    ir.edit(array).extents = own.extents;
    ir.edit(array).jagged = own.jagged;
  }
  return array;
}

Kernel finish_signature(IrBuilder ir, std::string_view name) {
  ir.begin_parallel(std::array{ir.literal(0, Scalar::i64)});
  ir.end();
  return ir.finish_as_source(name);
}

}  // namespace fetchop
