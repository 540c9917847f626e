#include "emit/element.hpp"

namespace fetchop {
namespace {

std::vector<Id> ids_of(const Components& value) { return {value.begin(), value.end()}; }

Components components_of(IrBuilder& ir, const std::vector<Id>& ids) {
  Components value;
  for (const Id id : ids) value.emplace_back(ir, id);
  return value;
}

}  // namespace

Element Element::variable(std::string_view name, const Components& initial) {
  std::vector<Reference> parts;
  for (const IrValue component : initial) parts.push_back(Reference::variable(name, component));
  return Element{std::move(parts)};
}

Element Element::at(IrBuilder& ir, Id address, i64 width) {
  const Node first = ir.kernel()[address];
  const Type type = ir.kernel()[first.symbol].type;
  const std::size_t indices = first.operands().size();
  const bool is_flat = type.rank() == 0 || indices == 1;
  std::vector<Reference> parts{{ir, address}};
  for (i64 component = 1; component < width; ++component) {
    Node part = first;
    if (is_flat) {
      part.slots[0] = IrValue{ir, first[0]} + component;
    } else {
      part.slots[indices - 1] = ir.literal(component % type.columns, Scalar::i64);
      part.slots[indices - type.rank()] = ir.literal(component / type.columns, Scalar::i64);
    }
    parts.emplace_back(ir, ir.append(part));
  }
  return Element{std::move(parts)};
}

Components Element::get() const {
  Components value;
  for (const Reference& part : parts_) value.push_back(part.get());
  return value;
}

void Element::set(const Components& value) const {
  for (std::size_t at = 0; at < parts_.size(); ++at) parts_[at].set(value[at]);
}

Components identity(IrBuilder& ir, const Monoid& monoid) {
  Components value;
  for (const Constant component : monoid.identity) value.push_back(constant(ir, component));
  return value;
}

Components combine(const Monoid& monoid, const Components& a, const Components& b) {
  IrBuilder& ir = a.front().ir();
  return components_of(ir, monoid.combine(ir, ids_of(a), ids_of(b)));
}

IrValue differ(const Components& a, const Components& b) {
  const auto differ_at = [&](std::size_t at) {
    const IrValue bits = a[at].bits();
    return bits.differs(b[at].bits());
  };
  IrValue any = differ_at(0);
  for (std::size_t at = 1; at < a.size(); ++at) any = any | differ_at(at);
  return any;
}

Components pick(IrValue condition, const Components& a, const Components& b) {
  Components value;
  for (std::size_t at = 0; at < a.size(); ++at) value.push_back(condition.pick(a[at], b[at]));
  return value;
}

IrValue emit_atomic(const Reference& cell, AtomicOp op, const Components& operand,
                    Sharing sharing) {
  IrBuilder& ir = operand.front().ir();
  Node node = Node::make(Op::atomic, cell.type(), {cell.place(), ir.tuple(ids_of(operand))});
  node.detail = static_cast<u8>(op);
  node.exact = sharing == Sharing::exclusive;
  return {ir, ir.append(node)};
}

Components operand_of(IrBuilder& ir, const Node& atomic) {
  return components_of(ir, ir.kernel().components_of(atomic[1]));
}

Reference partial_of(SymbolId array, IrValue cell, Scalar type) {
  Node address = Node::make(Op::address, type, {cell});
  address.symbol = array;
  address.detail = holds_partial;
  return {cell.ir(), cell.ir().append(address)};
}

}  // namespace fetchop
