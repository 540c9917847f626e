#include "atomics/accumulator.hpp"

#include "emit/atomic_result.hpp"
#include "emit/check.hpp"

namespace fetchop {
namespace {

/// Swaps between a float's bits and an integer with the floats' order; it is its own inverse.
IrValue flip_negatives(IrValue bits) {
  const IrValue sign = bits >> (bits_of(bits.type()) - 1);
  return bits ^ (sign & Constant::highest(bits.type()).integer());
}

/// What a user's reduction of scalars applies to its two values, if it does nothing else.
Op only_operation(const KernelData& function) {
  const std::vector<Id> effects = find_nodes(function.nodes.keys(), [&](Id id) {
    return !is_pure(function[id].op) && function[id].op < Op::launch;
  });
  if (effects.size() != 1) return Op::erased;
  const Node& result = function[function[effects.front()][1]];
  const auto is_parameter = [&](Id id) { return function[id].op == Op::parameter; };
  const bool takes_both = result.operands().size() == 2 && result[0] != result[1] &&
                          std::ranges::all_of(result.operands(), is_parameter);
  return takes_both ? result.op : Op::erased;
}

}  // namespace

Accumulator::Accumulator(const Analysis& analysis, SymbolId array, Summation summation)
    : Accumulator{*analysis.effects[array].monoid, summation} {}

Accumulator::Accumulator(const Editor& editor, SymbolId array)
    : Accumulator{editor.main[array].monoid ? *editor.main[array].monoid
                                            : *editor.analysis.effects[array].monoid,
                  editor.schedule.arrays[array].summation} {}

Accumulator::Accumulator(const Monoid& monoid, Summation summation)
    : original_{&monoid}, carrier_{original_} {
  if (original_->function) {
    const Op op = only_operation(**original_->function);
    if ((op != Op::maxmag && op != Op::minmag) || is_short(cell_type())) return;
    magnitudes_.emplace(op, cell_type());
    carrier_ = Monoid::built_in(op == Op::maxmag ? AtomicOp::max : AtomicOp::min,
                                unsigned_of(cell_type()));
    return;
  }
  const Scalar wide = summation == Summation::wide ? Scalar::f64 : promoted(cell_type());
  carrier_ = is_logical()
                 ? Monoid::built_in(AtomicOp::max, Scalar::u32)
                 : Monoid::built_in(original_->atomic, is_ordered_float() ? signed_of(wide) : wide);
}

/// In the floats' order, NaNs lie beyond both infinities. Turning the circle of integers by their
/// number brings them all to the end that loses.
i64 Accumulator::nan_shift() const {
  const i64 nans = nan_count(promoted(cell_type()));
  return original_->atomic == AtomicOp::max ? nans : -nans;
}

Components Accumulator::partial(IrBuilder& ir, const Node& atomic) const {
  if (magnitudes_) return {magnitudes_->rank({ir, atomic[1]})};
  if (original_->function) return operand_of(ir, atomic);
  const bool subtracts = info(atomic.atomic()).plain == Op::sub;
  if (atomic[1] == Id::none)
    return {constant(ir, Constant::from_bits(type(), subtracts ? ~u64{0} : 1))};
  const IrValue value = IrValue{ir, atomic[1]}.to(working_type());
  if (is_ordered_float()) return {flip_negatives(value.as(type())).wrapping(Op::add, nan_shift())};
  if (!is_logical()) return {subtracts ? value.wrapping(Op::neg) : value};
  // 1 marks the cell as touched, and 2 decides it.
  const IrValue decides =
      original_->atomic == AtomicOp::logical_or ? value.differs(0) : value.equals(0);
  return {decides.to(Scalar::u32) + 1};
}

/// The operand of the original atomic that has the same effect, in the working type.
IrValue Accumulator::operand(IrValue partial) const {
  if (is_ordered_float())
    return flip_negatives(partial.wrapping(Op::sub, nan_shift())).as(promoted(cell_type()));
  if (!is_logical()) return partial;
  return partial.equals(original_->atomic == AtomicOp::logical_or ? 2 : 1)
      .to(promoted(cell_type()));
}

IrValue Accumulator::is_touched(const Components& partial) const {
  return differ(partial, identity(partial.front().ir()));
}

Components Accumulator::apply(const Components& old, const Components& partial) const {
  if (original_->function) {
    const Element result = Element::variable("merged", old);
    when(is_touched(partial), [&] { result.set(combine(*original_, old, users_value(partial))); });
    return result.get();
  }
  const IrValue wide = old[0].to(working_type());
  const IrValue given = operand(partial[0]);
  const IrValue result = new_content(original_->atomic, wide, std::array{given}).to(cell_type());
  if (is_integer(cell_type()) && !is_logical()) return {result};
  // A `min` or `max` that the cell wins must not go through a conversion, which could alter a NaN.
  const IrValue changes = is_ordered_float() ? !given.wrapping(Op::isnan) : is_touched(partial);
  return {changes.pick(result, old[0])};
}

void Accumulator::apply_to(const Reference& cell, const Components& partial,
                           Sharing sharing) const {
  IrBuilder& ir = partial.front().ir();
  if (original_->function) {
    emit_atomic(cell, AtomicOp::reduce, users_value(partial), sharing);
  } else if (sharing == Sharing::exclusive) {
    cell.set(apply({cell.get()}, partial)[0]);
  } else if (is_short(cell_type())) {
    ir.end_update(apply({{ir, ir.begin_update(cell.place())}}, partial)[0]);
  } else {
    cell.atomic(original_->atomic, {operand(partial[0]).to(cell_type())});
  }
}

PrivateElements::PrivateElements(Editor& editor, const std::string& name, const Monoid& monoid,
                                 i64 count) {
  for (const Constant component : monoid.identity)
    components_.push_back(editor.declare(name, Role::private_, component.type(), count));
}

Element PrivateElements::at(IrValue index) const {
  std::vector<Reference> parts;
  for (const SymbolId array : components_) parts.push_back(Reference::at(array, index));
  return Element{std::move(parts)};
}

void check_merged_cell(Editor& editor, const Reference& cell) {
  IrBuilder& ir = editor.ir();
  const Node address = ir.kernel()[cell.place()];
  const Symbol array = ir.kernel()[address.symbol];
  const std::vector<IrValue> indices = operands_of(ir, address);
  if (editor.analysis.options.unchecked || indices.size() != array.extents.size()) return;
  for (std::size_t at = 0; at < indices.size(); ++at) {
    const bool is_in_row = at == 1 && array.jagged;
    const IrValue extent{ir,
                         is_in_row ? ir.row_length(address.symbol, indices[0]) : array.extents[at]};
    if (indices[at].fixed() >= 0 && indices[at].fixed() < extent.fixed()) continue;
    check_index(indices[at], extent,
                {is_in_row ? FaultKind::row_index : FaultKind::index, address.symbol, at}, false);
  }
}

void keep_layout_checks(Editor& editor, Id address) {
  if (editor.schedule.arrays[editor.ir().kernel()[address].symbol].layout.is_indexed())
    editor.ir().append(Node::make(Op::touch, Scalar::none, {address}));
}

void add_merge(Editor& editor, SymbolId array,
               const std::function<Components(IrValue cell)>& total) {
  const Accumulator accumulator{editor, array};
  const Layout& layout = editor.schedule.arrays[array].layout;
  const bool is_distinct = layout.distinct && !layout.overlaps;
  const bool is_jagged = editor.main[array].jagged;
  const bool all_cells_exist = is_distinct && !is_jagged;
  const Editor::InitialValue initial = all_cells_exist ? editor.take_over_fill(array) : nullptr;
  // No atomic can update a wide cell that two indices name, so one work-item then does them all.
  const bool is_serial = !is_distinct && accumulator.width() > 1;
  const auto merge_cell = [&](Reference first, IrValue number) {
    const Components partial = total(number);
    if (all_cells_exist) {
      const Element cell = Element::at(editor.ir(), first.place(), accumulator.width());
      return cell.set(accumulator.apply(initial ? initial(number) : cell.get(), partial));
    }
    // An untouched cell may not even exist: past a row's end, or behind a bad list entry.
    when(accumulator.is_touched(partial), [&] {
      if (is_jagged) check_merged_cell(editor, first);
      accumulator.apply_to(first, partial,
                           is_distinct || is_serial ? Sharing::exclusive : Sharing::shared);
    });
  };
  const auto merge = [&](const Grid& grid) { editor.sweep_cells(grid, array, merge_cell); };
  if (is_serial)
    return editor.add_step(Phase::merge, editor.number(1), Grid::Mapping::chunks, merge);
  editor.add_sweep(Phase::merge, editor.cells(array), merge);
}

}  // namespace fetchop
