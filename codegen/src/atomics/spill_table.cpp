#include "atomics/spill_table.hpp"

#include <algorithm>

#include "emit/compensation.hpp"

namespace fetchop {
namespace {

// The table is at most half full, so an entry is all but sure to find a slot within these.
constexpr i64 spare_slots = 64;
constexpr i64 max_probes = 32;
constexpr i64 max_slot_bytes = sizeof(u64) + 2 * sizeof(f32);

i64 entries_a_cell(const Analysis& analysis) {
  return analysis.runs_in_chunks() ? 1 : analysis.model().spill_entries_a_cell;
}

/// Twice the entries that there can be. `Number` is an `i64` or an `IrValue`.
template <class Number>
Number slots_for(const Analysis& analysis, SymbolId array, Number cells, Number items,
                 Number in_loops, auto least) {
  const std::optional<i64> per_item = analysis.updates_per_item(array);
  const Number spills =
      per_item ? (items / (analysis.model().spill_interval / 2) + 1) * *per_item : in_loops;
  return least(cells * (2 * entries_a_cell(analysis)), spills) + spare_slots;
}

IrValue count_slots(Editor& editor, SymbolId array) {
  const IrValue cells = editor.cells(array).to(Scalar::i64);
  const IrValue items = editor.items().to(Scalar::i64);
  const IrValue in_loops = cells.like(i64{1} << editor.schedule.arrays[array].spill_bits);
  return slots_for(editor.analysis, array, cells, items, in_loops,
                   [](IrValue a, IrValue b) { return a.at_most(b); })
      .to(editor.index_type());
}

}  // namespace

SpillTable::SpillTable(Editor& editor, SymbolId array)
    : editor_{editor},
      array_{array},
      key_type_{editor.schedule.narrow || !editor.analysis.target.has_int64_base_atomics
                    ? Scalar::u32
                    : Scalar::u64},
      slots_{editor.derive(editor.name(array, "_spill_slots"), count_slots(editor, array))},
      keys_{editor.scratch(editor.name(array, "_spill_keys"), key_type_, editor.on_host(slots_))},
      sums_{editor.scratch(editor.name(array, "_spill_sums"), Scalar::f32, editor.on_host(slots_))},
      errors_{editor.scratch(editor.name(array, "_spill_errors"), Scalar::f32,
                             editor.on_host(slots_))} {
  for (const Phase phase : {Phase::fill, Phase::spills}) {
    editor.add_sweep(phase, editor.on_host(slots_), [&](const Grid& grid) {
      grid.sweep(
          std::array{slots_},
          [&](std::span<const IrValue> slot) {
            phase == Phase::fill ? clear(slot[0]) : apply(slot[0]);
          },
          "slot");
    });
  }
}

i64 SpillTable::bytes(const Analysis& analysis, SymbolId array, i64 cells, i64 items,
                      int slot_bits) {
  return max_slot_bytes * slots_for(analysis, array, cells, items, i64{1} << slot_bits,
                                    [](i64 a, i64 b) { return std::min(a, b); });
}

void SpillTable::clear(IrValue slot) const {
  const IrValue nothing = constant(slot.ir(), identity_of(AtomicOp::add, Scalar::f32));
  Reference::at(keys_, slot).set(integer(slot.ir(), 0, key_type_));
  Reference::at(sums_, slot).set(nothing);
  Reference::at(errors_, slot).set(nothing);
}

void SpillTable::add(IrValue cell, IrValue group, const std::function<IrValue()>& take) const {
  IrBuilder& ir = cell.ir();
  const i64 entries = entries_a_cell(editor_.analysis);
  const IrValue slots = slots_.to(Scalar::u32);
  const IrValue key = (cell + 1).to(key_type_);
  const IrValue entry = cell.to(Scalar::u32)
                            .wrapping(Op::mul, entries)
                            .wrapping(Op::add, group.to(Scalar::u32) & (entries - 1));
  const IrValue home =
      entry.wrapping(Op::mul, 0x9e37'79b9).wrapping(Op::mul_hi, slots).named("home");
  const auto try_slot = [&](IrValue probe) {
    const IrValue slot = ((home + probe) % slots).named("slot");
    const IrValue holder = Reference::at(keys_, slot).atomic(AtomicOp::cmpxchg, {key.like(0), key});
    const IrValue was_free = holder.equals(0);
    when(was_free | holder.equals(key), [&] {
      const IrValue spilled = take().named("spilled");
      const IrValue before = Reference::at(sums_, slot).atomic(AtomicOp::add, {spilled});
      const IrValue error = rounding_error(before, spilled).named("error");
      const IrValue is_finite = error.wrapping(Op::isfinite);
      when(is_finite & error.differs(0),
           [&] { Reference::at(errors_, slot).atomic(AtomicOp::add, {error}); });
      ir.jump(Op::break_);
    });
  };
  count("probe", slots.like(max_probes), try_slot, Hint::no_unroll);
}

void SpillTable::apply(IrValue slot) const {
  const IrValue key = Reference::at(keys_, slot).get();
  when(key.differs(0), [&] {
    const IrValue sum = Reference::at(sums_, slot).get();
    const IrValue total = sum.wrapping(Op::add, Reference::at(errors_, slot).get());
    editor_.cell_at(array_, key.to(editor_.index_type()) - 1).atomic(AtomicOp::add, {total});
  });
}

}  // namespace fetchop
