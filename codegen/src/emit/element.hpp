#pragma once

#include "emit/ir_value.hpp"
#include "fetchop/expr/monoid.hpp"

namespace fetchop {

/// The scalars of one value of a monoid. All built-in monoids have just one.
using Components = std::vector<IrValue>;

/// Where such a value is kept: a variable or a scalar in memory for each component.
class Element {
 public:
  Element() = default;
  Element(Reference only) : parts_{only} {}
  explicit Element(std::vector<Reference> parts) : parts_{std::move(parts)} {}

  static Element variable(std::string_view name, const Components& initial);
  /// The element of `width` components whose first is at `address`.
  static Element at(IrBuilder& ir, Id address, i64 width);

  const Reference& operator[](std::size_t component) const { return parts_[component]; }
  [[nodiscard]] Components get() const;
  void set(const Components& value) const;

 private:
  std::vector<Reference> parts_;
};

Components identity(IrBuilder& ir, const Monoid& monoid);
Components combine(const Monoid& monoid, const Components& a, const Components& b);
inline void accumulate(const Monoid& monoid, const Element& into, const Components& value) {
  into.set(combine(monoid, into.get(), value));
}
/// Whether the two differ in any bit.
IrValue differ(const Components& a, const Components& b);
/// `condition ? a : b`.
Components pick(IrValue condition, const Components& a, const Components& b);

/// Whether other work-items may update a cell at the same time.
enum class Sharing : bool { shared, exclusive };
inline Sharing sharing_of(const Node& atomic) {
  return atomic.exact ? Sharing::exclusive : Sharing::shared;
}

/// Emits an atomic with one operand, and returns its old value.
IrValue emit_atomic(const Reference& cell, AtomicOp op, const Components& operand, Sharing sharing);
/// The operand of an atomic that has one, given as a node whose operands belong to `ir`.
Components operand_of(IrBuilder& ir, const Node& atomic);

/// A *partial* is the combination of some of a cell's updates, in the type of its accumulators.
/// This refers to the partial of cell number `cell`. A later pass decides where that is kept.
Reference partial_of(SymbolId array, IrValue cell, Scalar type);
/// The cell number in an atomic on a partial, whose operands belong to `ir`.
inline IrValue cell_of_partial(IrBuilder& ir, const Node& atomic) {
  return {ir, ir.kernel()[atomic[0]][0]};
}

inline bool updates_partial(const KernelData& kernel, Id id) {
  return kernel[id].op == Op::atomic && kernel[kernel[id][0]].detail == holds_partial;
}

}  // namespace fetchop
