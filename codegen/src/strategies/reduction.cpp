#include "reduction.hpp"

#include <algorithm>

#include "emit/atomic_result.hpp"
#include "emit/check.hpp"

namespace fetchop {
namespace {

/// Swaps between a float's bits and an integer with the floats' order; it is its own inverse.
IrValue flip_negatives(IrValue bits) {
  const IrValue sign = bits >> (bits_of(bits.type()) - 1);
  return bits ^ (sign & Constant::highest(bits.type()).integer());
}

}  // namespace

Estimate reduction_obstacle(const ArrayInLaunch& subject) {
  const Id user = subject.effects().used_old_value;
  return user != Id::none ? Estimate::refused("an old value is used", user)
                          : regrouping_obstacle(subject.analysis, subject.array, subject.layout);
}

Estimate regrouping_obstacle(const Analysis& analysis, SymbolId array, const Layout& layout) {
  const ArrayEffects& effects = analysis.effects[array];
  if (analysis.kernel.has_groups())
    return Estimate::refused("a groups kernel keeps its own lanes and memory");
  if (effects.load != Id::none)
    return Estimate::refused("the kernel also reads the array", effects.load);
  if (effects.store != Id::none)
    return Estimate::refused("the kernel also stores to the array", effects.store);
  if (effects.misfit == effects.atomic)
    return Estimate::refused("this operation depends on the order of updates", effects.misfit);
  if (effects.misfit != Id::none)
    return Estimate::refused("two kinds of update do not commute", effects.misfit);
  if (layout.overlaps) return Estimate::refused("the array overlaps another argument");
  if (analysis.options.reproducible && is_float(analysis.kernel[array].type.scalar) &&
      !effects.monoid->is_exact)
    return Estimate::refused("regrouping would change the rounding");
  return {};
}

std::size_t count_cells(const Analysis& analysis, SymbolId array) {
  std::array<Id, max_fixed_cells + 1> seen{};
  std::size_t count = 0;
  for (const Id access : analysis.effects[array].accesses) {
    const auto is_alike = [&](Id known) { return analysis.kernel.index_alike(known, access); };
    if (count <= max_fixed_cells && std::ranges::none_of(std::span{seen.data(), count}, is_alike))
      seen[count++] = access;
  }
  return count;
}

Reduction::Reduction(const Analysis& analysis, SymbolId array, Summation summation)
    : cell_type_{analysis.kernel[array].type.scalar},
      original_{analysis.effects[array].monoid->atomic},
      combiner_{is_logical() ? AtomicOp::max : original_} {
  const Scalar wide = summation == Summation::wide ? Scalar::f64 : promoted(cell_type_);
  const Scalar type = is_logical() ? Scalar::u32 : is_ordered_float() ? signed_of(wide) : wide;
  identity_ = identity_of(combiner_, type);
}

/// In the floats' order, NaNs lie beyond both infinities. Turning the circle of integers by their
/// number brings them all to the end that loses.
i64 Reduction::nan_shift() const {
  const i64 nans = (i64{1} << (bytes_of(type()) == 4 ? 23 : 52)) - 1;
  return original_ == AtomicOp::max ? nans : -nans;
}

IrValue Reduction::partial(IrBuilder& ir, const Node& atomic) const {
  const bool subtracts = info(atomic.atomic()).plain == Op::sub;
  if (atomic[1] == Id::none)
    return constant(ir, Constant::from_bits(type(), subtracts ? ~u64{0} : 1));
  const IrValue value = IrValue{ir, atomic[1]}.to(working_type());
  if (is_ordered_float()) return flip_negatives(value.as(type())).wrapping(Op::add, nan_shift());
  // 1 marks the cell as touched, and 2 decides it.
  if (is_logical())
    return (original_ == AtomicOp::logical_or ? value.differs(0) : value.equals(0))
               .to(Scalar::u32) +
           1;
  return subtracts ? value.wrapping(Op::neg) : value;
}

/// The operand of the original atomic that has the same effect, in the promoted type.
IrValue Reduction::operand(IrValue partial) const {
  if (is_ordered_float())
    return flip_negatives(partial.wrapping(Op::sub, nan_shift())).as(promoted(cell_type_));
  if (is_logical())
    return partial.equals(original_ == AtomicOp::logical_or ? 2 : 1).to(promoted(cell_type_));
  return partial;
}

IrValue Reduction::is_touched(IrValue partial) const {
  const IrValue bits = is_float(type()) ? partial.bits() : partial;
  return bits.differs(identity(partial.ir()).as(bits.type()));
}

IrValue Reduction::apply(IrValue old, IrValue partial) const {
  const IrValue wide = old.to(working_type());
  const IrValue result = new_content(original_, wide, std::array{operand(partial)}).to(cell_type_);
  if (is_integer(cell_type_) && !is_logical()) return result;
  // A `min` or `max` that the cell wins must not go through a conversion, which could alter a NaN.
  const IrValue changes =
      is_ordered_float() ? !operand(partial).wrapping(Op::isnan) : is_touched(partial);
  return changes.pick(result, old);
}

void Reduction::apply_atomically(const Reference& cell, IrValue partial) const {
  IrBuilder& ir = partial.ir();
  if (!is_short(cell_type_)) {
    cell.atomic(original_, {operand(partial).to(cell_type_)});
    return;
  }
  ir.end_update(apply({ir, ir.begin_update(cell.place())}, partial));
}

void check_merged_cell(Frame& frame, const Reference& cell) {
  IrBuilder& ir = frame.ir();
  const Node address = ir.kernel()[cell.place()];
  const std::vector<IrValue> indices = operands_of(ir, address);
  const std::vector<IrValue> extents = frame.extents(address.symbol);
  if (frame.analysis.options.unchecked || indices.size() != extents.size()) return;
  for (std::size_t at = 0; at < indices.size(); ++at) {
    const bool is_in_row = at == 1 && frame.kernel()[address.symbol].jagged;
    const IrValue extent =
        is_in_row ? IrValue{ir, ir.row_length(address.symbol, indices[0])} : extents[at];
    if (indices[at].fixed() >= 0 && indices[at].fixed() < extent.fixed()) continue;
    check_index(indices[at], extent,
                {is_in_row ? FaultKind::row_index : FaultKind::index, address.symbol, at}, false);
  }
}

void touch(Frame& frame, Id address) {
  const SymbolId array = frame.ir().kernel()[address].symbol;
  if (frame.variant.arrays[array].layout.is_indexed())
    frame.ir().append(Node::make(Op::touch, Scalar::none, {address}));
}

}  // namespace fetchop
