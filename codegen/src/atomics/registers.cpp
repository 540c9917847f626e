// A CPU core keeps one accumulator for each place in a block of items, which the compiler turns
// into vectors. A GPU's group folds its lanes' accumulators through local memory.

#include <algorithm>

#include "atomics/counters.hpp"
#include "atomics/passes.hpp"
#include "emit/compensation.hpp"
#include "loops/blocks.hpp"

namespace fetchop {
namespace {

/// The registers of one array.
class Registers {
 public:
  Registers(Editor& editor, SymbolId array)
      : editor_{editor},
        ir_{editor.ir()},
        kernel_{editor.main},
        array_{array},
        accumulator_{editor, array},
        is_compensated_{editor.schedule.arrays[array].summation == Summation::compensated},
        workers_{editor.main_groups()} {
    for (const Id update : atomics_on(kernel_, array, kernel_.body())) {
      Cell& cell =
          cells_.try_emplace(key_of(update), Cell{update, std::ssize(cells_)}).first->second;
      cell.has_places = cell.has_places || place_of(update) != Id::none;
    }
    totals_ =
        editor.scratch(editor.name(array, "_totals"), accumulator_.type(),
                       editor.on_host(workers_) * (std::ssize(cells_) * accumulator_.width()));
  }

  /// Two addresses may turn out to be one cell, so one work-item does them all.
  void add_merge_step() {
    Rewriter from = editor_.import(kernel_);
    editor_.add_step(Phase::merge, editor_.number(1), editor_.looping_mapping(),
                     [&](const Grid& grid) {
                       when(grid.lane.equals(0), [&] {
                         for (const auto& [key, cell] : cells_) merge(from, cell);
                       });
                     });
  }

  void open() {
    const std::string name = editor_.name(array_, "_partial");
    const Components nothing = accumulator_.identity(ir_);
    const Components no_excess{nothing[0].like(0)};
    for (auto& [key, cell] : cells_) {
      cell.sum = Element::variable(name, nothing);
      if (is_compensated_) cell.excess = Element::variable("excess", no_excess);
      if (!cell.has_places) continue;
      cell.sums = for_each_place(name, nothing);
      if (is_compensated_) cell.excesses = for_each_place("excess", no_excess);
    }
  }

  void update(const Rewriter& from, Id update) {
    const Node atomic = from.translated(update);
    const Cell& cell = cells_.at(key_of(update));
    keep_layout_checks(editor_, atomic[0]);
    const Components partial = accumulator_.partial(ir_, atomic);
    const Id place = place_of(update);
    const auto own = [&](const Element& single, const PrivateElements& by_place) {
      return place == Id::none ? single : by_place.at({ir_, from[place]});
    };
    const Element sum = own(cell.sum, cell.sums);
    if (is_compensated_)
      return add_compensated(sum[0], own(cell.excess, cell.excesses)[0], partial[0]);
    accumulate(accumulator_.monoid(), sum, partial);
  }

  /// `exchange` gives a local array with room for a value of each lane, by its type.
  void close(const Grid& grid, const std::function<SymbolId(Scalar)>& exchange) {
    for (const auto& entry : cells_) {
      const Cell& cell = entry.second;
      if (cell.has_places) {
        count("place", editor_.number(editor_.model.block_items), [&](IrValue place) {
          accumulate(accumulator_.monoid(), cell.sum, cell.sums.at(place).get());
        });
      }
      const Element result = total(cell, grid.group);
      if (grid.lanes == 1) {
        result.set(cell.sum.get());
      } else {
        fold_lanes(grid, exchange(unsigned_of(accumulator_.type())), cell.sum.get(), result);
      }
    }
  }

 private:
  struct Cell {
    /// One of its updates, for its address.
    Id update;
    i64 number;
    bool has_places = false;
    /// The accumulator, and the rounding error that it carries if it is compensated.
    Element sum{};
    Element excess{};
    /// The same for each place of a block.
    PrivateElements sums{};
    PrivateElements excesses{};
  };

  /// Unless the indices are fixed, the array has only one cell, whatever they are.
  [[nodiscard]] FixedCell key_of(Id update) const {
    return editor_.analysis.effects[array_].fixed_cells ? fixed_cell_of(kernel_, update)
                                                        : FixedCell{};
  }

  /// The loop over a block's places that the update lies in, or `none`.
  [[nodiscard]] Id place_of(Id update) const {
    const Id loop = kernel_.loop_around(update);
    return has_hint(kernel_[loop], Hint::places) ? loop : Id::none;
  }

  PrivateElements for_each_place(const std::string& name, const Components& initial) {
    const i64 places = editor_.model.block_items;
    PrivateElements all{editor_, name, accumulator_.monoid(), places};
    count("place", editor_.number(places), [&](IrValue place) { all.at(place).set(initial); });
    return all;
  }

  [[nodiscard]] Element total(const Cell& cell, IrValue worker) const {
    const i64 width = accumulator_.width();
    return Element::at(
        ir_, Reference::at(totals_, (workers_ * cell.number + worker) * width).place(), width);
  }

  Components fold(IrValue begin, IrValue end, i64 step,
                  const std::function<Components(IrValue)>& partial) {
    const Element sum = Element::variable("total", accumulator_.identity(ir_));
    count("at", begin, end, end.like(step),
          [&](IrValue at) { accumulate(accumulator_.monoid(), sum, partial(at)); });
    return sum.get();
  }

  void fold_lanes(const Grid& grid, SymbolId exchange, const Components& own,
                  const Element& result) {
    const auto slot = [&](IrValue lane, i64 component) {
      return Reference::at(exchange, lane + component * grid.lanes);
    };
    const auto read = [&](IrValue lane) {
      Components value;
      for (i64 at = 0; at < accumulator_.width(); ++at)
        value.push_back(slot(lane, at).get().as(accumulator_.type()));
      return value;
    };
    const auto write = [&](const Components& value) {
      i64 at = 0;
      for (const IrValue component : value) slot(grid.lane, at++).set(component.bits());
    };
    const i64 folders = std::min(editor_.model.segment_lanes, grid.lanes);
    write(own);
    ir_.barrier();
    when(grid.lane < folders,
         [&] { write(fold(grid.lane, editor_.number(grid.lanes), folders, read)); });
    ir_.barrier();
    when(grid.lane.equals(0),
         [&] { result.set(fold(editor_.number(0), editor_.number(folders), 1, read)); });
    ir_.barrier();
  }

  void merge(Rewriter& from, const Cell& cell) {
    const Components sum = fold(editor_.number(0), workers_, 1,
                                [&](IrValue worker) { return total(cell, worker).get(); });
    when(accumulator_.is_touched(sum), [&] {
      const bool is_fixed = editor_.analysis.effects[array_].fixed_cells;
      const Reference first = is_fixed ? Reference{ir_, from.copy(kernel_[cell.update][0])}
                                       : editor_.cell_at(array_, editor_.number(0));
      check_merged_cell(editor_, first);
      accumulator_.apply_to(first, sum, Sharing::exclusive);
    });
  }

  Editor& editor_;
  IrBuilder& ir_;
  const KernelData& kernel_;
  SymbolId array_;
  Accumulator accumulator_;
  bool is_compensated_;
  IrValue workers_;
  std::map<FixedCell, Cell> cells_;
  /// For each cell and worker.
  SymbolId totals_ = SymbolId::none;
};

}  // namespace

Program keep_in_registers(const Program& program, const Lowering& lowering) {
  const std::vector<SymbolId> arrays = arrays_with(lowering, Strategy::registers);
  if (arrays.empty()) return program;
  Editor editor{program, lowering};
  const KernelData& kernel = editor.main;
  std::map<SymbolId, Registers> registers;
  std::map<Scalar, i64> widths;
  for (const SymbolId array : arrays) {
    registers.try_emplace(array, editor, array).first->second.add_merge_step();
    const Accumulator accumulator{editor, array};
    i64& widest = widths[unsigned_of(accumulator.type())];
    widest = std::max(widest, accumulator.width());
  }
  editor.rewrite_main([&](Rewriter& from, const Grid& grid) {
    for (auto& [array, own] : registers) own.open();
    from.replay(kernel.body(), [&](Id id) -> std::optional<Id> {
      if (kernel[id].op != Op::atomic || !registers.contains(kernel.array_of(id)))
        return std::nullopt;
      registers.at(kernel.array_of(id)).update(from, id);
      return Id::none;
    });
    std::map<Scalar, SymbolId> exchanges;
    const auto exchange = [&](Scalar type) {
      if (!exchanges.contains(type))
        exchanges[type] =
            editor.declare("exchange", Role::local, type, grid.lanes * widths.at(type));
      return exchanges[type];
    };
    for (auto& [array, own] : registers) own.close(grid, exchange);
  });
  return editor.finish();
}

}  // namespace fetchop
