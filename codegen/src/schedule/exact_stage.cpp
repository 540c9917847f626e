#include "exact_stage.hpp"

#include "exact/limbs.hpp"

namespace fetchop {
namespace {

Val limbs_each(Frame& frame, const ExactSum& sum) {
  return frame.number(frame.kernel()[sum.limbs].type.columns);
}

Val accumulators(Frame& frame, const ExactSum& sum) {
  const std::vector<Val> extents = frame.extents(sum.limbs);
  return product(std::span{extents}.first(extents.size() - 1));
}

}  // namespace

Val exact_sum_points(Frame& frame, const ExactSum& sum) {
  // A GPU gives each accumulator a lane; a core's time goes by the limbs.
  return frame.analysis.runs_in_chunks() ? frame.cells(sum.limbs) : accumulators(frame, sum);
}

void settle_exact_sum(Frame& frame, const Grid& grid, const ExactSum& sum) {
  IrBuilder& ir = frame.ir();
  ir.at(frame.kernel()[sum.array].position);
  const Scalar real = frame.kernel()[sum.limbs].type.sum_of;
  const auto limb = [&](Val accumulator, Val number) {
    const Val first = accumulator * limbs_each(frame, sum);
    return frame.cell_at(sum.limbs, first + number.to(first.type()));
  };
  const auto limbs_of = [&](Val accumulator) {
    return Limbs{ir, real, [&limb, accumulator](Val number) { return limb(accumulator, number); }};
  };
  const auto round_into = [&](const Cell& cell, Val accumulator) {
    const bool fills = frame.needs_fill(sum.array) && frame.is_filled_by_rounding(sum.array);
    const auto initial = [&] {
      return fills ? frame.initial_value(sum.array, accumulator) : cell.get();
    };
    const auto round = [&] {
      const Limbs limbs = limbs_of(accumulator);
      const Val start = initial();
      if (const Node& node = ir.kernel()[start]; node.op != Op::constant || node.bits != 0)
        limbs.add(start);
      cell.set(limbs.rounded());
    };
    if (!sum.counts_operands) return round();
    const Val operands = limb(accumulator, frame.number(ExactFormat{real}.limbs())).get();
    when(operands.differs(0), round,
         fills ? [&] { cell.set(initial()); } : std::function<void()>{});
  };

  if (!sum.is_kept() && !sum.follows_buffer())
    return frame.sweep_cells(grid, sum.array, round_into);
  grid.sweep(
      std::array{accumulators(frame, sum)},
      [&](std::span<const Val> at) {
        if (sum.is_kept()) return limbs_of(at[0]).carry();
        const Val offset = at[0] + Val{ir, ir.parameter(sum.span_begin)};
        Node address = Node::make(Op::address, real, {offset});
        address.symbol = sum.array;
        address.detail = in_buffer;
        round_into({ir, ir.append(address)}, at[0]);
      },
      "cell");
}

}  // namespace fetchop
