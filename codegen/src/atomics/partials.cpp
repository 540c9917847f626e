// The way into partials, and the way out for those that no pass keeps anywhere else.

#include <map>

#include "atomics/accumulator.hpp"
#include "atomics/passes.hpp"
#include "atomics/record_exchange.hpp"

namespace fetchop {
namespace {

/// Whether an array's updates stay shared, although no atomic is wide enough for them.
bool needs_records(const Lowering& lowering, SymbolId array) {
  return lowering.schedule.arrays[array].strategy == Strategy::direct &&
         cell_width(lowering.analysis.kernel[array]) > 1;
}

/// Who shares the array's partials; empty if it has none.
std::optional<Sharing> sharing_of_partials(const Lowering& lowering, SymbolId array) {
  if (!lowering.schedule.arrays.keys().contains(array)) return std::nullopt;
  const Strategy strategy = lowering.schedule.arrays[array].strategy;
  if (strategy == Strategy::private_copies || strategy == Strategy::partitioned)
    return Sharing::exclusive;
  if (strategy == Strategy::local_copies || strategy == Strategy::combined ||
      needs_records(lowering, array))
    return Sharing::shared;
  return std::nullopt;
}

RecordExchange add_records(Editor& editor, SymbolId array) {
  const Monoid& monoid = *editor.main[array].monoid;
  const IrValue cells = editor.cells(array);
  const IrValue work_items = editor.on_host(editor.main_groups()) * editor.main.lanes();
  const IrValue words = (cells + work_items).to(Scalar::i64) * RecordExchange::words_of(monoid);
  const RecordExchange exchange{
      monoid, editor.scratch(editor.name(array, "_heads"), Scalar::u32, cells),
      editor.scratch(editor.name(array, "_records"), Scalar::u32, words), Scalar::i64};
  editor.add_sweep(Phase::fill, cells, [&](const Grid& grid) {
    grid.sweep(
        std::array{cells}, [&](std::span<const IrValue> cell) { exchange.clear(cell[0]); }, "cell");
  });
  add_merge(editor, array, [&](IrValue cell) { return exchange.content(cell); });
  return exchange;
}

}  // namespace

Program to_partials(const Program& program, const Lowering& lowering) {
  const KernelData& kernel = main_of(program);
  const auto is_regrouped = [&](Id id) {
    return kernel[id].op == Op::atomic && sharing_of_partials(lowering, kernel.array_of(id));
  };
  if (find_nodes(kernel.body(), is_regrouped).empty()) return program;
  Editor editor{program, lowering};
  editor.rewrite_main([&](Rewriter& from, const Grid& /*grid*/) {
    from.replay(kernel.body(), [&](Id id) -> std::optional<Id> {
      if (!is_regrouped(id)) return std::nullopt;
      const SymbolId array = kernel.array_of(id);
      const Node atomic = from.translated(id);
      const Accumulator accumulator{editor, array};
      keep_layout_checks(editor, atomic[0]);
      const Components partial = accumulator.partial(editor.ir(), atomic);
      // Going through `u32` saves extending a sign, and may wrap where a check comes only later.
      const bool is_narrow = lowering.analysis.runs_in_chunks();
      const IrValue cell =
          editor.cell_number(atomic[0], is_narrow ? Scalar::u32 : editor.index_type());
      emit_atomic(partial_of(array, cell.to(editor.index_type()), accumulator.type()),
                  accumulator.monoid().atomic, partial,
                  sharing_of_partials(lowering, array).value());
      return Id::none;
    });
  });
  return editor.finish();
}

Program write_through(const Program& program, const Lowering& lowering) {
  Editor editor{program, lowering};
  IrBuilder& ir = editor.ir();
  std::map<SymbolId, RecordExchange> exchanges;
  for (const SymbolId array : arrays_with(lowering, Strategy::direct)) {
    if (needs_records(lowering, array)) exchanges.emplace(array, add_records(editor, array));
  }
  for (const Program::Step& step : program.steps) {
    const KernelData& kernel = *step.kernel;
    if (find_nodes(kernel.body(), [&](Id id) { return updates_partial(kernel, id); }).empty())
      continue;
    editor.rewrite(kernel, [&](Rewriter& from, const Grid& grid) {
      for (auto& [array, exchange] : exchanges)
        exchange.start(editor.cells(array), grid.work_item());
      from.replay(kernel.body(), [&](Id id) -> std::optional<Id> {
        if (!updates_partial(kernel, id)) return std::nullopt;
        const SymbolId array = kernel.array_of(id);
        const Node atomic = from.translated(id);
        const IrValue number = cell_of_partial(ir, atomic);
        const Components operand = operand_of(ir, atomic);
        if (exchanges.contains(array)) {
          exchanges.at(array).update(number, operand);
          return Id::none;
        }
        const Reference cell = editor.cell_at(array, number);
        // A spill empties an accumulator that has the array's own type.
        if (atomic.atomic() == AtomicOp::xchg)
          return emit_atomic(cell, AtomicOp::xchg, operand, sharing_of(atomic));
        Accumulator{editor, array}.apply_to(cell, operand, sharing_of(atomic));
        return Id::none;
      });
    });
  }
  return editor.finish();
}

}  // namespace fetchop
