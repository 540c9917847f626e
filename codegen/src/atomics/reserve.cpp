#include <algorithm>

#include "atomics/copies.hpp"
#include "atomics/counters.hpp"
#include "atomics/passes.hpp"
#include "loops/blocks.hpp"

namespace fetchop {
namespace {

/// The arrays whose tickets are reserved strip by strip, or else those that have cursors.
std::vector<SymbolId> arrays_with_tickets(const Lowering& lowering, bool by_strip) {
  std::vector<SymbolId> arrays = arrays_with(lowering, Strategy::tickets);
  std::erase_if(arrays, [&](SymbolId array) {
    return lowering.analysis.reserves_by_strip(array) != by_strip;
  });
  return arrays;
}

std::vector<Id> updates_of(const KernelData& kernel, std::span<const SymbolId> arrays,
                           Keys<Id> nodes) {
  return find_nodes(nodes, [&](Id id) {
    return kernel[id].op == Op::atomic && std::ranges::count(arrays, kernel.array_of(id)) > 0;
  });
}

/// A cursor for every cell of an array, in a core's own scratch or a group's local memory. Each
/// first holds the count, and then the next ticket.
class Cursors {
 public:
  Cursors(Editor& editor, SymbolId array)
      : editor_{editor}, array_{array}, type_{Accumulator{editor, array}.type()} {
    if (editor.analysis.runs_in_chunks()) copies_.emplace(editor, array, editor.main_groups());
  }

  void clear(const Grid& grid) {
    if (copies_) {
      start_ = copies_->start(grid.group).named(editor_.name(array_, "_copy"));
    } else {
      tile_ = editor_.declare(editor_.name(array_, "_tile"), Role::local, type_,
                              editor_.schedule.arrays[array_].tile_cells);
    }
    grid.share("cell", editor_.cells(array_),
               [&](IrValue cell) { cursor(cell).set(integer(editor_.ir(), 0, type_)); });
  }

  IrValue take(const Rewriter& from, Id update) {
    const Reference own = cursor(editor_.cell_number(from[editor_.main[update][0]]));
    return take_ticket(editor_, from, update, own, copies_ ? Sharing::exclusive : Sharing::shared);
  }

  void reserve(const Grid& grid) {
    // Where updates can cancel or add nothing, a cell with a count of 0 may still need its value.
    const KernelData& kernel = editor_.main;
    const bool only_grows =
        std::ranges::all_of(atomics_on(kernel, array_, kernel.body()),
                            [&](Id update) { return is_unit_step(kernel, kernel[update]); });
    grid.share("cell", editor_.cells(array_), [&](IrValue cell) {
      const IrValue wanted = cursor(cell).get();
      when(only_grows ? wanted.differs(0) : truth(editor_.ir(), true), [&] {
        const Reference counter = editor_.cell_at(array_, cell);
        const IrValue first = counter.atomic(AtomicOp::add, {wanted.to(counter.type())});
        cursor(cell).set(first.to(type_));
      });
    });
  }

 private:
  [[nodiscard]] Reference cursor(IrValue cell) const {
    return copies_ ? copies_->first_at(start_, cell) : Reference::at(tile_, cell);
  }

  Editor& editor_;
  SymbolId array_;
  Scalar type_;
  std::optional<Copies> copies_;
  IrValue start_;
  SymbolId tile_ = SymbolId::none;
};

/// Runs one strip, and counts and reserves its tickets just before the first statement that takes
/// any.
void run_strip(Editor& editor, Rewriter& from, Id strips, std::span<const SymbolId> arrays) {
  struct Counter {
    /// One of the updates, for its address.
    Id update;
    Reference wanted;
    /// An address that no item has used has not been checked either.
    Reference is_used;
    Reference next;
  };
  IrBuilder& ir = editor.ir();
  const KernelData& kernel = editor.main;
  const std::vector<Id> updates = updates_of(kernel, arrays, kernel.inside(strips));
  std::map<FixedCell, Counter> counters;
  for (const Id update : updates) {
    if (counters.contains(fixed_cell_of(kernel, update))) continue;
    const SymbolId array = kernel.array_of(update);
    const IrValue zero = Accumulator{editor, array}.identity(ir)[0];
    const SymbolId next =
        editor.declare(editor.name(array, "_next"), Role::private_, zero.type(), 1);
    counters[fixed_cell_of(kernel, update)] = {
        update, Reference::variable(editor.name(array, "_wanted"), zero),
        Reference::variable(editor.name(array, "_is_used"), truth(ir, false)),
        Reference::at(next, editor.number(0))};
  }

  const std::vector<Id> statements = statements_in(kernel, strips);
  const auto first = std::ranges::upper_bound(statements, updates.front()) - 1;
  from.replay({next(strips), *first});
  for (const Id statement : std::span{first, statements.end()}) {
    const Keys<Id> code = statement_at(kernel, statement);
    const std::vector<Id> own = updates_of(kernel, arrays, code);
    if (own.empty()) continue;
    replay_counting(from, code, own, [&](Id update) {
      const Counter& counter = counters.at(fixed_cell_of(kernel, update));
      add_to(counter.wanted, amount_of(editor, from, update));
      counter.is_used.set(truth(ir, true));
    });
  }
  for (const auto& entry : counters) {
    const Counter& counter = entry.second;
    const auto reserve = [&] {
      const Reference cell{ir, from.copy(kernel[counter.update][0])};
      const IrValue wanted = counter.wanted.get().to(cell.type());
      counter.next.set(cell.atomic(AtomicOp::add, {wanted}).to(counter.next.type()));
    };
    when(counter.is_used.get(), reserve,
         [&] { counter.next.set(integer(ir, 0, counter.next.type())); });
  }
  from.replay({*first, kernel[strips].end}, [&](Id id) -> std::optional<Id> {
    if (!std::ranges::binary_search(updates, id)) return std::nullopt;
    const Reference& own = counters.at(fixed_cell_of(kernel, id)).next;
    return take_ticket(editor, from, id, own, Sharing::exclusive);
  });
}

}  // namespace

Program reserve_by_cell(const Program& program, const Lowering& lowering) {
  const std::vector<SymbolId> arrays = arrays_with_tickets(lowering, false);
  if (arrays.empty()) return program;
  Editor editor{program, lowering};
  const KernelData& kernel = editor.main;
  std::map<SymbolId, Cursors> cursors;
  for (const SymbolId array : arrays) cursors.try_emplace(array, editor, array);
  const std::vector<Id> updates = updates_of(kernel, arrays, kernel.body());
  editor.rewrite_main([&](Rewriter& from, const Grid& grid) {
    const auto take = [&](Id update) {
      return cursors.at(kernel.array_of(update)).take(from, update);
    };
    const auto synchronise = [&] {
      if (!lowering.analysis.runs_in_chunks()) editor.ir().barrier();
    };
    for (auto& [array, own] : cursors) own.clear(grid);
    synchronise();
    replay_counting(from, kernel.body(), updates, take);
    synchronise();
    for (auto& [array, own] : cursors) own.reserve(grid);
    synchronise();
    from.replay(kernel.body(), [&](Id id) -> std::optional<Id> {
      if (!std::ranges::binary_search(updates, id)) return std::nullopt;
      return take(id);
    });
  });
  return editor.finish();
}

Program reserve_by_strip(const Program& program, const Lowering& lowering) {
  const std::vector<SymbolId> arrays = arrays_with_tickets(lowering, true);
  if (arrays.empty()) return program;
  Editor editor{program, lowering};
  return replace_loops(editor, loops_with(editor.main, Hint::strips),
                       [&](Rewriter& from, Id strips) {
                         from.replay({strips, next(strips)});
                         run_strip(editor, from, strips, arrays);
                         editor.ir().end();
                       });
}

}  // namespace fetchop
