#include "lowered_rules.hpp"

#include "../ir/node_forms.hpp"

namespace fetchop::lowered {

Scalar implied_type(const KernelData& kernel, const Node& node) {
  if (is_operation(node.op))
    return result_type(node.op, kernel[node[leading_operand(node.op)]].type);
  switch (node.op) {
    case Op::convert:
    case Op::bitcast:
    case Op::constant:
    case Op::address:
    case Op::variable:
    case Op::for_: return node.type;
    case Op::parameter: return kernel[node.symbol].type.scalar;
    case Op::row_length:
    case Op::locate:
    case Op::index: return Scalar::i64;
    case Op::tuple:
    case Op::load:
    case Op::peek:
    case Op::read:
    case Op::atomic:
    case Op::subgroup:
    case Op::update:
    case Op::update_test:
    case Op::update_end: return node[0] == Id::none ? Scalar::boolean : kernel[node[0]].type;
    default: return Scalar::none;
  }
}

Scalar context_of_literal(const Node& node, std::span<const Scalar> known, std::size_t at) {
  switch (node.op) {
    case Op::address:
    case Op::row_length:
    case Op::index: return Scalar::i64;
    case Op::variable:
    case Op::for_: return node.type;
    case Op::store:
    case Op::assign:
    case Op::atomic: return known[0];
    default: break;
  }
  // A literal takes its type from a neighbour that must have the same one.
  const auto is_alike = [&](std::size_t operand) {
    return node.op == Op::tuple ||
           (is_operation(node.op) && operand_type(node.op, operand, Scalar::f16) == Scalar::f16);
  };
  for (std::size_t other = 0; other < known.size() && is_alike(at); ++other) {
    if (is_alike(other) && known[other] != Scalar::none) return known[other];
  }
  return Scalar::none;
}

std::string_view exactness_attribute(Op op) {
  if (op == Op::atomic || op == Op::update) return "exclusive";
  return is_exact_by_default(op) ? "may_wrap" : "exact";
}

std::span<const std::string_view> detail_attributes(Op op) {
  static constexpr std::array<std::string_view, meant_race + 1> of_access{"plain", "meant_race"};
  static constexpr std::array<std::string_view, in_buffer + 1> of_address{"logical", "in_buffer"};
  if (takes_hint(op)) return hint_names;
  if (op == Op::load || op == Op::store) return of_access;
  if (op == Op::address) return of_address;
  return {};
}

std::vector<Constant> implied_contents(const Symbol& symbol) {
  if (symbol.role != Role::out) return {};
  return {symbol.type.components(), Constant::zero(symbol.type.scalar)};
}

}  // namespace fetchop::lowered
