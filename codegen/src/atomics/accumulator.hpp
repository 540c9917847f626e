#pragma once

#include "emit/magnitude.hpp"
#include "program/editor.hpp"

namespace fetchop {

/// The form in which one array's partials are accumulated, and the way into and out of it.
///
/// Under a built-in monoid, accumulators are at least 32 bits wide. Float `min` and `max`, and the
/// logical operations, are carried as integers under plain `min` or `max`, which devices have as
/// one instruction and as an atomic. So is a user's reduction that is just `maxmag` or `minmag`. A
/// partial that still is the identity leaves its cell untouched, bit for bit.
class Accumulator {
 public:
  Accumulator(const Analysis& analysis, SymbolId array, Summation summation = Summation::plain);
  /// For emitting code, in which a user's reduction must have its checks.
  Accumulator(const Editor& editor, SymbolId array);

  /// What combines partials.
  [[nodiscard]] const Monoid& monoid() const { return *carrier_; }
  [[nodiscard]] Scalar type() const { return carrier_->type.scalar; }
  [[nodiscard]] i64 width() const { return std::ssize(carrier_->identity); }
  [[nodiscard]] i64 bytes() const { return width() * bytes_of(type()); }
  [[nodiscard]] Components identity(IrBuilder& ir) const {
    return fetchop::identity(ir, *carrier_);
  }

  /// The partial of a single update.
  [[nodiscard]] Components partial(IrBuilder& ir, const Node& atomic) const;
  [[nodiscard]] IrValue is_touched(const Components& partial) const;
  /// What a cell that held `old` holds after the updates in `partial`.
  [[nodiscard]] Components apply(const Components& old, const Components& partial) const;
  /// Applies a partial to the cell whose first component is given.
  void apply_to(const Reference& cell, const Components& partial, Sharing sharing) const;

 private:
  Accumulator(const Monoid& monoid, Summation summation);

  [[nodiscard]] Scalar cell_type() const { return original_->type.scalar; }
  /// The type in which a cell and an operand meet.
  [[nodiscard]] Scalar working_type() const {
    return is_float(type()) ? type() : promoted(cell_type());
  }
  [[nodiscard]] bool is_ordered_float() const {
    return is_float(cell_type()) &&
           (original_->atomic == AtomicOp::min || original_->atomic == AtomicOp::max);
  }
  [[nodiscard]] bool is_logical() const {
    return original_->atomic == AtomicOp::logical_and || original_->atomic == AtomicOp::logical_or;
  }
  /// The value of a user's reduction that a partial stands for.
  [[nodiscard]] Components users_value(const Components& partial) const {
    return magnitudes_ ? Components{magnitudes_->value(partial[0])} : partial;
  }
  [[nodiscard]] i64 nan_shift() const;
  [[nodiscard]] IrValue operand(IrValue partial) const;

  const Monoid* original_;
  const Monoid* carrier_;
  std::optional<MagnitudeOrder> magnitudes_;
};

/// Values of a monoid in private memory. Each component has an array of its own, which vectorises.
class PrivateElements {
 public:
  PrivateElements() = default;
  PrivateElements(Editor& editor, const std::string& name, const Monoid& monoid, i64 count);

  [[nodiscard]] Element at(IrValue index) const;

 private:
  std::vector<SymbolId> components_;
};

/// Checks a cell before a merge updates it. After a fault, a partial may say that a cell was
/// touched which does not exist.
void check_merged_cell(Editor& editor, const Reference& cell);

/// Keeps the checks that an access makes in its layout, when a pass moves the access itself.
void keep_layout_checks(Editor& editor, Id address);

/// Adds the step that applies each cell's partial, which `total` gives by the cell's number, to the
/// array. Where it can, that step also gives an `out` array its initial value.
void add_merge(Editor& editor, SymbolId array,
               const std::function<Components(IrValue cell)>& total);

}  // namespace fetchop
