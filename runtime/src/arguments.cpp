#include "fetchop/runtime/arguments.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace fetchop {

void detail::refuse_arguments(const KernelData& kernel, const std::string& cause) {
  throw ArgumentError{fmt::format("kernel '{}': {}", kernel.name, cause)};
}

void bind_argument(SizeBinder& sizes, SymbolId parameter, const Argument& argument) {
  if (const auto* const array = std::get_if<AnyArray>(&argument.value))
    return sizes.bind_array(parameter, array->type(), array->shape());
  sizes.bind_scalar(parameter, std::get<std::vector<Literal>>(argument.value));
}

NamedArguments::NamedArguments(const KernelData& signature, std::span<const Argument> arguments,
                               bool without_outputs) {
  const PerSymbol<const Argument*> matched = match_arguments(signature, arguments, without_outputs);
  SizeBinder sizes{signature};
  for (const SymbolId id : signature.symbols.keys()) {
    if (matched[id] == nullptr) continue;
    bind_argument(sizes, id, *matched[id]);
    if (const auto* const given = std::get_if<AnyArray>(&matched[id]->value))
      set(signature[id].name, *given);
  }
  sizes.finish();
  scalars_ = sizes.scalars();
  for (const Symbol& symbol : signature.symbols) {
    if (!symbol.is_scalar()) continue;
    std::vector<Literal> components;
    for (std::size_t at = 0; at < symbol.type.components(); ++at)
      components.emplace_back(scalars_[symbol.slot + at]);
    values_.emplace(symbol.name, named(symbol.name, Argument{std::move(components)}));
  }
}

void NamedArguments::set(const std::string& name, AnyArray array) {
  values_.insert_or_assign(name, named(name, std::move(array)));
}

const AnyArray& NamedArguments::array(const std::string& name) const {
  return std::get<AnyArray>(values_.at(name).value);
}

Shape NamedArguments::shape_of(const KernelData& kernel, SymbolId array) const {
  Shape shape = shape_given(kernel, array, scalars_);
  if (std::ranges::any_of(shape, [](i64 extent) { return extent < 0; })) {
    detail::refuse_arguments(kernel,
                             fmt::format("with these arguments, '{}' would have the shape {}",
                                         kernel[array].name, to_string(shape)));
  }
  return shape;
}

std::vector<Argument> NamedArguments::of(const Kernel& kernel) const {
  std::vector<Argument> arguments;
  for (const Symbol& symbol : kernel->symbols) {
    if (symbol.is_bindable()) arguments.push_back(values_.at(symbol.name));
  }
  return arguments;
}

}  // namespace fetchop
