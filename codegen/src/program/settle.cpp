#include "exact/limbs.hpp"
#include "program/passes.hpp"

namespace fetchop {
namespace {

/// A stand-in has a row for each scalar of its array.
IrValue rows_of(Editor& editor, const Shadow& shadow) {
  const std::vector<IrValue> extents = editor.extents(shadow.stand_in);
  const bool has_columns = editor.main[shadow.stand_in].type.columns > 1;
  return product(std::span{extents}.first(extents.size() - (has_columns ? 1 : 0)));
}

/// One row of a stand-in.
class Row {
 public:
  Row(Editor& editor, const Shadow& shadow, IrValue number)
      : editor_{editor},
        shadow_{shadow},
        type_{editor.main[shadow.stand_in].type},
        number_{number} {}

  [[nodiscard]] Limbs limbs() const {
    return {editor_.ir(), type_.sum_of, [*this](IrValue column) { return at(column); }};
  }

  /// A cell that no item has updated keeps its bits, or gets its initial value if there is one.
  void bring_into(const Reference& cell, const Editor::InitialValue& fill = {}) const {
    const auto initial = [&] { return fill ? fill(number_).front() : cell.get(); };
    when(
        is_touched(), [&] { cell.set(result(cell.type(), initial)); },
        fill ? [&] { cell.set(initial()); } : std::function<void()>{});
  }

 private:
  [[nodiscard]] Reference at(IrValue column) const {
    const IrValue first = number_ * type_.columns;
    return editor_.cell_at(shadow_.stand_in, first + column.to(first.type()));
  }
  [[nodiscard]] IrValue column(i64 number) const { return at(editor_.number(number)).get(); }

  [[nodiscard]] IrValue is_touched() const {
    if (shadow_.kind == Shadowing::limbs) {
      return shadow_.counts_operands ? column(ExactFormat{type_.sum_of}.limbs()).differs(0)
                                     : truth(editor_.ir(), true);
    }
    const IrValue bits = column(0).bits();
    return bits.differs(constant(editor_.ir(), identity_of(AtomicOp::add, type_.scalar)).bits());
  }

  [[nodiscard]] IrValue result(Scalar type, const std::function<IrValue()>& initial) const {
    if (shadow_.kind == Shadowing::limbs) {
      const IrValue start = initial();
      if (const Node& node = editor_.ir().kernel()[start];
          node.op != Op::constant || node.bits != 0)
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

  Editor& editor_;
  const Shadow& shadow_;
  Type type_;
  IrValue number_;
};

void settle_by_index(Editor& editor, const Shadow& shadow, IrValue points) {
  const Editor::InitialValue fill = editor.take_over_fill(shadow.array);
  editor.add_sweep(Phase::settle, points, [&](const Grid& grid) {
    editor.sweep_cells(grid, shadow.array, [&](const Reference& cell, IrValue number) {
      Row{editor, shadow, number}.bring_into(cell, fill);
    });
  });
}

void settle_by_row(Editor& editor, const Shadow& shadow, IrValue points) {
  IrBuilder& ir = editor.ir();
  const auto visit = [&](std::span<const IrValue> at) {
    const Row row{editor, shadow, at[0]};
    if (shadow.is_kept()) return row.limbs().carry();
    const IrValue offset = at[0] + IrValue{ir, ir.parameter(shadow.span_begin)};
    Node address = Node::make(Op::address, editor.main[shadow.array].type.scalar, {offset});
    address.symbol = shadow.array;
    address.detail = in_buffer;
    row.bring_into({ir, ir.append(address)});
  };
  editor.add_sweep(Phase::settle, points, [&](const Grid& grid) {
    grid.sweep(std::array{rows_of(editor, shadow)}, visit, "cell");
  });
}

}  // namespace

Program settle_shadows(const Program& program, const Lowering& lowering) {
  if (lowering.analysis.shadows.empty()) return program;
  Editor editor{program, lowering};
  for (const Shadow& shadow : lowering.analysis.shadows) {
    editor.ir().at(editor.main[shadow.array].position);
    // A GPU gives each row a lane, while a core's time goes by the scalars.
    const IrValue points = lowering.analysis.runs_in_chunks() ? editor.cells(shadow.stand_in)
                                                              : rows_of(editor, shadow);
    const bool has_same_indices = !shadow.is_kept() && !shadow.follows_buffer();
    (has_same_indices ? settle_by_index : settle_by_row)(editor, shadow, points);
  }
  return editor.finish();
}

}  // namespace fetchop
