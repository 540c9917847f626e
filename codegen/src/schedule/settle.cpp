#include "settle.hpp"

#include "exact/limbs.hpp"

namespace fetchop {
namespace {

/// A stand-in has a row for each scalar of its array.
IrValue rows_of(Frame& frame, const Shadow& shadow) {
  const std::vector<IrValue> extents = frame.extents(shadow.stand_in);
  const bool has_columns = frame.kernel()[shadow.stand_in].type.columns > 1;
  return product(std::span{extents}.first(extents.size() - (has_columns ? 1 : 0)));
}

/// One row of a stand-in.
class Row {
 public:
  Row(Frame& frame, const Shadow& shadow, IrValue number)
      : frame_{frame},
        shadow_{shadow},
        type_{frame.kernel()[shadow.stand_in].type},
        number_{number} {}

  [[nodiscard]] Limbs limbs() const {
    return {frame_.ir(), type_.sum_of, [*this](IrValue column) { return at(column); }};
  }

  /// A cell that no item has updated keeps its bits.
  void bring_into(const Reference& cell) const {
    const bool fills =
        frame_.needs_fill(shadow_.array) && frame_.is_filled_by_settling(shadow_.array);
    const auto initial = [&] {
      return fills ? frame_.initial_value(shadow_.array, number_) : cell.get();
    };
    when(
        is_touched(), [&] { cell.set(result(cell.type(), initial)); },
        fills ? [&] { cell.set(initial()); } : std::function<void()>{});
  }

 private:
  [[nodiscard]] Reference at(IrValue column) const {
    const IrValue first = number_ * type_.columns;
    return frame_.cell_at(shadow_.stand_in, first + column.to(first.type()));
  }
  [[nodiscard]] IrValue column(i64 number) const { return at(frame_.number(number)).get(); }

  [[nodiscard]] IrValue is_touched() const {
    if (shadow_.kind == Shadowing::limbs) {
      return shadow_.counts_operands ? column(ExactFormat{type_.sum_of}.limbs()).differs(0)
                                     : truth(frame_.ir(), true);
    }
    const IrValue bits = column(0).bits();
    return bits.differs(constant(frame_.ir(), identity_of(AtomicOp::add, type_.scalar)).bits());
  }

  [[nodiscard]] IrValue result(Scalar type, const std::function<IrValue()>& initial) const {
    if (shadow_.kind == Shadowing::limbs) {
      const IrValue start = initial();
      if (const Node& node = frame_.ir().kernel()[start]; node.op != Op::constant || node.bits != 0)
        limbs().add(start);
      return limbs().rounded();
    }
    if (shadow_.kind != Shadowing::stamps) {
      const IrValue start = initial().to(type_.scalar);
      return start.wrapping(Op::add, column(0)).to(type);
    }
    IrValue bits = column(0).to(Scalar::u32).to(Scalar::u64);
    if (stamps_for(type) == 2) bits = bits | (column(1) << stamp_value_bits);
    return type == Scalar::boolean ? bits.differs(0) : bits.to(unsigned_of(type)).as(type);
  }

  Frame& frame_;
  const Shadow& shadow_;
  Type type_;
  IrValue number_;
};

}  // namespace

IrValue settling_points(Frame& frame, const Shadow& shadow) {
  // A GPU gives each row a lane; a core's time goes by the scalars.
  return frame.analysis.runs_in_chunks() ? frame.cells(shadow.stand_in) : rows_of(frame, shadow);
}

void settle(Frame& frame, const Grid& grid, const Shadow& shadow) {
  IrBuilder& ir = frame.ir();
  ir.at(frame.kernel()[shadow.array].position);
  if (!shadow.is_kept() && !shadow.follows_buffer()) {
    return frame.sweep_cells(grid, shadow.array, [&](const Reference& cell, IrValue number) {
      Row{frame, shadow, number}.bring_into(cell);
    });
  }
  grid.sweep(
      std::array{rows_of(frame, shadow)},
      [&](std::span<const IrValue> at) {
        const Row row{frame, shadow, at[0]};
        if (shadow.is_kept()) return row.limbs().carry();
        const IrValue offset = at[0] + IrValue{ir, ir.parameter(shadow.span_begin)};
        Node address = Node::make(Op::address, frame.kernel()[shadow.array].type.scalar, {offset});
        address.symbol = shadow.array;
        address.detail = in_buffer;
        row.bring_into({ir, ir.append(address)});
      },
      "cell");
}

}  // namespace fetchop
