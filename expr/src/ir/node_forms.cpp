#include "node_forms.hpp"

#include <algorithm>

namespace fetchop {
namespace {

constexpr bool lowered_only = true;
constexpr std::string_view collective_prefix = "subgroup_";

/// Every `Op` that has no row in `operation_table`.
constexpr auto forms = std::to_array<NodeForm>({
    {Op::convert, "convert", 1, 1},
    {Op::bitcast, "bitcast", 1, 1},
    {Op::constant, "constant", 0, 0},
    {Op::parameter, "parameter", 0, 0},
    {Op::address, "address", 0, max_operands},
    {Op::row_length, "row_length", 1, 1},
    {Op::tuple, "tuple", 2, max_operands},
    {Op::load, "load", 1, 1},
    {Op::peek, "peek", 1, 1, lowered_only},
    {Op::locate, "locate", 1, 1},
    {Op::read, "read", 1, 1},
    {Op::store, "store", 2, 2},
    {Op::atomic, "atomic", 1, 3},
    {Op::variable, "variable", 0, 1},
    {Op::assign, "assign", 2, 2},
    {Op::declare, "declare", 0, 0},
    {Op::barrier, "barrier", 0, 0},
    {Op::subgroup, "subgroup", 0, 2, lowered_only},
    {Op::check, "check", 1, 5, lowered_only},
    {Op::report, "report", 1, max_operands, lowered_only},
    {Op::item, "item", 0, 1, lowered_only},
    {Op::touch, "touch", 1, 1, lowered_only},
    {Op::prefetch, "prefetch", 1, 1, lowered_only},
    {Op::launch, "launch", 0, 0},
    {Op::index, "index", 2, 2},
    {Op::if_, "if", 1, 1},
    {Op::else_, "else", 0, 0},
    {Op::for_, "for", 3, 3},
    {Op::loop, "loop", 0, 0},
    {Op::block, "block", 0, 0},
    {Op::update, "update", 1, 1},
    {Op::update_test, "update_test", 1, 1},
    {Op::update_end, "update_end", 1, 1},
    {Op::end, "end", 0, 0},
    {Op::break_, "break", 0, 0},
    {Op::break_unless, "break_unless", 1, 1},
    {Op::continue_, "continue", 0, 0},
    {Op::leave, "leave", 1, 1},
    {Op::return_, "return", 0, 0},
});

}  // namespace

std::optional<NodeForm> form_of(Op op) {
  if (is_composite(op)) return std::nullopt;
  if (is_operation(op)) return NodeForm{op, info(op).name, info(op).arity, info(op).arity};
  const auto* const found = std::ranges::find(forms, op, &NodeForm::op);
  return found == forms.end() ? std::nullopt : std::optional{*found};
}

std::string name_of(const Node& node) {
  if (node.op == Op::atomic && node.atomic() <= AtomicOp::reduce)
    return std::string{info(node.atomic()).name};
  if (node.op == Op::subgroup && node.detail < collective_names.size())
    return std::string{collective_prefix}.append(collective_names[node.detail]);
  const auto form = form_of(node.op);
  return form ? std::string{form->name} : "op " + std::to_string(static_cast<int>(node.op));
}

std::optional<Node> node_named(std::string_view name) {
  if (const auto op = function_named(name); op && !is_composite(*op)) return Node{.op = *op};
  if (const auto op = name == atomic_reduce_info.name ? AtomicOp::reduce : atomic_named(name))
    return Node{.op = Op::atomic, .detail = static_cast<u8>(*op)};
  for (std::size_t at = 0; at < collective_names.size(); ++at) {
    const Node collective{.op = Op::subgroup, .detail = static_cast<u8>(at)};
    if (name.starts_with(collective_prefix) && name == name_of(collective)) return collective;
  }
  const auto* const found = std::ranges::find(forms, name, &NodeForm::name);
  return found == forms.end() ? std::nullopt : std::optional{Node{.op = found->op}};
}

}  // namespace fetchop
