#include "spill_table.hpp"

#include <bit>

#include "compensation.hpp"

namespace fetchop {
namespace {

constexpr i64 spare_slots = 64;
constexpr i64 max_probes = 32;
/// Room for 2^28 updates, where loops keep their number from being known.
constexpr int min_slot_bits = 18;
constexpr i64 max_slot_bytes = 16;

/// The groups of a GPU spill to several entries of a cell, so that they seldom meet on one.
i64 entries_a_cell(const Analysis& analysis) { return analysis.runs_in_chunks() ? 1 : 16; }

/// Twice the entries that there can be. `Number` is an `i64` or a `IrValue`.
template <class Number>
Number slots_for(const Analysis& analysis, SymbolId array, Number cells, Number items,
                 Number in_loops, auto least) {
  const std::optional<i64> per_item = analysis.updates_per_item(array);
  const Number spills = per_item ? (items / (spill_interval / 2) + 1) * *per_item : in_loops;
  return least(cells * (2 * entries_a_cell(analysis)), spills) + spare_slots;
}

Frame::Derived derive_slots(Frame& frame, SymbolId array) {
  const IrValue cells = frame.cells(array).to(Scalar::i64);
  const IrValue slots = slots_for(frame.analysis, array, cells, frame.items().to(Scalar::i64),
                                  cells.like(i64{1} << frame.variant.arrays[array].spill_bits),
                                  [](IrValue a, IrValue b) { return a.at_most(b); });
  return frame.derive(frame.name(array, "_spill_slots"), slots.to(frame.index_type()));
}

Scalar key_type(const Frame& frame) {
  return frame.variant.narrow || !frame.analysis.target.has_int64_base_atomics ? Scalar::u32
                                                                               : Scalar::u64;
}

}  // namespace

SpillTable::SpillTable(Frame& frame, SymbolId array)
    : frame_{frame},
      array_{array},
      slots_{derive_slots(frame, array)},
      keys_{frame.scratch(frame.name(array, "_spill_keys"), key_type(frame), slots_.formula)},
      sums_{frame.scratch(frame.name(array, "_spill_sums"), Scalar::f32, slots_.formula)},
      errors_{frame.scratch(frame.name(array, "_spill_errors"), Scalar::f32, slots_.formula)} {}

int SpillTable::slot_bits(const ArrayInLaunch& subject) {
  if (subject.analysis.updates_per_item(subject.array)) return 0;
  // Trips that had to be guessed may be many more.
  const double margin = subject.workload.predictable ? 2 : 8;
  const auto slots =
      static_cast<u64>(std::min(subject.updates() / spill_interval * margin, 0x1p28));
  return std::max(min_slot_bits, static_cast<int>(std::bit_width(slots)));
}

i64 SpillTable::bytes(const ArrayInLaunch& subject) {
  return max_slot_bytes * slots_for(subject.analysis, subject.array, subject.cells(),
                                    subject.workload.items, i64{1} << slot_bits(subject),
                                    [](i64 a, i64 b) { return std::min(a, b); });
}

void SpillTable::clear(const Grid& grid) const {
  const IrValue nothing = constant(frame_.ir(), identity_of(AtomicOp::add, Scalar::f32));
  grid.sweep(
      std::array{slots_.value},
      [&](std::span<const IrValue> slot) {
        Reference::at(keys_, slot[0]).set(integer(frame_.ir(), 0, key_type(frame_)));
        Reference::at(sums_, slot[0]).set(nothing);
        Reference::at(errors_, slot[0]).set(nothing);
      },
      "slot");
}

void SpillTable::add(IrValue cell, IrValue group, const std::function<IrValue()>& take) const {
  IrBuilder& ir = cell.ir();
  const IrValue slots = IrValue{ir, ir.parameter(slots_.symbol)}.to(Scalar::u32);
  const IrValue key = (cell + 1).to(key_type(frame_));
  const IrValue entry =
      cell.to(Scalar::u32)
          .wrapping(Op::mul, entries_a_cell(frame_.analysis))
          .wrapping(Op::add, group.to(Scalar::u32) & (entries_a_cell(frame_.analysis) - 1));
  const IrValue home =
      entry.wrapping(Op::mul, 0x9e37'79b9).wrapping(Op::mul_hi, slots).named("home");
  const IrValue probes = slots.like(max_probes);
  count(
      "probe", probes,
      [&](IrValue probe) {
        const IrValue slot = ((home + probe) % slots).named("slot");
        const IrValue holder =
            Reference::at(keys_, slot).atomic(AtomicOp::cmpxchg, {key.like(0), key});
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
      },
      Hint::vectorise);
}

void SpillTable::apply(const Grid& grid) const {
  grid.sweep(
      std::array{slots_.value},
      [&](std::span<const IrValue> slot) {
        const IrValue key = Reference::at(keys_, slot[0]).get();
        when(key.differs(0), [&] {
          const IrValue sum = Reference::at(sums_, slot[0]).get();
          const IrValue total = sum.wrapping(Op::add, Reference::at(errors_, slot[0]).get());
          frame_.cell_at(array_, key.to(frame_.index_type()) - 1).atomic(AtomicOp::add, {total});
        });
      },
      "slot");
}

}  // namespace fetchop
