// The rules for names, parameters, declared arrays, extents and launch bounds.

#include <fmt/format.h>

#include <algorithm>

#include "fetchop/compiler/evaluate.hpp"
#include "fetchop/expr/ir_builder.hpp"
#include "fetchop/expr/monoid.hpp"

namespace fetchop {
namespace {

constexpr std::size_t max_name_length = 200;
/// Extents and bounds print inline, so they must stay small as trees.
constexpr int max_size_terms = 256;
constexpr i64 max_declared_bytes = i64{1} << 24;
constexpr i64 max_lanes = 1 << 16;

/// Whether the host can compute `id` from scalars alone, in the steps that `budget` allows.
bool is_host_integer(const KernelData& kernel, Id id, int& budget) {
  const Node& node = kernel[id];
  if (--budget < 0 || is_float(node.type)) return false;
  if (is_leaf(node.op)) return true;
  if (node.op > Op::abs && node.op != Op::convert) return false;
  return node.op != Op::bounded && std::ranges::all_of(node.operands(), [&](Id operand) {
           return is_host_integer(kernel, operand, budget);
         });
}

bool is_host_integer(const KernelData& kernel, Id id) {
  int budget = max_size_terms;
  return is_host_integer(kernel, id, budget);
}

Id without_conversion(const KernelData& kernel, Id id) {
  return kernel[id].op == Op::convert && is_integer(kernel[kernel[id][0]].type) ? kernel[id][0]
                                                                                : id;
}

bool is_element_at_host_indices(const KernelData& kernel, Id id) {
  const Node& node = kernel[without_conversion(kernel, id)];
  return node.op == Op::load && std::ranges::all_of(kernel[node[0]].operands(), [&](Id index) {
           return is_host_integer(kernel, index);
         });
}

}  // namespace

bool is_reserved_word(std::string_view word) {
  constexpr std::array<std::string_view, 15> words{"true",  "false",    "inf",    "nan",     "let",
                                                   "var",   "if",       "else",   "while",   "for",
                                                   "break", "continue", "return", "barrier", "_"};
  return std::ranges::find(words, word) != words.end();
}

void IrBuilder::check_name(std::string_view name) const {
  if (kernel_.lowered) return;
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  const auto is_part = [&](char c) {
    return c == '_' || is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
  };
  if (name.size() > max_name_length)
    refuse(fmt::format("a name may have at most {} characters", max_name_length));
  if (name.empty() || is_digit(name.front()) || !std::ranges::all_of(name, is_part)) {
    refuse(fmt::format(
        "{:?} is not a valid name; use ASCII letters, digits and '_', and start with a letter",
        name));
  }
  if (is_reserved_word(name))
    refuse(fmt::format("'{}' is a reserved word; choose another name", name));
}

Id IrBuilder::name(Id id, std::string_view name) {
  check_name(name);
  Node& node = kernel_.nodes[id];
  if (node.name == 0 && !is_leaf(node.op) && node.op != Op::address) {
    node.name = static_cast<u32>(kernel_.names.size());
    kernel_.names.emplace_back(name);
  }
  return id;
}

void IrBuilder::check_parameter_name(std::string_view name) const {
  if (const auto earlier = kernel_.find(name)) {
    refuse(
        kernel_[*earlier].role == Role::extent
            ? fmt::format("'{}' already names an extent; declare a scalar before the arrays that "
                          "it sizes",
                          name)
            : fmt::format("kernel '{}' already has a parameter named '{}'", kernel_.name, name));
  }
}

void IrBuilder::rename(SymbolId parameter, std::string_view name) {
  check_name(name);
  check_parameter_name(name);
  edit(parameter).name = name;
}

SymbolId IrBuilder::add_symbol(std::string_view name, Role role, Type type) {
  check_name(name);
  if (kernel_.symbols.size() >= max_symbols && !kernel_.lowered)
    refuse(fmt::format("'{}' may have at most {} parameters, extents and arrays", kernel_.name,
                       max_symbols));
  if (type.is_exact() && !kernel_.lowered) {
    refuse(fmt::format("declare '{}' with its float type; a launch can pass it exact accumulators",
                       name));
  }
  if (role <= Role::extent && !kernel_.lowered) {
    if (kernel_.launch != Id::none)
      refuse(fmt::format("parameter '{}' must be declared before the launch block", name));
    check_parameter_name(name);
  }
  Symbol symbol{.name = std::string{name},
                .role = role,
                .type = type,
                .slot = kernel_.slots,
                .position = position_};
  if (symbol.is_scalar()) kernel_.slots += type.components();
  if (role == Role::out) symbol.contents.assign(type.components(), Constant::zero(type.scalar));
  declarations_.add(Id::none);
  return kernel_.symbols.add(std::move(symbol));
}

Id IrBuilder::extent(std::string_view name) {
  const auto known = kernel_.find(name);
  if (!known) return parameter(add_symbol(name, Role::extent, Type{Scalar::i64}));
  const Symbol& symbol = kernel_[*known];
  if (!symbol.is_scalar() || !is_integer(symbol.type.scalar) || symbol.type.rank() != 0) {
    refuse(fmt::format("'{}' cannot be an extent, since it is not an integer scalar", name));
  }
  return convert(Scalar::i64, parameter(*known));
}

Id IrBuilder::size(Id value, std::string_view what) {
  const Scalar given = use(value).type;
  if (!is_integer(given))
    refuse(fmt::format("{} must be an integer, not {}", what, name_of(given)));
  value = convert(Scalar::i64, value);
  if (const auto fixed = kernel_.integer(value); fixed && (*fixed < 0 || *fixed > max_extent)) {
    refuse(fmt::format("{} must lie between 0 and 2^48, but is {}", what, *fixed));
  }
  return value;
}

void IrBuilder::set_extents(SymbolId array, std::span<const Id> extents) {
  const Symbol symbol = kernel_[array];
  const std::string what = fmt::format("an extent of '{}'", symbol.name);
  if (extents.size() > max_rank || (extents.empty() && symbol.role != Role::local)) {
    refuse(fmt::format("'{}' has {} dimensions; an array has 1 to {}", symbol.name, extents.size(),
                       max_rank));
  }
  std::vector<Id> sizes;
  auto bytes = static_cast<i64>(symbol.type.bytes());
  for (const Id given : extents) {
    if (given == Id::none) {
      if (extents.size() != 2 || sizes.size() != 1 || !symbol.is_array_parameter())
        refuse("'_' marks jagged rows, and only as the second of a parameter's two extents");
      edit(array).jagged = true;
      sizes.push_back(extent(symbol.name + "_longest_row"));
      continue;
    }
    sizes.push_back(size(given, what));
    if (symbol.is_global()) {
      if (!kernel_.lowered && !is_host_integer(kernel_, sizes.back()))
        refuse(what + " must be a short integer expression of literals, extents and scalars");
      continue;
    }
    const i64 fixed = kernel_.integer(sizes.back()).value_or(0);
    if (fixed == 0) refuse(what + " must be a positive constant");
    bytes = exactly(Op::mul, bytes, fixed).value_or(max_extent);
    if (bytes > max_declared_bytes)
      refuse(fmt::format(
          "'{}' is larger than the 16 MiB that a declared array may have; pass it as a parameter",
          symbol.name));
  }
  for (const u8 count : {symbol.type.rows, symbol.type.columns}) {
    if (count > 1) sizes.push_back(literal(count, Scalar::i64));
  }
  edit(array).extents = std::move(sizes);
}

void IrBuilder::set_contents(SymbolId array, std::span<const Literal> components) {
  Symbol& symbol = edit(array);
  const bool is_table = symbol.role == Role::table;
  const std::size_t needed =
      is_table ? static_cast<std::size_t>(kernel_.fixed_size(array)) : symbol.type.components();
  if (components.size() != needed && (is_table || components.size() != 1)) {
    refuse(fmt::format("'{}' needs {} values, but {} are given", symbol.name, needed,
                       components.size()));
  }
  symbol.contents.clear();
  for (std::size_t at = 0; at < needed; ++at) {
    const Literal& given = components[at % components.size()];
    const auto value = given.as(symbol.type.scalar);
    if (!value) refuse(given.misfit(symbol.type.scalar));
    symbol.contents.push_back(*value);
  }
}

void IrBuilder::set_monoid(SymbolId array, std::shared_ptr<const Monoid> monoid) {
  Symbol& symbol = edit(array);
  if (!kernel_.lowered) {
    if (!symbol.is_array_parameter())
      refuse(
          fmt::format("atomic_reduce needs an out or inout array, since a kernel may not read an "
                      "array that it reduces into; '{}' is declared in the kernel",
                      symbol.name));
    if (monoid->type != symbol.type && monoid->type != Type{symbol.type.scalar})
      refuse(fmt::format("'{}' combines values of {}, but '{}' holds {}", monoid->name,
                         to_string(monoid->type), symbol.name, to_string(symbol.type)));
    if (symbol.monoid && symbol.monoid != monoid)
      refuse(
          fmt::format("'{}' is already reduced with '{}', and an array can have only one reduction",
                      symbol.name, symbol.monoid->name));
  }
  symbol.monoid = std::move(monoid);
}

void IrBuilder::declare(SymbolId array, Hint hint) {
  if (kernel_[array].role == Role::local && !kernel_.lowered) {
    if (kernel_.axes.empty() || !kernel_.has_groups())
      refuse(
          "local memory needs a 'groups ... lanes' launch; in 'parallel', use an out array and the "
          "compiler places it");
    if (open_.size() != 1)
      refuse("declare local memory directly in the 'groups' block, not in a branch or loop");
  }
  Node node = Node::make(Op::declare);
  node.symbol = array;
  node.detail = static_cast<u8>(hint);
  append(node);
}

/// The most that a launch bound can be, in terms that the host can compute.
Id IrBuilder::host_cap(Id bound) {
  if (kernel_.lowered || is_host_integer(kernel_, bound)) return bound;
  const Node node = kernel_[without_conversion(kernel_, bound)];
  for (std::size_t side = 0; node.op == Op::min && side < 2; ++side) {
    if (is_host_integer(kernel_, node[side]) && is_element_at_host_indices(kernel_, node[1 - side]))
      return convert(Scalar::i64, node[side]);
  }
  refuse(
      "a launch bound must be an integer expression of extents and scalars, or min(a[i], cap) of "
      "an in array's element and such an expression");
}

void IrBuilder::open_launch() {
  if (kernel_.launch != Id::none)
    refuse(fmt::format("kernel '{}' already has its one launch block", kernel_.name));
  push(Node::make(Op::launch));
}

Id IrBuilder::add_axis(Axis axis, Id bound, Id cap) {
  Node node = Node::make(Op::index, Scalar::i64, {bound, cap});
  node.detail = static_cast<u8>(axis);
  return push(node);
}

std::vector<Id> IrBuilder::begin_parallel(std::span<const Id> bounds) {
  return begin_groups(bounds, {});
}

std::vector<Id> IrBuilder::begin_groups(std::span<const Id> groups, std::span<const Id> lanes) {
  if (groups.empty() || groups.size() > max_rank || lanes.size() > max_rank)
    refuse(fmt::format("a launch has 1 to {} dimensions", max_rank));
  std::vector<std::pair<Id, Id>> bounds;
  for (const Id given : groups) {
    const Id bound = size(given, "a launch bound");
    bounds.emplace_back(bound, host_cap(bound));
  }
  i64 lane_count = 1;
  for (const Id given : lanes) {
    const Id bound = size(given, "a lane count");
    const i64 fixed = kernel_.integer(bound).value_or(0);
    if (fixed == 0) refuse("a lane count must be a positive constant");
    if (fixed > max_lanes / lane_count)
      refuse(fmt::format("a group may have at most {} lanes", max_lanes));
    lane_count *= fixed;
    bounds.emplace_back(bound, bound);
  }
  open_launch();
  for (const auto& [bound, cap] : bounds) {
    const bool is_lane = kernel_.axes.size() >= groups.size();
    add_axis(is_lane ? Axis::lane : lanes.empty() ? Axis::item : Axis::group, bound, cap);
  }
  return kernel_.axes;
}

}  // namespace fetchop
