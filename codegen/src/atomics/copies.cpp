#include "atomics/copies.hpp"

namespace fetchop {

Copies::Copies(Editor& editor, SymbolId array, IrValue count)
    : editor_{editor}, array_{array}, accumulator_{editor, array}, count_{count} {
  const i64 padding = editor.model.padding_cells;
  const IrValue pitch = (editor.cells(array).round_up(padding) + padding) * accumulator_.width();
  pitch_ = editor.derive(editor.name(array, "_pitch"), pitch);
  scratch_ = editor.scratch(editor.name(array, "_copies"), accumulator_.type(),
                            editor.on_host(count) * pitch);
  editor.ir().edit(scratch_).monoid = editor.main[array].monoid;
}

void Copies::add_merge() const {
  fetchop::add_merge(editor_, array_, [this](IrValue cell) {
    const i64 width = accumulator_.width();
    const Element in_first =
        Element::at(cell.ir(), Reference::at(scratch_, cell * width).place(), width);
    const Element total = Element::variable("total", in_first.get());
    count("copy", cell.like(1), count_, cell.like(1), [&](IrValue copy) {
      accumulate(accumulator_.monoid(), total, at(start(copy), cell).get());
    });
    return total.get();
  });
}

}  // namespace fetchop
