// The rules for values, memory and control flow.

#include <fmt/format.h>

#include <algorithm>

#include "fetchop/expr/ir_builder.hpp"
#include "fetchop/expr/monoid.hpp"

namespace fetchop {
namespace {

bool is_update(Op op) { return op == Op::update || op == Op::update_test; }

std::string spelling(Op operation) {
  const OpInfo& row = info(operation);
  return fmt::format("'{}'", row.symbol.empty() ? row.name : row.symbol);
}

std::string mixed_types_cause(Op operation, Scalar first, Scalar second) {
  const auto [lesser, greater] = std::ranges::minmax(
      first, second, {}, [](Scalar type) { return std::pair{is_float(type), bytes_of(type)}; });
  return fmt::format(
      "{} needs operands of one type, but has {} and {}; convert one, as in {}(x){}",
      spelling(operation), name_of(first), name_of(second),
      name_of(is_float(greater) || bytes_of(greater) > bytes_of(lesser) ? greater : first),
      lesser == Scalar::i32 && is_float(greater)
          ? "; a variable that starts as 0, and not as 0.0, is an i32"
          : "");
}

Node hinted(Node node, Hint hint) {
  node.detail = static_cast<u8>(hint);
  return node;
}

}  // namespace

const Node& IrBuilder::use_any(Id id) {
  if (static_cast<std::size_t>(id) >= kernel_.nodes.size())
    refuse("this value belongs to another kernel");
  if (!is_visible(id)) {
    refuse(
        fmt::format("the value from line {} is used after its block has ended; keep it in a "
                    "variable declared outside the block",
                    kernel_[id].position.line));
  }
  notes_[id].used = true;
  return kernel_[id];
}

const Node& IrBuilder::use(Id value) {
  const Node& node = use_any(value);
  if (node.op == Op::address) refuse("an address is not a value; pass it to an atomic");
  if (node.op == Op::variable || node.type == Scalar::none) refuse("a value is needed here");
  return node;
}

void IrBuilder::expect(Id value, Scalar type, std::string_view what) {
  const Scalar given = use(value).type;
  if (given == type) return;
  refuse(fmt::format("{} must be {}, not {}; {}", what, name_of(type), name_of(given),
                     type == Scalar::boolean
                         ? "compare it, as in x != 0"
                         : fmt::format("convert it with {}(...)", name_of(type))));
}

void IrBuilder::check_placement(const Node& node) const {
  if (is_pure(node.op) || node.op == Op::launch) return;
  if (open_.empty()) {
    const bool reads_input = node.op == Op::load && kernel_[kernel_[node[0]].symbol].is_read_only();
    if (!reads_input || kernel_.launch != Id::none)
      refuse("this must be inside the kernel's parallel or groups block");
  }
  if (opens_scope(node.op) && open_.size() > max_nesting)
    refuse(fmt::format("blocks may nest at most {} deep", max_nesting));
  if (is_read(node.op)) return;

  // A custom atomic's function may be retried, so it may change only what it declares itself.
  const Id update = innermost(is_update);
  if (update == Id::none) return;
  bool escapes = node.op == Op::atomic || node.op == Op::update || node.op == Op::barrier ||
                 node.op == Op::return_;
  if (node.op == Op::assign || node.op == Op::leave) escapes = node[0] < update;
  if (node.op == Op::break_ || node.op == Op::continue_) escapes = innermost(is_loop) < update;
  if (node.op == Op::store) {
    const Id declaration = declarations_[kernel_[node[0]].symbol];
    escapes = declaration == Id::none || declaration < update;
  }
  if (escapes)
    refuse(
        "the function of atomic_update or atomic_if may run more than once, so it can have no "
        "effects");
}

Id IrBuilder::constant(Constant value) {
  return append({.op = Op::constant, .type = value.type(), .bits = value.bits()});
}

Id IrBuilder::literal(const Literal& value, Scalar type) {
  const auto typed = value.as(type);
  if (!typed) refuse(value.misfit(type));
  return constant(*typed);
}

Id IrBuilder::parameter(SymbolId scalar, std::size_t component) {
  return append({.op = Op::parameter,
                 .type = kernel_[scalar].type.scalar,
                 .detail = static_cast<u8>(component),
                 .symbol = scalar});
}

Id IrBuilder::apply(Op operation, std::span<const Id> operands, bool exact) {
  const OpInfo& row = info(operation);
  if (operands.size() != row.arity)
    refuse(fmt::format("{} takes {} arguments, not {}", spelling(operation), row.arity,
                       operands.size()));
  const Scalar working = use(operands[leading_operand(operation)]).type;
  if (!includes(row.kinds, working))
    refuse(fmt::format("{} needs {}, not {}", spelling(operation), describe(row.kinds),
                       name_of(working)));
  for (std::size_t at = 0; at < operands.size(); ++at) {
    const Scalar needed = operand_type(operation, at, working);
    const Scalar given = use(operands[at]).type;
    if (given == needed || (needed == Scalar::none && is_integer(given))) continue;
    if (needed == working) refuse(mixed_types_cause(operation, working, given));
    refuse(fmt::format("operand {} of {} must be {}, not {}", at + 1, spelling(operation),
                       needed == Scalar::none ? "an integer" : name_of(needed), name_of(given)));
  }
  Node node = Node::make(operation, result_type(operation, working), operands);
  node.exact = exact && is_integer(working) && operation >= Op::mul && operation <= Op::sub;
  return append(node);
}

Id IrBuilder::convert(Scalar to, Id value) {
  use(value);
  return append(Node::make(Op::convert, to, {value}));
}

Id IrBuilder::bitcast(Scalar to, Id value) {
  const Scalar from = use(value).type;
  if (bytes_of(from) != bytes_of(to) || from == Scalar::boolean || to == Scalar::boolean) {
    refuse(fmt::format("as_{} needs a number of {} bits, not {}", name_of(to), bits_of(to),
                       name_of(from)));
  }
  return append(
      Node::make(is_integer(from) && is_integer(to) ? Op::convert : Op::bitcast, to, {value}));
}

Id IrBuilder::index(Id value) {
  const Scalar given = use(value).type;
  if (!is_integer(given))
    refuse(fmt::format("an index must be an integer, not {}; convert it with i64(...)",
                       name_of(given)));
  if (notes_[value].may_have_wrapped && !kernel_.lowered) {
    refuse(
        fmt::format("this index is computed in {}, where it could wrap unseen; convert the "
                    "operands first, as in i32(x) + 1",
                    name_of(given)));
  }
  const auto fixed = kernel_.integer(value);
  return fixed ? literal(*fixed, Scalar::i64) : value;
}

Id IrBuilder::row_length(SymbolId array, Id row) {
  if (!kernel_[array].jagged)
    refuse(fmt::format("len needs jagged rows, but '{0}' has none; declare it as {0}: T[n, _]",
                       kernel_[array].name));
  Node node = Node::make(Op::row_length, Scalar::i64, {index(row)});
  node.symbol = array;
  return append(node);
}

Id IrBuilder::address(SymbolId array, std::span<const Id> indices) {
  const Symbol& symbol = kernel_[array];
  if (indices.size() != symbol.extents.size()) {
    refuse(fmt::format("'{}' has {} dimension{}, but is indexed with {}", symbol.name,
                       symbol.rank(), symbol.rank() == 1 ? "" : "s",
                       indices.size() - symbol.type.rank()));
  }
  Node node{.op = Op::address, .type = symbol.type.scalar, .symbol = array};
  std::ranges::transform(indices, node.slots.begin(), [this](Id value) { return index(value); });
  for (std::size_t at = symbol.rank(); at < indices.size() && !kernel_.lowered; ++at) {
    const auto fixed = kernel_.integer(node[at]);
    if (fixed && (*fixed < 0 || fixed >= kernel_.integer(symbol.extents[at])))
      refuse(fmt::format("{} has no component {}", to_string(symbol.type), *fixed));
  }
  return append(node);
}

const Symbol& IrBuilder::accessed(Id address) {
  const Node& node = use_any(address);
  if (node.op != Op::address)
    refuse("the address of an array's element is needed here, as in &a[i]");
  const Symbol& symbol = kernel_[node.symbol];
  if (declarations_[node.symbol] != Id::none && !is_visible(declarations_[node.symbol])) {
    refuse(fmt::format("'{}' is used after its block has ended", symbol.name));
  }
  return symbol;
}

Id IrBuilder::load(Id address) {
  accessed(address);
  return append(Node::make(Op::load, type(address), {address}));
}

void IrBuilder::store(Id address, Id value) {
  const Symbol& symbol = accessed(address);
  if (symbol.is_read_only())
    refuse(fmt::format("'{}' is read-only; only out and inout arrays can be written", symbol.name));
  if (use(value).type != type(address))
    expect(value, type(address), fmt::format("a value stored in '{}'", symbol.name));
  append(Node::make(Op::store, Scalar::none, {address, value}));
}

const Symbol& IrBuilder::updated(Id address, std::string_view operation, Kinds kinds) {
  if (use_any(address).op == Op::variable || accessed(address).role == Role::private_) {
    refuse(fmt::format(
        "{} needs memory that items share, but this is private; use plain arithmetic", operation));
  }
  const Symbol& symbol = accessed(address);
  if (symbol.is_read_only())
    refuse(fmt::format("{} needs a writable array, but '{}' is read-only; declare it out or inout",
                       operation, symbol.name));
  if (!includes(kinds, type(address))) {
    refuse(fmt::format("{} needs {}, but '{}' holds {}", operation, describe(kinds), symbol.name,
                       name_of(type(address))));
  }
  return symbol;
}

Id IrBuilder::atomic_load(Id address) {
  updated(address, "atomic_load", Kinds::all);
  const Id loaded = load(address);
  kernel_.nodes[loaded].detail = meant_race;
  return loaded;
}

void IrBuilder::atomic_store(Id address, Id value) {
  updated(address, "atomic_store", Kinds::all);
  store(address, value);
  kernel_.nodes[previous(kernel_.nodes.next_key())].detail = meant_race;
}

Id IrBuilder::atomic(AtomicOp op, Id address, std::span<const Id> values) {
  if (op == AtomicOp::reduce) {
    atomic_reduce(address, values);
    return Id::none;
  }
  const AtomicInfo& row = info(op);
  if (values.size() + 1 != row.arity)
    refuse(fmt::format("{} takes {} arguments, not {}", row.name, row.arity, values.size() + 1));
  const Symbol& symbol = updated(address, row.name, row.kinds);
  Node node = Node::make(Op::atomic, type(address), {address});
  node.detail = static_cast<u8>(op);
  for (std::size_t at = 0; at < values.size(); ++at) {
    if (use(values[at]).type != node.type)
      expect(values[at], node.type,
             fmt::format("the operand of {} on '{}'", row.name, symbol.name));
    node.slots[at + 1] = values[at];
  }
  return append(node);
}

/// A node has room for only so many operands, so a matrix becomes a tuple of tuples.
Id IrBuilder::tuple(std::span<const Id> components) {
  if (components.size() == 1) return components[0];
  if (components.size() <= max_operands)
    return append(Node::make(Op::tuple, type(components[0]), components));
  std::vector<Id> parts;
  for (std::size_t at = 0; at < components.size(); at += max_operands)
    parts.push_back(tuple(components.subspan(at, std::min(max_operands, components.size() - at))));
  return tuple(parts);
}

void IrBuilder::atomic_reduce(Id address, std::span<const Id> components) {
  const Symbol& symbol = updated(address, atomic_reduce_info.name, atomic_reduce_info.kinds);
  if (!symbol.monoid) refuse(fmt::format("'{}' has no reduction to apply", symbol.name));
  const Monoid& monoid = *symbol.monoid;
  if (components.size() != monoid.type.components())
    refuse(fmt::format("'{}' combines values of {} components, not {}", monoid.name,
                       monoid.type.components(), components.size()));
  for (const Id component : components) {
    if (use(component).type != monoid.type.scalar)
      expect(component, monoid.type.scalar, fmt::format("the operand of '{}'", monoid.name));
  }
  Node node = Node::make(Op::atomic, monoid.type.scalar, {address, tuple(components)});
  node.detail = static_cast<u8>(AtomicOp::reduce);
  append(node);
}

Id IrBuilder::variable(Id initial) {
  return append(Node::make(Op::variable, use(initial).type, {initial}));
}

Id IrBuilder::read(Id variable) {
  return append(Node::make(Op::read, use_any(variable).type, {variable}));
}

void IrBuilder::assign(Id variable, Id value) {
  if (use_any(variable).op != Op::variable)
    refuse("this cannot be assigned; only variables and array elements can");
  expect(value, type(variable), "the assigned value");
  append(Node::make(Op::assign, Scalar::none, {variable, value}));
}

void IrBuilder::barrier() {
  if (kernel_.axes.empty() || !kernel_.has_groups())
    refuse(
        "a barrier needs a 'groups ... lanes' launch; the items of 'parallel' cannot wait for each "
        "other");
  append(Node::make(Op::barrier));
}

Id IrBuilder::begin_if(Id condition) {
  expect(condition, Scalar::boolean, "a condition");
  return append(Node::make(Op::if_, Scalar::none, {condition}));
}

Id IrBuilder::begin_else() {
  if (open_.empty() || kernel_[open_.back()].op != Op::if_) refuse("'else' needs an open 'if'");
  return push(Node::make(Op::else_));
}

Id IrBuilder::begin_for(Id begin, Id end, Id step, Hint hint) {
  const Scalar counter = use(end).type;
  if (!is_integer(counter))
    refuse(fmt::format("a loop's bounds must be integers, not {}", name_of(counter)));
  expect(begin, counter, "the loop's start, like its end,");
  expect(step, counter, "the loop's step, like its end,");
  if (kernel_.integer(step) == 0) refuse("a loop's step cannot be zero");
  Node node = hinted(Node::make(Op::for_, counter, {begin, end, step}), hint);
  // Passes count upwards, and far from the type's limit.
  node.exact = kernel_.lowered;
  return append(node);
}

Id IrBuilder::begin_loop() { return append(Node::make(Op::loop)); }

Id IrBuilder::begin_block(Hint hint) { return append(hinted(Node::make(Op::block), hint)); }

void IrBuilder::end() {
  if (open_.empty() || is_update(kernel_[open_.back()].op)) refuse("there is no block to end");
  push(Node::make(Op::end));
}

Id IrBuilder::begin_update(Id address) {
  updated(address, "a custom atomic", Kinds::numbers);
  return append(Node::make(Op::update, type(address), {address}));
}

Id IrBuilder::begin_update_test(Id new_value) {
  if (open_.empty() || kernel_[open_.back()].op != Op::update) refuse("there is no update to test");
  expect(new_value, type(open_.back()), "the new value");
  return push(Node::make(Op::update_test, type(new_value), {new_value}));
}

Id IrBuilder::end_update(Id result) {
  if (open_.empty() || !is_update(kernel_[open_.back()].op)) refuse("there is no update to end");
  const bool tested = kernel_[open_.back()].op == Op::update_test;
  expect(result, tested ? Scalar::boolean : type(open_.back()),
         tested ? "a condition" : "the new value");
  return push(Node::make(Op::update_end, type(result), {result}));
}

void IrBuilder::jump(Op op) {
  if (op != Op::return_ && innermost(is_loop) == Id::none) {
    refuse(fmt::format("'{}' must be inside a loop; 'return' ends this item",
                       op == Op::break_ ? "break" : "continue"));
  }
  append(Node::make(op));
}

void IrBuilder::break_unless(Id condition) {
  expect(condition, Scalar::boolean, "a condition");
  if (innermost(is_loop) == Id::none) refuse("a loop's condition must be inside the loop");
  if (kernel_[condition].op == Op::constant && kernel_[condition].bits != 0) return;
  append(Node::make(Op::break_unless, Scalar::none, {condition}));
}

void IrBuilder::leave(Id block) {
  if (use_any(block).op != Op::block) refuse("'leave' needs the name of a block around it");
  append(Node::make(Op::leave, Scalar::none, {block}));
}

}  // namespace fetchop
