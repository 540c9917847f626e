#include "copies.hpp"

#include <algorithm>

#include "fetchop/compiler/evaluate.hpp"

namespace fetchop {

Copies::Copies(Frame& frame, const Workers& workers, SymbolId array)
    : frame_{frame},
      array_{array},
      reduction_{frame, array},
      count_{workers.count.value},
      pitch_{frame.derive(frame.kernel()[array].name + "_pitch",
                          frame.cells(array).round_up(padding_cells) + padding_cells)},
      scratch_{frame.scratch(frame.kernel()[array].name + "_copies", reduction_.type(),
                             workers.count.formula * pitch_.formula)} {}

std::optional<i64> Copies::bytes(const ArrayInLaunch& subject, Summation summation) {
  const Analysis& analysis = subject.analysis;
  const i64 cells = exactly(Op::mul, subject.cells() + 2 * padding_cells, subject.workload.workers)
                        .value_or(max_extent);
  const i64 size =
      std::min(cells, max_extent) * bytes_of(Reduction{analysis, subject.array, summation}.type());
  const bool fits = size <= std::min(subject.scratch_left, analysis.target.buffer_bytes) &&
                    (analysis.runs_in_chunks() ? subject.workload.arrays[subject.array].widest
                                               : cells) <= narrow_limit;
  return fits ? std::optional{size} : std::nullopt;
}

bool Copies::fills() const {
  return frame_.variant.arrays[array_].layout.distinct && !frame_.kernel()[array_].jagged;
}

void Copies::merge(const Grid& grid) const {
  frame_.sweep_cells(grid, array_, [&](Reference cell, IrValue number) {
    const Reference sum = Reference::variable("total", Reference::at(scratch_, number).get());
    count("copy", number.like(1), count_, number.like(1),
          [&](IrValue copy) { reduction_.accumulate(sum, at(start(copy), number).get()); });
    const IrValue total = sum.get();
    if (fills())
      return cell.set(reduction_.apply(
          frame_.needs_fill(array_) ? frame_.initial_value(array_, number) : cell.get(), total));
    // An untouched cell may not even exist: past a row's end, or behind a bad list entry.
    when(reduction_.is_touched(total), [&] {
      if (frame_.kernel()[array_].jagged) check_merged_cell(frame_, cell);
      if (!frame_.variant.arrays[array_].layout.distinct)
        return reduction_.apply_atomically(cell, total);
      cell.set(reduction_.apply(cell.get(), total));
    });
  });
}

}  // namespace fetchop
