#include "loops/prefetch.hpp"

#include <algorithm>
#include <set>

#include "loops/passes.hpp"

namespace fetchop {
namespace {

/// Whether the value is computed from an old value of a cell that depends on the item.
bool follows_cursor(const Editor& editor, Id value, int depth = 4) {
  const Node& node = editor.main[value];
  if (node.op == Op::atomic)
    return !editor.analysis.effects[editor.main.array_of(value)].fixed_cells;
  return depth > 0 && is_pure(node.op) && std::ranges::any_of(node.operands(), [&](Id operand) {
           return follows_cursor(editor, operand, depth - 1);
         });
}

}  // namespace

void prefetch_streams(Editor& editor, Rewriter& from, Id loop, IrValue first, i64 items) {
  const KernelData& kernel = from.source();
  const MachineModel& model = editor.model;
  std::set<SymbolId> seen;
  for (const Id id : kernel.inside(loop)) {
    if (kernel[id].op != Op::load) continue;
    const SymbolId array = kernel.array_of(id);
    const auto indices = kernel[kernel[id][0]].operands();
    const auto moving = std::ranges::find_if(indices, [loop](Id index) { return index >= loop; });
    if (kernel[array].role != Role::in || !editor.schedule.arrays[array].layout.is_contiguous() ||
        moving == indices.end() || *moving != loop || !seen.insert(array).second)
      continue;
    std::vector<IrValue> ahead;
    for (const Id index : std::span{indices.begin(), moving})
      ahead.emplace_back(editor.ir(), from[index]);
    ahead.push_back(first);
    const std::vector<IrValue> extents = editor.extents(array);
    const IrValue per_item = extents.size() > ahead.size()
                                 ? product(std::span{extents}.subspan(ahead.size()))
                                 : editor.number(1);
    const i64 per_line = model.cache_line_bytes / bytes_of(kernel[array].type.scalar);
    const i64 scalars = per_item.fixed().value_or(0);
    if (scalars * model.unrolled_items > model.max_prefetched_lines * per_line) continue;
    const IrValue start = row_major(ahead, extents, editor.index_type()) * per_item;
    for (i64 at = 0; at < items * scalars; at += per_line)
      Reference::at(array, start + at).prefetch();
  }
}

Program prefetch_stores(const Program& program, const Lowering& lowering) {
  const auto has_cursors = [](const ArrayEffects& effects) {
    return effects.used_old_value != Id::none && !effects.fixed_cells;
  };
  if (!lowering.analysis.runs_in_chunks() ||
      std::ranges::none_of(lowering.analysis.effects, has_cursors))
    return program;
  Editor editor{program, lowering};
  const KernelData& kernel = editor.main;
  editor.rewrite_main([&](Rewriter& from, const Grid& /*grid*/) {
    from.replay(kernel.body(), [&](Id id) -> std::optional<Id> {
      if (kernel[id].op != Op::store) return std::nullopt;
      const Id address = kernel[id][0];
      const SymbolId array = kernel[address].symbol;
      if (!kernel[array].is_global() || !lowering.schedule.arrays[array].layout.is_contiguous() ||
          !follows_cursor(editor, address))
        return std::nullopt;
      from.copy(id);
      const i64 per_line = editor.model.cache_line_bytes / bytes_of(kernel[address].type);
      Reference::at(array, editor.cell_number(from[address]) + per_line).prefetch();
      return Id::none;
    });
  });
  return editor.finish();
}

}  // namespace fetchop
