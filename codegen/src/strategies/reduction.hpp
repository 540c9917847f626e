#pragma once

#include "strategies.hpp"

namespace fetchop {

/// Enqueueing one more stage, in the units of `Estimate::cost`.
inline constexpr double stage_cost = 20'000;

/// Keeps neighbouring copies off each other's cache lines, and off the lines fetched with them.
inline constexpr i64 padding_cells = 32;

/// Why the updates of an array may not be regrouped, old values aside, or a legal estimate.
Estimate regrouping_obstacle(const Analysis& analysis, SymbolId array, const Layout& layout);
/// The same for a strategy that gives no old values.
Estimate reduction_obstacle(const ArrayInLaunch& subject);

/// Enough for a 4x4 matrix.
inline constexpr std::size_t max_fixed_cells = 16;
/// The distinct addresses at which an array is accessed, up to one more than `max_fixed_cells`.
std::size_t count_cells(const Analysis& analysis, SymbolId array);

/// The algebra of partial results for one array.
///
/// Partials are at least 32 bits wide. Float `min` and `max`, and the logical operations, are
/// carried as integers under plain `min` or `max`, which devices have as one instruction and as an
/// atomic. A partial that still is the identity leaves its cell untouched, bit for bit.
class Reduction {
 public:
  Reduction(const Analysis& analysis, SymbolId array, Summation summation = Summation::plain);
  Reduction(const Frame& frame, SymbolId array)
      : Reduction{frame.analysis, array, frame.variant.arrays[array].summation} {}

  [[nodiscard]] Scalar type() const { return identity_.type(); }
  [[nodiscard]] IrValue identity(IrBuilder& ir) const { return constant(ir, identity_); }
  /// The atomic that combines partials.
  [[nodiscard]] AtomicOp atomic() const { return combiner_; }

  /// The partial of a single update.
  [[nodiscard]] IrValue partial(IrBuilder& ir, const Node& atomic) const;
  [[nodiscard]] IrValue combine(IrValue a, IrValue b) const {
    return a.wrapping(info(combiner_).plain, b);
  }
  void accumulate(const Reference& into, IrValue partial) const {
    into.set(combine(into.get(), partial));
  }
  [[nodiscard]] IrValue is_touched(IrValue partial) const;
  /// What a cell that held `old` holds after the updates in `partial`.
  [[nodiscard]] IrValue apply(IrValue old, IrValue partial) const;
  /// Applies a partial to a cell that others may be updating too.
  void apply_atomically(const Reference& cell, IrValue partial) const;

 private:
  /// The type in which a cell and an operand meet.
  [[nodiscard]] Scalar working_type() const {
    return is_float(type()) ? type() : promoted(cell_type_);
  }
  [[nodiscard]] bool is_ordered_float() const {
    return is_float(cell_type_) && (original_ == AtomicOp::min || original_ == AtomicOp::max);
  }
  [[nodiscard]] bool is_logical() const {
    return original_ == AtomicOp::logical_and || original_ == AtomicOp::logical_or;
  }
  [[nodiscard]] i64 nan_shift() const;
  [[nodiscard]] IrValue operand(IrValue partial) const;

  Scalar cell_type_;
  AtomicOp original_;
  AtomicOp combiner_;
  Constant identity_;
};

/// Checks a cell before a merge updates it. After a fault, a partial may say that a cell was
/// touched which does not exist.
void check_merged_cell(Frame& frame, const Reference& cell);

/// Keeps the checks that an access makes in its layout, when a strategy moves the access itself.
void touch(Frame& frame, Id address);

}  // namespace fetchop
