#include "atomics/record_exchange.hpp"

namespace fetchop {
namespace {

// A head is twice the number of its record, plus one if that is full.
IrValue is_full(IrValue head) { return (head & 1).differs(0); }

/// Zero, but only known once `witness` is, since the compiler cannot tell that a head's top bit is
/// clear. OpenCL 1.2 has no fence between groups, but an atomic that depends on the results of
/// others comes after them on any device.
IrValue zero_after(IrValue witness, IrValue head) { return witness & (head >> 31); }

}  // namespace

i64 RecordExchange::words_of(const Monoid& monoid) {
  return std::ssize(monoid.identity) * (bytes_of(monoid.type.scalar) == 8 ? 2 : 1);
}

void RecordExchange::clear(IrValue cell) const {
  Reference::at(heads_, cell).set(cell.to(Scalar::u32) << 1);
}

void RecordExchange::start(IrValue cells, IrValue work_item) {
  spare_ = Reference::variable("spare", (cells + work_item).to(Scalar::u32) << 1);
}

std::vector<Reference> RecordExchange::words_at(IrValue head) const {
  const i64 size = words_of(*monoid_);
  const IrValue first = (head >> 1).to(index_type_) * size;
  std::vector<Reference> words;
  for (i64 word = 0; word < size; ++word) words.push_back(Reference::at(records_, first + word));
  return words;
}

Components RecordExchange::value_of(std::span<const IrValue> words) const {
  const Scalar type = monoid_->type.scalar;
  Components value;
  for (auto word = words.begin(); word != words.end(); ++word) {
    IrValue bits = word->to(unsigned_of(type));
    if (bytes_of(type) == 8) bits = bits | ((++word)->to(Scalar::u64) << 32);
    value.push_back(bits.as(type));
  }
  return value;
}

/// Reads a record, and returns a witness of that. Atomics bypass the caches that are not coherent.
IrValue RecordExchange::take(IrValue head, const Element& into) const {
  std::vector<IrValue> words;
  IrValue witness = head.like(0);
  for (const Reference& word : words_at(head)) {
    words.push_back(word.atomic(AtomicOp::xchg, {head.like(0)}));
    witness = witness | words.back();
  }
  into.set(value_of(words));
  return witness;
}

/// Writes a record, and returns a witness of that.
IrValue RecordExchange::put(IrValue head, const Components& value) const {
  const std::vector<Reference> words = words_at(head);
  auto word = words.begin();
  IrValue witness = head.like(0);
  for (const IrValue component : value) {
    for (int shift = 0; shift < bits_of(component.type()); shift += 32) {
      const IrValue part = (component.bits() >> shift).to(Scalar::u32);
      witness = witness | (word++)->atomic(AtomicOp::xchg, {part});
    }
  }
  return witness;
}

void RecordExchange::update(IrValue cell, const Components& operand) const {
  IrBuilder& ir = cell.ir();
  const Reference head = Reference::at(heads_, cell);
  const Element carried = Element::variable("carried", operand);
  ir.begin_loop();
  const IrValue taken = head.atomic(AtomicOp::xchg, {spare_.get()}).named("taken");
  when(is_full(taken), [&] {
    const Components own = carried.get();
    // The stores that follow are to the same words, and so come after these reads.
    std::ignore = take(taken, carried);
    accumulate(*monoid_, carried, own);
  });
  const IrValue filled = (taken | 1) + zero_after(put(taken, carried.get()), taken);
  const IrValue returned = head.atomic(AtomicOp::xchg, {filled}).named("returned");
  spare_.set(returned);
  ir.break_unless(is_full(returned));
  const IrValue witness = take(returned, carried);
  spare_.set((returned ^ 1) + zero_after(witness, returned));
  ir.end();
}

Components RecordExchange::content(IrValue cell) const {
  const IrValue head = Reference::at(heads_, cell).get();
  const Element value = Element::variable("content", identity(cell.ir(), *monoid_));
  when(is_full(head), [&] {
    std::vector<IrValue> words;
    for (const Reference& word : words_at(head)) words.push_back(word.get());
    value.set(value_of(words));
  });
  return value.get();
}

}  // namespace fetchop
