#include "fetchop/expr/term.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "composites.hpp"
#include "fetchop/expr/monoid.hpp"

namespace fetchop::term {
namespace {

constexpr std::string_view component_letters = "xyzw";

template <class MakePart>
Term build(const IrBuilder& ir, Type shape, MakePart make_part) {
  Term result{shape};
  for (std::size_t at = 0; at < shape.components(); ++at) result.parts[at] = make_part(at);
  result.type.scalar = ir.type(result[0]);
  return result;
}

Type common_shape(const IrBuilder& ir, std::span<const Term> operands) {
  Type shape = operands.front().type;
  for (const Term& operand : operands) {
    if (shape.rank() == 0) shape = operand.type;
    if (operand.type.rank() != 0 && operand.type.with(shape.scalar) != shape) {
      ir.refuse(fmt::format("{} and {} have different shapes", to_string(shape),
                            to_string(operand.type)));
    }
  }
  return shape;
}

/// The row-major number of the component that `indices` pick, each checked against its extent.
Id component_number(IrBuilder& ir, Type type, std::span<const Id> indices) {
  Id number = ir.literal(0, Scalar::i32);
  for (std::size_t at = 0; at < indices.size(); ++at) {
    const Id extent = ir.literal(at == 0 ? type.rows : type.columns, Scalar::i32);
    const Id index = ir.convert(Scalar::i32, ir.apply(Op::bounded, {indices[at], extent}));
    number = ir.apply(Op::add, {ir.apply(Op::mul, {number, extent}), index});
  }
  return number;
}

/// The component that `indices` pick, if they are all constants.
std::optional<std::size_t> fixed_component(const IrBuilder& ir, Type type,
                                           std::span<const Id> indices) {
  if (indices.size() != type.rank()) {
    ir.refuse(
        fmt::format("{} takes {} indices, not {}", to_string(type), type.rank(), indices.size()));
  }
  std::optional<std::size_t> number = 0;
  for (std::size_t at = 0; at < indices.size(); ++at) {
    const u8 extent = at == 0 ? type.rows : type.columns;
    const auto index = ir.kernel().integer(indices[at]);
    if (index && (*index < 0 || *index >= extent))
      ir.refuse(fmt::format("{} has no component {}", to_string(type), *index));
    number = number && index ? std::optional{*number * extent + static_cast<std::size_t>(*index)}
                             : std::nullopt;
  }
  return number;
}

/// Whether `place` is an array's element, with all its components in their order.
bool is_whole_element(IrBuilder& ir, const Term& place) {
  const Node first = ir.kernel()[place[0]];
  if (first.op != Op::address || ir.kernel()[first.symbol].type != place.type) return false;
  const auto outer = first.operands().first(ir.kernel()[first.symbol].rank());
  return std::ranges::equal(address(ir, first.symbol, outer).ids(), place.ids());
}

/// The address of a component at computed indices, if `whole` is an array's whole element.
std::optional<Id> component_address(IrBuilder& ir, const Term& whole, std::span<const Id> indices) {
  if (!is_whole_element(ir, whole)) return std::nullopt;
  const Node first = ir.kernel()[whole[0]];
  const auto outer = first.operands().first(ir.kernel()[first.symbol].rank());
  std::vector<Id> all(outer.begin(), outer.end());
  all.insert(all.end(), indices.begin(), indices.end());
  return ir.address(first.symbol, all);
}

Id is_component(IrBuilder& ir, Id number, std::size_t component) {
  return ir.apply(Op::eq, {number, ir.literal(component, Scalar::i32)});
}

}  // namespace

Term of(const IrBuilder& ir, Id scalar) { return {Type{ir.type(scalar)}, {scalar}}; }

Id scalar(const IrBuilder& ir, const Term& value, std::string_view what) {
  if (value.type.rank() != 0)
    ir.refuse(fmt::format("{} must be a scalar, not {}", what, to_string(value.type)));
  return value[0];
}

Term zero(IrBuilder& ir, Type type) {
  return build(ir, type, [&](std::size_t) { return ir.constant(Constant::zero(type.scalar)); });
}

Term parameter(IrBuilder& ir, SymbolId symbol) {
  return build(ir, ir.kernel()[symbol].type,
               [&](std::size_t at) { return ir.parameter(symbol, at); });
}

void name(IrBuilder& ir, const Term& value, std::string_view name) {
  const Type type = value.type;
  for (std::size_t at = 0; at < type.components(); ++at) {
    switch (type.rank()) {
      case 0: ir.name(value[at], name); break;
      case 1: ir.name(value[at], fmt::format("{}_{}", name, component_letters[at])); break;
      default:
        ir.name(value[at], fmt::format("{}_{}{}", name, at / type.columns, at % type.columns));
    }
  }
}

Term apply(IrBuilder& ir, Op operation, std::span<const Term> operands) {
  const OpInfo& row = info(operation);
  if (operands.size() != row.arity)
    ir.refuse(fmt::format("'{}' takes {} arguments, not {}", row.name, row.arity, operands.size()));
  if (is_composite(operation)) return write_out(ir, operation, operands);
  return build(ir, common_shape(ir, operands), [&](std::size_t at) {
    std::array<Id, 3> parts{};
    std::ranges::transform(operands, parts.begin(),
                           [at](const Term& operand) { return operand[at]; });
    return ir.apply(operation, std::span{parts.data(), operands.size()});
  });
}

Term convert(IrBuilder& ir, Scalar to, const Term& value) {
  return build(ir, value.type, [&](std::size_t at) { return ir.convert(to, value[at]); });
}

Term bitcast(IrBuilder& ir, Scalar to, const Term& value) {
  return build(ir, value.type, [&](std::size_t at) { return ir.bitcast(to, value[at]); });
}

Term fit(const IrBuilder& ir, const Term& value, Type type, std::string_view what) {
  if (value.type != type && value.type != Type{type.scalar}) {
    ir.refuse(fmt::format("{} must be {}, not {}; convert it with {}(...)", what, to_string(type),
                          to_string(value.type), to_string(type)));
  }
  return build(ir, type, [&](std::size_t at) { return value[at]; });
}

Term compose(IrBuilder& ir, Type type, std::span<const Term> pieces) {
  // One argument makes this a conversion, or a broadcast.
  if (pieces.size() == 1) return fit(ir, convert(ir, type.scalar, pieces[0]), type, "the argument");
  std::vector<Id> parts;
  for (const Term& piece : pieces) {
    const Term typed = fit(ir, piece, piece.type.with(type.scalar), "a component");
    parts.insert(parts.end(), typed.ids().begin(), typed.ids().end());
  }
  if (parts.size() != type.components()) {
    ir.refuse(fmt::format("{} has {} components, but {} are given", to_string(type),
                          type.components(), parts.size()));
  }
  return build(ir, type, [&](std::size_t at) { return parts[at]; });
}

Term swizzle(const IrBuilder& ir, const Term& vector, std::string_view letters) {
  const auto known = component_letters.substr(0, vector.type.rank() == 1 ? vector.type.rows : 0);
  if (letters.empty() || letters.size() > 4 ||
      letters.find_first_not_of(known) != std::string_view::npos) {
    ir.refuse(fmt::format("{} has no component '{}'", to_string(vector.type), letters));
  }
  return build(ir, {vector.type.scalar, static_cast<u8>(letters.size())},
               [&](std::size_t at) { return vector[known.find(letters[at])]; });
}

Term entry(IrBuilder& ir, const Term& whole, std::span<const Id> indices) {
  if (const auto fixed = fixed_component(ir, whole.type, indices)) return of(ir, whole[*fixed]);
  if (const auto place = component_address(ir, whole, indices)) return of(ir, *place);
  const Id number = component_number(ir, whole.type, indices);
  const Term value = load(ir, whole);
  Id picked = value[0];
  for (std::size_t at = 1; at < whole.type.components(); ++at)
    picked = ir.apply(Op::select, {is_component(ir, number, at), value[at], picked});
  return of(ir, picked);
}

void store_entry(IrBuilder& ir, const Term& place, std::span<const Id> indices, const Term& value) {
  if (fixed_component(ir, place.type, indices) || ir.kernel()[place[0]].op != Op::variable) {
    store(ir, entry(ir, place, indices), value);
    return;
  }
  const Id number = component_number(ir, place.type, indices);
  const Id part = fit(ir, value, Type{place.type.scalar}, "the assigned value")[0];
  for (std::size_t at = 0; at < place.type.components(); ++at) {
    ir.assign(place[at],
              ir.apply(Op::select, {is_component(ir, number, at), part, ir.read(place[at])}));
  }
}

bool is_place(const IrBuilder& ir, const Term& term) {
  const Op op = ir.kernel()[term[0]].op;
  return op == Op::address || op == Op::variable;
}

Term address(IrBuilder& ir, SymbolId array, std::span<const Id> indices) {
  const Type type = ir.kernel()[array].type;
  std::vector<Id> all;
  return build(ir, type, [&](std::size_t at) {
    all.assign(indices.begin(), indices.end());
    if (type.rank() > 0) all.push_back(ir.literal(at / type.columns, Scalar::i64));
    if (type.rank() > 1) all.push_back(ir.literal(at % type.columns, Scalar::i64));
    return ir.address(array, all);
  });
}

Term variable(IrBuilder& ir, const Term& initial) {
  return build(ir, initial.type, [&](std::size_t at) { return ir.variable(initial[at]); });
}

Term load(IrBuilder& ir, const Term& place) {
  if (!is_place(ir, place)) return place;
  const bool is_variable = ir.kernel()[place[0]].op == Op::variable;
  return build(ir, place.type, [&](std::size_t at) {
    return is_variable ? ir.read(place[at]) : ir.load(place[at]);
  });
}

void store(IrBuilder& ir, const Term& place, const Term& value) {
  if (!is_place(ir, place))
    ir.refuse("this cannot be assigned; declare it with 'var' in place of 'let'");
  const Term typed = fit(ir, value, place.type, "the assigned value");
  const auto parts = place.ids();
  for (std::size_t at = 0; at < parts.size(); ++at) {
    if (std::ranges::count(parts, parts[at]) > 1)
      ir.refuse("a swizzle that repeats a component cannot be assigned");
    if (ir.kernel()[parts[at]].op == Op::variable) {
      ir.assign(parts[at], typed[at]);
    } else {
      ir.store(parts[at], typed[at]);
    }
  }
}

void compound(IrBuilder& ir, Op operation, const Term& place, const Term& value) {
  const Node& target = ir.kernel()[place[0]];
  if (target.op != Op::address || ir.kernel()[target.symbol].role == Role::private_) {
    store(ir, place, apply(ir, operation, {load(ir, place), value}));
  } else if (const auto op = compound_atomic(operation)) {
    atomic(ir, *op, place, {&value, 1});
  } else {
    ir.refuse(fmt::format(
        "'{}=' has no atomic form, so it cannot update a shared array; use atomic_update",
        info(operation).symbol));
  }
}

Term atomic(IrBuilder& ir, AtomicOp op, const Term& place, std::span<const Term> values) {
  if (op == AtomicOp::cmpxchg) scalar(ir, place, "the cell of atomic_cmpxchg");
  std::vector<Term> typed;
  for (const Term& value : values) {
    // The builder's message on a wrong scalar type names the array too.
    typed.push_back(value.type.rank() == 0 ? value : fit(ir, value, place.type, "the operand"));
  }
  std::vector<Id> parts(values.size());
  return build(ir, place.type, [&](std::size_t at) {
    std::ranges::transform(typed, parts.begin(), [at](const Term& value) { return value[at]; });
    return ir.atomic(op, place[at], parts);
  });
}

void atomic_reduce(IrBuilder& ir, const Term& place, const std::shared_ptr<const Monoid>& monoid,
                   const Term& value) {
  const Node first = ir.kernel()[place[0]];
  if (first.op != Op::address) ir.refuse("atomic_reduce needs an array's element, as in &a[i]");
  ir.set_monoid(first.symbol, monoid);
  const Term typed = fit(ir, value, place.type, "the operand");
  const std::size_t width = monoid->type.components();
  if (width > 1 && !is_whole_element(ir, place))
    ir.refuse(fmt::format("'{}' updates a whole {} at once, not a choice of its components",
                          monoid->name, to_string(monoid->type)));
  std::vector<Id> components(width);
  for (std::size_t start = 0; start < place.type.components(); start += width) {
    for (std::size_t at = 0; at < width; ++at) components[at] = typed[start + at];
    ir.atomic_reduce(place[start], components);
  }
}

Term atomic_load(IrBuilder& ir, const Term& place) {
  return build(ir, place.type, [&](std::size_t at) { return ir.atomic_load(place[at]); });
}

void atomic_store(IrBuilder& ir, const Term& place, const Term& value) {
  const Term typed = fit(ir, value, place.type, "the stored value");
  for (std::size_t at = 0; at < place.type.components(); ++at)
    ir.atomic_store(place[at], typed[at]);
}

Term choose(IrBuilder& ir, const Term& condition, const Lazy& then, const Lazy& otherwise) {
  const Id test = scalar(ir, condition, "the condition of '?:' (select works per component)");
  const Id first = ir.reserve(max_components);
  const Id marker = ir.begin_if(test);
  const Term chosen = then();
  Id place = first;
  const Term result = build(ir, chosen.type, [&](std::size_t) {
    ir.declare_reserved(place, chosen.type.scalar);
    return std::exchange(place, next(place));
  });
  store(ir, result, chosen);
  ir.begin_else();
  const Term other = fit(ir, otherwise(), chosen.type, "the second branch, like the first,");
  store(ir, result, other);
  ir.end();
  return ir.flatten(marker, {first, place}) ? apply(ir, Op::select, {condition, chosen, other})
                                            : load(ir, result);
}

Term short_circuit(IrBuilder& ir, Op operation, const Term& left, const Lazy& right) {
  const auto truth = [&](const Term& value) {
    if (value.type != Type{Scalar::boolean}) {
      ir.refuse(fmt::format("'{0}{0}' needs bool, not {1}; compare it, as in x != 0",
                            info(operation).symbol, to_string(value.type)));
    }
    return value[0];
  };
  const Id first = truth(left);
  const Id result = ir.variable(first);
  const Id marker =
      ir.begin_if(operation == Op::bit_and ? first : ir.apply(Op::logical_not, {first}));
  const Id second = truth(right());
  ir.assign(result, second);
  ir.end();
  return of(ir, ir.flatten(marker, {result, next(result)}) ? ir.apply(operation, {first, second})
                                                           : ir.read(result));
}

}  // namespace fetchop::term
