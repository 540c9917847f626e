#include "atomics/tile.hpp"

#include <algorithm>
#include <map>

#include "atomics/copies.hpp"
#include "atomics/passes.hpp"
#include "atomics/record_exchange.hpp"

namespace fetchop {
namespace {

/// How many windows the largest array needs, as a formula for the host.
IrValue count_windows(Editor& editor) {
  if (!editor.schedule.windowed) return editor.number(1);
  std::optional<IrValue> most;
  for (const SymbolId array :
       arrays_with({editor.analysis, editor.schedule}, Strategy::local_copies)) {
    const IrValue needed = editor.cells(array).ceil_div(editor.schedule.arrays[array].tile_cells);
    most = most && Id{*most} != Id{needed} ? most->at_least(needed) : needed;
  }
  return most.value();
}

/// One array's tile in the main step, and the copies to which the groups write theirs at the end.
class TileCopy {
 public:
  TileCopy(Editor& editor, SymbolId array, IrValue workers)
      : editor_{editor},
        array_{array},
        accumulator_{editor, array},
        tile_{editor, array},
        copies_{editor, array, workers} {
    copies_.add_merge();
  }

  void clear(const Grid& grid) {
    IrBuilder& ir = editor_.ir();
    const i64 capacity = editor_.schedule.arrays[array_].tile_cells;
    const bool is_wide = accumulator_.width() > 1;
    slots_ = editor_.declare(editor_.name(array_, "_tile"), Role::local,
                             is_wide ? Scalar::u32 : accumulator_.type(), capacity);
    if (is_wide) {
      const i64 words = (capacity + grid.lanes) * RecordExchange::words_of(accumulator_.monoid());
      const SymbolId records =
          editor_.declare(editor_.name(array_, "_records"), Role::local, Scalar::u32, words);
      exchange_.emplace(accumulator_.monoid(), slots_, records, editor_.index_type());
      exchange_->start(editor_.number(capacity), grid.lane);
    } else {
      ir.edit(slots_).monoid = editor_.main[array_].monoid;
    }
    first_ = editor_.schedule.windowed
                 ? tile_.first_cell(grid).named(editor_.name(array_, "_first"))
                 : editor_.number(0);
    replica_ = (grid.lane & (tile_.replicas - 1)).named(editor_.name(array_, "_replica"));
    grid.share("slot", tile_.cells * tile_.replicas, [&](IrValue slot) {
      if (exchange_) return exchange_->clear(slot);
      Reference::at(slots_, slot).set(accumulator_.identity(ir)[0]);
    });
  }

  Id update(Node atomic) const {
    IrBuilder& ir = editor_.ir();
    const IrValue slot = (cell_of_partial(ir, atomic) - first_) * tile_.replicas + replica_;
    if (exchange_) {
      exchange_->update(slot, operand_of(ir, atomic));
      return Id::none;
    }
    atomic.slots[0] = Reference::at(slots_, slot).place();
    return ir.append(atomic);
  }

  void write_out(const Grid& grid) const {
    const IrValue start = copies_.start(grid.group / tile_.windows) + first_ * accumulator_.width();
    const IrValue used = editor_.schedule.windowed
                             ? (editor_.cells(array_) - first_).at_most(tile_.cells)
                             : tile_.cells;
    grid.share("cell", used, [&](IrValue cell) {
      const IrValue first_slot = cell * tile_.replicas;
      const Element total = Element::variable("total", accumulator_.identity(editor_.ir()));
      // Starting at different replicas keeps the lanes on different banks.
      count("replica", tile_.replicas, [&](IrValue replica) {
        const IrValue slot = first_slot + ((replica + cell) & (tile_.replicas - 1));
        accumulate(
            accumulator_.monoid(), total,
            exchange_ ? exchange_->content(slot) : Components{Reference::at(slots_, slot).get()});
      });
      copies_.at(start, cell).set(total.get());
    });
  }

 private:
  Editor& editor_;
  SymbolId array_;
  Accumulator accumulator_;
  Tile tile_;
  Copies copies_;
  /// The accumulators, or for wide values the heads of their records.
  SymbolId slots_ = SymbolId::none;
  std::optional<RecordExchange> exchange_;
  IrValue first_;
  IrValue replica_;
};

}  // namespace

Tile::Tile(Editor& editor, SymbolId array) {
  const IrValue all_windows = count_windows(editor);
  const IrValue window = editor.cells(array).ceil_div(all_windows);
  const IrValue room = (window.like(editor.schedule.arrays[array].tile_cells) / window.at_least(1))
                           .at_most(std::min(editor.model.max_replicas, editor.analysis.lanes));
  // The largest power of two that there is room for.
  const IrValue exponent = window.like(bits_of(window.type()) - 1) - room.wrapping(Op::clz);
  windows = editor.derive("windows", all_windows);
  cells = editor.schedule.windowed ? editor.derive(editor.name(array, "_window"), window) : window;
  replicas = editor.derive(editor.name(array, "_replicas"), window.like(1) << exponent);
}

Program select_windows(const Program& program, const Lowering& lowering) {
  if (!lowering.schedule.windowed) return program;
  Editor editor{program, lowering};
  const KernelData& kernel = editor.main;
  std::map<SymbolId, Tile> tiles;
  for (const SymbolId array : arrays_with(lowering, Strategy::local_copies))
    tiles.try_emplace(array, editor, array);
  const IrValue windows = tiles.begin()->second.windows;
  const IrValue workers = editor.main_groups();
  const IrValue groups = editor.derive("groups", editor.on_host(workers) * editor.on_host(windows));

  Rewriter from = editor.import(kernel);
  editor.remove(kernel);
  editor.add_step(Phase::main, groups, Grid::Mapping::strided, [&](const Grid& grid) {
    Grid of_workers = grid;
    of_workers.group = (grid.group / windows).named("worker");
    editor.enter(from, of_workers);
    const IrValue is_first = (grid.group % windows).equals(0).named("is_first_window");
    from.replay(kernel.body(), [&](Id id) -> std::optional<Id> {
      const bool writes = kernel[id].op == Op::store || kernel[id].op == Op::atomic;
      if (!writes || !kernel[kernel.array_of(id)].is_global()) return std::nullopt;
      IrValue is_wanted = is_first;
      if (const auto tile = tiles.find(kernel.array_of(id)); tile != tiles.end()) {
        const IrValue cell = cell_of_partial(editor.ir(), from.translated(id));
        const IrValue in_window = cell - tile->second.first_cell(grid);
        is_wanted = in_window.bits() < tile->second.cells.bits();
      }
      when(is_wanted, [&] { from.copy(id); });
      return Id::none;
    });
  });
  return editor.finish();
}

Program privatize_in_tiles(const Program& program, const Lowering& lowering) {
  const std::vector<SymbolId> arrays = arrays_with(lowering, Strategy::local_copies);
  if (arrays.empty()) return program;
  Editor editor{program, lowering};
  const KernelData& kernel = editor.main;
  const IrValue workers = editor.groups_for_items();
  std::map<SymbolId, TileCopy> tiles;
  for (const SymbolId array : arrays) tiles.try_emplace(array, editor, array, workers);
  editor.rewrite_main([&](Rewriter& from, const Grid& grid) {
    for (auto& [array, tile] : tiles) tile.clear(grid);
    editor.ir().barrier();
    from.replay(kernel.body(), [&](Id id) -> std::optional<Id> {
      if (!updates_partial(kernel, id) || !tiles.contains(kernel.array_of(id))) return std::nullopt;
      return tiles.at(kernel.array_of(id)).update(from.translated(id));
    });
    editor.ir().barrier();
    for (const auto& [array, tile] : tiles) tile.write_out(grid);
  });
  return editor.finish();
}

}  // namespace fetchop
