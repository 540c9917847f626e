#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "fetchop/expr/kernel.hpp"

namespace fetchop {

class IrBuilder;

/// What a reduction combines values by: an associative and commutative operator, and its identity.
/// Updates under one monoid may be regrouped freely, which every strategy relies on.
struct Monoid {
  std::string name;
  /// The type of one value: a scalar, vector or matrix.
  Type type;
  /// By component. The logical operations leave only a value's truth unchanged by theirs.
  std::vector<Constant> identity;
  /// The atomic that combines two values: `add`, `mul`, `min` and so on, or `reduce` for a user's.
  AtomicOp atomic = AtomicOp::reduce;
  /// Whether combining a value with itself gives that value. It is never assumed of a user's.
  bool is_idempotent = false;
  /// A user's operator: a `parallel` kernel of one item, whose parameters are the two values and an
  /// `out` array of one element for the result. It may be a lowered kernel.
  std::optional<Kernel> function{};
  /// Whether every order and grouping of the same values gives the same bits.
  bool is_exact = false;

  /// Emits the combination into any builder, source or lowered, and returns its components.
  std::vector<Id> combine(IrBuilder& ir, std::span<const Id> a, std::span<const Id> b) const;

  /// The row for an atomic, or null if its updates cannot be regrouped. `inc`, `dec` and `sub` give
  /// the row of `add`.
  static const Monoid* built_in(AtomicOp op, Scalar type);

  /// A user's monoid, with the name of `function`. Its identity is the initial value of the result.
  /// Throws a `KernelError` with a counter-example if it plainly breaks one of the laws.
  static std::shared_ptr<const Monoid> define(Kernel function, bool is_exact = false);
};

}  // namespace fetchop
