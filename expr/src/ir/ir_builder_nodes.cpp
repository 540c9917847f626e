// How nodes enter a kernel: scopes, value numbering and folding.

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "compact.hpp"
#include "fetchop/compiler/evaluate.hpp"
#include "fetchop/expr/ir_builder.hpp"
#include "value_key.hpp"
#include "whole_kernel_rules.hpp"

namespace fetchop {
namespace {

/// Whether every `from` is also a `to`.
bool holds(Scalar to, Scalar from) {
  if (is_signed(from) && !is_signed(to)) return false;
  return bytes_of(to) >= bytes_of(from) + (is_signed(to) == is_signed(from) ? 0 : 1);
}

/// Whether `step` is an integer conversion that a further one to `to` may bypass.
bool is_needless_step(const KernelData& kernel, const Node& step, Scalar to) {
  if (step.op != Op::convert) return false;
  const Scalar from = kernel[step[0]].type;
  return is_integer(to) && is_integer(step.type) && is_integer(from) &&
         (bytes_of(step.type) >= bytes_of(to) || holds(step.type, from));
}

/// The operand that an integer operation leaves unchanged, as in `x + 0`.
Id unchanged_operand(const KernelData& kernel, const Node& node) {
  const auto is = [&](std::size_t at, u64 bits) {
    return kernel[node[at]].op == Op::constant && kernel[node[at]].bits == bits;
  };
  const auto beside = [&](u64 identity, bool commutes) {
    if (is(1, identity)) return node[0];
    return commutes && is(0, identity) ? node[1] : Id::none;
  };
  switch (node.op) {
    case Op::add:
    case Op::bit_or: return beside(0, true);
    case Op::sub:
    case Op::shl:
    case Op::shr: return beside(0, false);
    case Op::mul: return is(0, 0) ? node[0] : is(1, 0) ? node[1] : beside(1, true);
    case Op::div: return beside(1, false);
    case Op::bit_and: return node.type == Scalar::boolean ? beside(1, true) : Id::none;
    default: return Id::none;
  }
}

}  // namespace

IrBuilder::IrBuilder(std::string_view name, Location where) {
  at(where);
  check_name(name);
  kernel_.name = name;
  kernel_.position = position_;
}

IrBuilder IrBuilder::successor(const KernelData& source) {
  IrBuilder ir;
  ir.kernel_.name = source.name;
  ir.kernel_.position = ir.position_ = source.position;
  ir.kernel_.symbols = source.symbols;
  ir.kernel_.names = source.names;
  ir.kernel_.files = source.files;
  ir.kernel_.slots = source.slots;
  ir.kernel_.lowered = true;
  ir.kernel_.nodes.reserve(source.nodes.size() + source.nodes.size() / 2);
  ir.declarations_ = PerSymbol<Id>(source.symbols.size(), Id::none);
  ir.numbering_.assign(std::bit_ceil(4 * source.nodes.size()), Id::none);
  return ir;
}

IrBuilder& IrBuilder::at(Location where) {
  if (finished_) throw KernelError{where, "this belongs to a kernel that is already finished"};
  auto& files = kernel_.files;
  if (files[position_.file] != where.file) {
    const auto found = std::ranges::find(files, where.file);
    position_.file = static_cast<u16>(found - files.begin());
    if (found == files.end()) files.emplace_back(where.file);
  }
  position_.line = where.line;
  position_.column = static_cast<u16>(std::min<u32>(where.column, std::numeric_limits<u16>::max()));
  return *this;
}

void IrBuilder::refuse(std::string_view cause) const { throw KernelError{location(), cause}; }

bool IrBuilder::is_visible(Id id) const {
  const Node& node = kernel_[id];
  if (node.op == Op::erased) return false;
  const Id scope = opens_scope(node.op) ? id : node.scope;
  return scope == Id::none || kernel_[scope].end == Id::none;
}

Id IrBuilder::innermost(bool (*matches)(Op)) const {
  const auto found =
      std::find_if(open_.rbegin(), open_.rend(), [&](Id id) { return matches(kernel_[id].op); });
  return found == open_.rend() ? Id::none : *found;
}

Id IrBuilder::push(Node node) {
  const Id id = kernel_.nodes.next_key();
  if (kernel_.nodes.size() >= max_nodes && !kernel_.lowered)
    refuse(fmt::format("a kernel may have at most {} operations; use a loop", max_nodes));
  if (closes_scope(node.op)) {
    kernel_.nodes[open_.back()].end = id;
    open_.pop_back();
  }
  node.scope = open_.empty() || is_leaf(node.op) ? Id::none : open_.back();
  node.end = Id::none;
  node.position = position_;
  if (opens_scope(node.op)) open_.push_back(id);
  if (node.op == Op::launch) kernel_.launch = id;
  if (node.op == Op::index) kernel_.axes.push_back(id);
  if (node.op == Op::declare) declarations_[node.symbol] = id;

  Notes notes;
  if (is_operation(node.op) && is_short(node.type)) {
    notes.may_have_wrapped =
        node.op == Op::add || node.op == Op::sub || node.op == Op::mul || node.op == Op::shl ||
        std::ranges::any_of(node.operands(),
                            [&](Id operand) { return notes_[operand].may_have_wrapped; });
  }
  if (node.op == Op::read || (node.op == Op::variable && node[0] != Id::none))
    notes.may_have_wrapped = notes_[node[0]].may_have_wrapped;
  if (node.op == Op::assign && notes_[node[1]].may_have_wrapped)
    notes_[node[0]].may_have_wrapped = true;
  notes_.add(notes);
  return kernel_.nodes.add(node);
}

Id& IrBuilder::numbering_slot(const Node& node) {
  const auto find = [this](const Node& wanted) -> Id& {
    const std::size_t mask = numbering_.size() - 1;
    const ValueKey key{wanted};
    std::size_t at = key.hash() & mask;
    while (numbering_[at] != Id::none && ValueKey{kernel_[numbering_[at]]} != key)
      at = (at + 1) & mask;
    return numbering_[at];
  };
  if (2 * numbered_ >= numbering_.size()) {
    std::vector<Id> old(std::max<std::size_t>(64, 4 * numbering_.size()), Id::none);
    numbering_.swap(old);
    for (const Id id : old) {
      if (id != Id::none) find(kernel_[id]) = id;
    }
  }
  return find(node);
}

/// An existing node with the same value, or `none`. May also shorten `node` in place.
Id IrBuilder::simplified(Node& node) {
  if (!is_computed(node.op)) return Id::none;
  // Analyses rely on this, also where a pass has put a constant in place of a parameter.
  if ((node.op == Op::shl || node.op == Op::shr) && kernel_[node[1]].op == Op::constant)
    node.slots[1] =
        literal(kernel_[node[1]].bits % static_cast<u64>(bits_of(node.type)), Scalar::i32);
  const Node& first = kernel_[node[0]];
  if (node.op == Op::bitcast && first.op == Op::bitcast) node.slots[0] = first[0];
  while (node.op == Op::convert && is_needless_step(kernel_, kernel_[node[0]], node.type))
    node.slots[0] = kernel_[node[0]][0];
  if ((node.op == Op::convert || node.op == Op::bitcast) && type(node[0]) == node.type)
    return node[0];
  if (node.op == Op::select && first.op == Op::constant) return node[first.bits != 0 ? 1 : 2];

  const auto operands = node.operands();
  if (std::ranges::all_of(operands,
                          [&](Id operand) { return kernel_[operand].op == Op::constant; })) {
    std::array<Constant, 3> values;
    std::ranges::transform(operands, values.begin(),
                           [&](Id operand) { return kernel_[operand].constant(); });
    if (const auto folded = evaluate(node.op, node.type, {values.data(), operands.size()}))
      return constant(*folded);
  }
  return is_float(node.type) ? Id::none : unchanged_operand(kernel_, node);
}

Id IrBuilder::append(Node node) {
  if (!kernel_.lowered) check_placement(node);
  if (!is_pure(node.op)) return push(node);
  if (const Id simpler = simplified(node); simpler != Id::none) return simpler;
  Id& slot = numbering_slot(node);
  if (slot == Id::none) ++numbered_;
  if (slot == Id::none || !is_visible(slot)) slot = push(node);
  return slot;
}

void IrBuilder::retract(Id load) {
  if (!notes_[load].used) kernel_.nodes[load].op = Op::erased;
}

Id IrBuilder::reserve(std::size_t count) {
  const Id first = kernel_.nodes.next_key();
  for (std::size_t made = 0; made < count; ++made) push(Node{});
  return first;
}

void IrBuilder::declare_reserved(Id place, Scalar type) {
  kernel_.nodes[place].op = Op::variable;
  kernel_.nodes[place].type = type;
}

bool IrBuilder::flatten(Id marker, Keys<Id> results) {
  const Keys<Id> branches{marker, kernel_.nodes.next_key()};
  const Id middle = kernel_[marker].end;
  const auto is_frame = [&](Id id) {
    const Node& node = kernel_[id];
    return id == marker || id == middle || id == previous(branches.last) ||
           (node.op == Op::assign && results.contains(node[0]));
  };
  for (const Id id : branches) {
    const Node& node = kernel_[id];
    const bool harmless = node.op == Op::erased || node.op == Op::read ||
                          (is_pure(node.op) && !kernel_.may_fault(node));
    if (!harmless && !is_frame(id)) return false;
  }
  for (const Id id : branches) {
    Node& node = kernel_.nodes[id];
    if (is_frame(id)) node.op = Op::erased;
    if (!is_leaf(node.op)) node.scope = kernel_[marker].scope;
  }
  for (const Id id : results) kernel_.nodes[id].op = Op::erased;
  return true;
}

Kernel IrBuilder::finish_as_source(std::string_view name) {
  kernel_.name = name;
  kernel_.lowered = false;
  return Kernel{take_kernel()};
}

Kernel IrBuilder::finish() {
  Kernel kernel = finish_with_refusal();
  kernel->require_accepted();
  return kernel;
}

Kernel IrBuilder::finish_with_refusal() {
  KernelData data = take_kernel();
  if (!data.lowered) data.refusal = refusal_of_race(data);
  return Kernel{std::move(data)};
}

KernelData IrBuilder::take_kernel() {
  if (kernel_.launch == Id::none)
    refuse(
        fmt::format("kernel '{}' has no launch; give it a parallel or groups block", kernel_.name));
  if (!open_.empty())
    refuse(fmt::format("kernel '{}' has a block that is still open", kernel_.name));
  KernelData data = compact(kernel_);
  if (!data.lowered) enforce_whole_kernel_rules(data);
  finished_ = true;
  kernel_.nodes = {};
  return data;
}

}  // namespace fetchop
