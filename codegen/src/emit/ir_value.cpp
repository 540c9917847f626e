#include "emit/ir_value.hpp"

namespace fetchop {

IrValue IrValue::operator!() const {
  Node node = ir_->kernel()[id_];
  if (node.op == Op::logical_not) return {*ir_, node[0]};
  constexpr std::array opposites{std::pair{Op::eq, Op::ne}, std::pair{Op::lt, Op::ge},
                                 std::pair{Op::le, Op::gt}};
  for (const auto& [one, other] : opposites) {
    if ((node.op != one && node.op != other) || (one != Op::eq && is_float(ir_->type(node[0]))))
      continue;
    return {*ir_, ir_->apply(node.op == one ? other : one, node.operands())};
  }
  return wrapping(Op::logical_not);
}

Reference Reference::variable(std::string_view name, IrValue initial) {
  IrBuilder& ir = initial.ir();
  return {ir, ir.name(ir.variable(initial), name)};
}

Reference Reference::at(SymbolId array, IrValue index, std::optional<Scalar> as) {
  IrBuilder& ir = index.ir();
  Node address = Node::make(Op::address, as.value_or(ir.kernel()[array].type.scalar), {index});
  address.symbol = array;
  return {ir, ir.append(address)};
}

Reference Reference::from(SymbolId scratch, IrValue start, IrValue index) {
  IrBuilder& ir = index.ir();
  Node address = Node::make(Op::address, ir.kernel()[scratch].type.scalar, {index, start});
  address.symbol = scratch;
  return {ir, ir.append(address)};
}

IrValue Reference::get() const {
  return {*ir_, ir_->kernel()[place_].op == Op::variable ? ir_->read(place_) : ir_->load(place_)};
}

void Reference::set(IrValue value) const {
  if (ir_->kernel()[place_].op == Op::variable) {
    ir_->assign(place_, value);
  } else {
    ir_->store(place_, value);
  }
}

void when(IrValue condition, const std::function<void()>& then,
          const std::function<void()>& otherwise) {
  IrBuilder& ir = condition.ir();
  if (const Node& test = ir.kernel()[condition]; test.op == Op::constant) {
    if (const auto& taken = test.bits != 0 ? then : otherwise) taken();
    return;
  }
  ir.begin_if(condition);
  then();
  if (otherwise) {
    ir.begin_else();
    otherwise();
  }
  ir.end();
}

void count(std::string_view name, IrValue begin, IrValue end, IrValue step,
           const std::function<void(IrValue)>& body, Hint hint) {
  IrBuilder& ir = end.ir();
  body(IrValue{ir, ir.begin_for(begin, end, step, hint)}.named(name));
  ir.end();
}

IrValue trips_of(std::span<const IrValue> bounds) {
  const Scalar type = unsigned_of(promoted(bounds[0].type()));
  const IrValue upwards = bounds[2] > 0;
  const IrValue low = upwards.pick(bounds[0], bounds[1]);
  const IrValue high = upwards.pick(bounds[1], bounds[0]);
  const IrValue step = bounds[2].to(type);
  const IrValue stride = upwards.pick(step, step.wrapping(Op::neg));
  const IrValue top = high.to(type);
  const IrValue later_trips = top.wrapping(Op::sub, low.to(type)).wrapping(Op::sub, 1) / stride;
  const IrValue any = low < high;
  return any.pick(later_trips.wrapping(Op::add, 1), 0);
}

IrValue counter_at(std::span<const IrValue> bounds, IrValue trips) {
  const Scalar type = unsigned_of(promoted(bounds[0].type()));
  const IrValue taken = trips.to(type);
  const IrValue distance = taken.wrapping(Op::mul, bounds[2].to(type));
  return bounds[0].to(type).wrapping(Op::add, distance).to(bounds[0].type());
}

std::vector<IrValue> operands_of(IrBuilder& ir, const Node& node, std::size_t first) {
  std::vector<IrValue> operands;
  for (const Id operand : node.operands().subspan(first)) operands.emplace_back(ir, operand);
  return operands;
}

IrValue row_major(std::span<const IrValue> indices, std::span<const IrValue> extents, Scalar type) {
  IrValue number = indices.front().to(type);
  for (std::size_t at = 1; at < indices.size(); ++at) {
    number = number * extents[at].to(type);
    number = number + indices[at].to(type);
  }
  return number;
}

std::vector<IrValue> unravel(IrValue number, std::span<const IrValue> extents) {
  std::vector<IrValue> indices(extents.size());
  for (std::size_t at = extents.size() - 1; at > 0; --at) {
    indices[at] = number % extents[at];
    number = number / extents[at];
  }
  indices.front() = number;
  return indices;
}

IrValue product(std::span<const IrValue> factors) {
  IrValue result = factors.front();
  for (const IrValue factor : factors.subspan(1)) result = result * factor;
  return result;
}

}  // namespace fetchop
