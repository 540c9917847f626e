#include "loops/item.hpp"

#include <algorithm>

namespace fetchop {

void bind_axes(Rewriter& from, std::span<const IrValue> indices) {
  const KernelData& kernel = from.source();
  for (std::size_t at = 0; at < indices.size(); ++at) {
    const Id axis = kernel.axes[at];
    from.bind(axis, indices[at].named(counter_name(kernel, axis)).to(Scalar::i64));
  }
}

void emit_item(Editor& editor, Rewriter& from, std::span<const IrValue> indices, bool is_work_item,
               const Rewriter::Rule& rule) {
  const KernelData& kernel = from.source();
  IrBuilder& ir = editor.ir();
  bind_axes(from, indices);
  const IrValue number = row_major(indices, editor.caps(), editor.index_type());
  ir.append(Node::make(Op::item, Scalar::none, {number}));
  const bool needs_block =
      !is_work_item && std::ranges::count(kernel.nodes, Op::return_, &Node::op) > 0;
  const Id block = needs_block ? ir.name(ir.begin_block(), "item_done") : Id::none;
  from.replay(kernel.body(), [&](Id id) -> std::optional<Id> {
    if (!needs_block || kernel[id].op != Op::return_) return rule ? rule(id) : std::nullopt;
    ir.leave(block);
    return Id::none;
  });
  if (needs_block) ir.end();
  ir.append(Node::make(Op::item));
  from.move_to(kernel.launch);
}

std::vector<IrValue> bounds_of(Editor& editor, Rewriter& from, Axis kind) {
  const KernelData& kernel = from.source();
  std::vector<IrValue> sizes;
  for (const Id axis : kernel.axes) {
    if (kernel[axis].axis() != kind) continue;
    const IrValue size{editor.ir(), from[kernel[axis][0]]};
    // Only unchecked code gets here with a negative bound.
    const bool is_read_on_device = kernel[axis][0] != kernel[axis][1];
    sizes.push_back((is_read_on_device ? size.at_least(0) : size).to(editor.index_type()));
  }
  return sizes;
}

}  // namespace fetchop
