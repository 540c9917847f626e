#include <map>

#include "atomics/copies.hpp"
#include "atomics/passes.hpp"

namespace fetchop {
namespace {

/// With hardly any stores, no load has to wait for one.
void update_if_changed(const Reference& cell, const Monoid& monoid, IrValue operand) {
  const IrValue old = cell.get();
  const IrValue merged = combine(monoid, {old}, {operand})[0];
  when(monoid.atomic == AtomicOp::max   ? operand > old
       : monoid.atomic == AtomicOp::min ? operand < old
                                        : differ({merged}, {old}),
       [&] { cell.set(merged); });
}

}  // namespace

Program privatize(const Program& program, const Lowering& lowering) {
  const std::vector<SymbolId> arrays = arrays_with(lowering, Strategy::private_copies);
  if (arrays.empty()) return program;
  Editor editor{program, lowering};
  IrBuilder& ir = editor.ir();
  const KernelData& kernel = editor.main;
  const IrValue groups = editor.main_groups();
  const IrValue work_items =
      kernel.lanes() == 1 ? groups
                          : editor.derive("work_items", editor.on_host(groups) * kernel.lanes());
  std::map<SymbolId, Copies> copies;
  for (const SymbolId array : arrays)
    copies.try_emplace(array, editor, array, work_items).first->second.add_merge();

  editor.rewrite_main([&](Rewriter& from, const Grid& grid) {
    std::map<SymbolId, IrValue> starts;
    for (const SymbolId array : arrays) {
      const Copies& own = copies.at(array);
      const IrValue start = starts[array] =
          own.start(grid.work_item()).named(editor.name(array, "_copy"));
      count("cell", editor.cells(array) + editor.model.padding_cells, [&](IrValue cell) {
        own.at(start, cell).set(Accumulator{editor, array}.identity(ir));
      });
    }
    from.replay(kernel.body(), [&](Id id) -> std::optional<Id> {
      const bool is_prefetch =
          kernel[id].op == Op::prefetch && kernel[kernel[id][0]].detail == holds_partial;
      if (!(updates_partial(kernel, id) || is_prefetch) || !copies.contains(kernel.array_of(id)))
        return std::nullopt;
      const SymbolId array = kernel.array_of(id);
      Node access = from.translated(id);
      const Reference own =
          copies.at(array).first_at(starts.at(array), cell_of_partial(ir, access));
      if (!is_prefetch && lowering.schedule.arrays[array].tests_first) {
        update_if_changed(own, *kernel.monoid_of(id), {ir, access[1]});
        return Id::none;
      }
      access.slots[0] = own.place();
      return ir.append(access);
    });
  });
  return editor.finish();
}

}  // namespace fetchop
