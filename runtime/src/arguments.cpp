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

BoundArguments::BoundArguments(const KernelData& signature, std::span<const Argument> arguments,
                               bool without_outputs)
    : values_(signature.symbols.size()) {
  const PerSymbol<const Argument*> matched = match_arguments(signature, arguments, without_outputs);
  SizeBinder sizes{signature};
  for (const SymbolId id : signature.symbols.keys()) {
    if (matched[id] == nullptr) continue;
    bind_argument(sizes, id, *matched[id]);
    if (const auto* const given = std::get_if<AnyArray>(&matched[id]->value)) set(id, *given);
  }
  sizes.finish();
  scalars_ = std::move(sizes.scalars());
  for (const SymbolId id : signature.symbols.keys()) {
    const Symbol& symbol = signature[id];
    if (!symbol.is_scalar()) continue;
    std::vector<Literal> components;
    for (std::size_t at = 0; at < symbol.type.components(); ++at)
      components.emplace_back(scalars_[symbol.slot + at]);
    values_[id].emplace(std::move(components));
  }
}

void BoundArguments::set(SymbolId symbol, AnyArray array) {
  while (!values_.keys().contains(symbol)) values_.add(std::nullopt);
  values_[symbol].emplace(std::move(array));
}

const Argument* BoundArguments::find(SymbolId symbol) const {
  if (!values_.keys().contains(symbol)) return nullptr;
  const std::optional<Argument>& value = values_[symbol];
  return value ? &*value : nullptr;
}

const AnyArray& BoundArguments::array(SymbolId symbol) const {
  return std::get<AnyArray>(values_[symbol].value().value);
}

Shape BoundArguments::shape_of(const KernelData& signature, SymbolId array) const {
  Shape shape = shape_given(signature, array, scalars_);
  if (std::ranges::any_of(shape, [](i64 extent) { return extent < 0; })) {
    detail::refuse_arguments(signature,
                             fmt::format("with these arguments, '{}' would have the shape {}",
                                         signature[array].name, to_string(shape)));
  }
  return shape;
}

std::optional<std::pair<SymbolId, SymbolId>> BoundArguments::find_written_overlap(
    const KernelData& signature) const {
  for (const SymbolId written : signature.symbols.keys()) {
    if (!signature[written].is_array_parameter() || signature[written].is_read_only()) continue;
    for (const SymbolId other : signature.symbols.keys()) {
      if (other != written && signature[other].is_array_parameter() &&
          array(written).may_overlap(array(other)))
        return std::pair{written, other};
    }
  }
  return std::nullopt;
}

}  // namespace fetchop
