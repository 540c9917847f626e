#include "fetchop/expr/sizes.hpp"

#include <fmt/format.h>

#include "fetchop/expr/evaluate.hpp"
#include "fetchop/expr/exact.hpp"
#include "fetchop/expr/suggest.hpp"

namespace fetchop {
namespace {

/// The extent symbol that a node is, if it is no more than that.
SymbolId bare_extent(const KernelData& kernel, Id id) {
  const Node& node = kernel[id];
  return node.op == Op::parameter && kernel[node.symbol].role == Role::extent ? node.symbol
                                                                              : SymbolId::none;
}

}  // namespace

std::string to_string(std::span<const i64> shape) {
  return fmt::format("[{}]", fmt::join(shape, ", "));
}

SymbolId parameter_named(const KernelData& kernel, std::string_view name) {
  if (const auto found = kernel.find(name)) return *found;
  std::vector<std::string_view> known;
  for (const Symbol& symbol : kernel.symbols) {
    if (symbol.is_bindable()) known.push_back(symbol.name);
  }
  const std::string hint = suggestion(name, known);
  throw ArgumentError{
      fmt::format("kernel '{}' has no parameter or extent named '{}'{}", kernel.name, name,
                  hint.empty() ? fmt::format("; it has {}", fmt::join(known, ", ")) : hint)};
}

SizeBinder::SizeBinder(const KernelData& kernel)
    : kernel_{kernel}, scalars_(kernel.slots), sources_(kernel.symbols.size()) {}

void SizeBinder::bind_extent(SymbolId extent, i64 value, SymbolId from) {
  Constant& bound = scalars_[kernel_[extent].slot];
  const SymbolId earlier = sources_[extent].from;
  if (earlier == SymbolId::none) {
    bound = Constant::of(value);
    sources_[extent].from = from;
  } else if (bound.integer() != value) {
    const auto origin = [&](SymbolId source) {
      return source == extent ? "as given" : fmt::format("in '{}'", kernel_[source].name);
    };
    throw ArgumentError{fmt::format("kernel '{}': the extent '{}' is {} {}, but {} {}",
                                    kernel_.name, kernel_[extent].name, bound.integer(),
                                    origin(earlier), value, origin(from))};
  }
}

void SizeBinder::bind_scalar(SymbolId scalar, std::span<const Literal> components) {
  const Symbol& symbol = kernel_[scalar];
  const auto refuse = [&](const std::string& cause) {
    throw ArgumentError{fmt::format("kernel '{}': '{}' {}", kernel_.name, symbol.name, cause)};
  };
  if (!symbol.is_scalar())
    refuse(fmt::format("is an array of {}, but is given a number", to_string(symbol.type)));
  if (components.size() != 1 && components.size() != symbol.type.components()) {
    refuse(
        fmt::format("is a {}, but is given {} numbers", to_string(symbol.type), components.size()));
  }
  for (std::size_t at = 0; at < symbol.type.components(); ++at) {
    const Literal& given = components[at % components.size()];
    const auto value = given.as(symbol.type.scalar);
    if (!value) refuse("cannot take its argument: " + given.misfit(symbol.type.scalar));
    if (symbol.role == Role::extent) return bind_extent(scalar, value.value().integer(), scalar);
    scalars_[symbol.slot + at] = value.value();
  }
}

void SizeBinder::bind_array(SymbolId array, Type element, std::span<const i64> shape) {
  const Symbol& symbol = kernel_[array];
  const auto refuse = [&](const std::string& cause) {
    throw ArgumentError{fmt::format("kernel '{}': '{}' {}", kernel_.name, symbol.name, cause)};
  };
  if (symbol.is_scalar())
    refuse(fmt::format("is a single {}, but is given an array", to_string(symbol.type)));
  const bool accumulates = is_float(symbol.type.scalar) && element == exact_type(symbol.type);
  if (element != symbol.type && !accumulates)
    refuse(fmt::format("holds {}, but is given an array of {}", to_string(symbol.type),
                       to_string(element)));
  if (shape.size() != symbol.rank())
    refuse(fmt::format("has {} dimension{}, but is given an array of shape {}", symbol.rank(),
                       symbol.rank() == 1 ? "" : "s", to_string(shape)));
  sources_[array] = {array, shape};
  for (std::size_t at = 0; at < shape.size(); ++at) {
    if (const SymbolId extent = bare_extent(kernel_, symbol.extents[at]); extent != SymbolId::none)
      bind_extent(extent, shape[at], array);
  }
}

void SizeBinder::finish() {
  bool has_expressions = false;
  for (const SymbolId id : kernel_.symbols.keys()) {
    const Symbol& symbol = kernel_[id];
    if (symbol.is_scalar() && scalars_[symbol.slot].type() == Scalar::none) {
      throw ArgumentError{
          symbol.role == Role::extent
              ? fmt::format(
                    "kernel '{0}': no array gives the extent '{1}'; pass it by name, as {1}=...",
                    kernel_.name, symbol.name)
              : fmt::format("kernel '{}': no value is given for '{}'", kernel_.name, symbol.name)};
    }
    for (std::size_t at = 0; at < sources_[id].shape.size(); ++at)
      has_expressions =
          has_expressions || bare_extent(kernel_, symbol.extents[at]) == SymbolId::none;
  }
  if (!has_expressions) return;
  const HostValues values{kernel_, scalars_};
  for (const SymbolId id : kernel_.symbols.keys()) {
    const auto shape = sources_[id].shape;
    for (std::size_t at = 0; at < shape.size(); ++at) {
      if (values[kernel_[id].extents[at]] == shape[at]) continue;
      throw ArgumentError{fmt::format("kernel '{}': '{}' must have the shape {}, but is given {}",
                                      kernel_.name, kernel_[id].name, to_string(shape_of(id)),
                                      to_string(shape))};
    }
  }
}

Shape shape_given(const KernelData& kernel, SymbolId array, std::vector<Constant> scalars) {
  const HostValues values{kernel, scalars};
  Shape shape;
  for (std::size_t at = 0; at < kernel[array].rank(); ++at)
    shape.push_back(values[kernel[array].extents[at]]);
  return shape;
}

}  // namespace fetchop
