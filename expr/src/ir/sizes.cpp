#include "fetchop/expr/sizes.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "fetchop/compiler/evaluate.hpp"
#include "fetchop/compiler/suggest.hpp"
#include "fetchop/expr/exact.hpp"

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

std::optional<Inversion> invert_extent(const KernelData& kernel, Id expression,
                                       const std::function<bool(SymbolId)>& is_known) {
  const auto is_open = [&](const auto& self, Id id) -> bool {
    const Node& node = kernel[id];
    if (node.op == Op::parameter) return !is_known(node.symbol);
    return std::ranges::any_of(node.operands(), [&](Id operand) { return self(self, operand); });
  };
  std::vector<Inversion::Step> steps;
  for (Id id = expression; is_open(is_open, id);) {
    const Node& node = kernel[id];
    if (const SymbolId extent = bare_extent(kernel, id); extent != SymbolId::none)
      return Inversion{extent, std::move(steps)};
    if (node.op != Op::add && node.op != Op::sub && node.op != Op::mul) break;
    const bool is_known_first = !is_open(is_open, node[0]);
    if (!is_known_first && is_open(is_open, node[1])) break;
    steps.push_back({node.op, node[is_known_first ? 0 : 1], is_known_first});
    id = node[is_known_first ? 1 : 0];
  }
  return std::nullopt;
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
  const bool has_other_sign =
      symbol.holds_indices && is_integer(element.scalar) &&
      element.with(unsigned_of(element.scalar)) == Type{unsigned_of(symbol.type.scalar)};
  if (element != symbol.type && !accumulates && !has_other_sign)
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

/// Returns whether the dimension has given a value to an extent that had none.
bool SizeBinder::solve_for_extent(SymbolId array, std::size_t dimension) {
  const auto is_bound = [&](SymbolId id) {
    return scalars_[kernel_[id].slot].type() != Scalar::none;
  };
  const auto inversion = invert_extent(kernel_, kernel_[array].extents[dimension], is_bound);
  if (!inversion) return false;
  const HostValues values{kernel_, scalars_};
  const i64 given = sources_[array].shape[dimension];
  std::optional<i64> value = given;
  for (const auto& [op, known, is_known_first] : inversion->steps) {
    const i64 other = values[known];
    if (op == Op::mul && other == 0) return false;
    if (op == Op::mul) {
      value = other == -1           ? exactly(Op::sub, 0, *value)
              : *value % other == 0 ? std::optional{*value / other}
                                    : std::nullopt;
    } else if (op == Op::add) {
      value = exactly(Op::sub, *value, other);
    } else {
      value = is_known_first ? exactly(Op::sub, other, *value) : exactly(Op::add, *value, other);
    }
    if (!value) break;
  }
  if (value < 0) {
    throw ArgumentError{fmt::format(
        "kernel '{}': '{}' has the extent {} in dimension {}, but no value of '{}' gives that",
        kernel_.name, kernel_[array].name, given, dimension, kernel_[inversion->extent].name)};
  }
  bind_extent(inversion->extent, *value, array);
  return true;
}

void SizeBinder::finish() {
  for (bool has_solved = true; std::exchange(has_solved, false);) {
    for (const SymbolId id : kernel_.symbols.keys()) {
      for (std::size_t at = 0; at < sources_[id].shape.size(); ++at) {
        const bool is_expression = !is_leaf(kernel_[kernel_[id].extents[at]].op);
        has_solved = (is_expression && solve_for_extent(id, at)) || has_solved;
      }
    }
  }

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
