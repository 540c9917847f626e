#include "fetchop/expr/kernel.hpp"

#include <algorithm>
#include <cmath>

#include "fetchop/expr/monoid.hpp"

namespace fetchop {

Node Node::make(Op op, Scalar type, std::span<const Id> operands) {
  Node node{.op = op, .type = type};
  std::ranges::copy(operands, node.slots.begin());
  return node;
}

i64 KernelData::lanes() const {
  i64 count = 1;
  for (const Id axis : axes) {
    if (nodes[axis].axis() == Axis::lane) count *= integer(nodes[axis][0]).value_or(1);
  }
  return count;
}

std::optional<SymbolId> KernelData::find(std::string_view symbol_name) const {
  for (const SymbolId id : symbols.keys()) {
    if (symbols[id].is_bindable() && symbols[id].name == symbol_name) return id;
  }
  return std::nullopt;
}

const Monoid* KernelData::monoid_of(Id atomic) const {
  const Node& node = nodes[atomic];
  if (node.is_atomic_reduce()) return symbols[array_of(atomic)].monoid.get();
  return node.op == Op::atomic ? Monoid::built_in(node.atomic(), node.type) : nullptr;
}

std::vector<Id> KernelData::components_of(Id value) const {
  if (nodes[value].op != Op::tuple) return {value};
  std::vector<Id> components;
  for (const Id part : nodes[value].operands())
    std::ranges::copy(components_of(part), std::back_inserter(components));
  return components;
}

std::optional<i64> KernelData::integer(Id id) const {
  const Node& node = nodes[id];
  if (node.op != Op::constant || !is_integer(node.type)) return std::nullopt;
  const auto value = static_cast<i64>(node.bits);
  return value >= 0 || is_signed(node.type) ? std::optional{value} : std::nullopt;
}

i64 KernelData::fixed_size(SymbolId array) const {
  i64 size = 1;
  for (const Id extent : symbols[array].extents) size *= integer(extent).value_or(0);
  return size;
}

Id KernelData::loop_around(Id id) const {
  Id scope = nodes[id].scope;
  while (scope != Id::none && !is_loop(nodes[scope].op)) scope = nodes[scope].scope;
  return scope;
}

Id KernelData::update_result(Id update) const {
  const Id closer = nodes[update].end;
  return nodes[closer].op == Op::update_test ? nodes[closer].end : closer;
}

Id KernelData::statement_end(Id first) const {
  while (opens_scope(nodes[first].op)) first = nodes[first].end;
  return first;
}

bool KernelData::may_fault(const Node& node) const {
  if (lowered) return false;
  switch (node.op) {
    case Op::div:
    case Op::rem:
    case Op::mod:
      return is_integer(node.type) &&
             (nodes[node[1]].op != Op::constant || nodes[node[1]].bits == 0);
    case Op::convert: return is_integer(node.type) && is_float(nodes[node[0]].type);
    case Op::bounded:
    case Op::row_length:
    case Op::load: return true;
    default: return false;
  }
}

void KernelData::require_accepted() const {
  if (refusal) throw KernelError{*refusal};
}

}  // namespace fetchop
