#pragma once

#include <array>
#include <functional>
#include <span>

#include "fetchop/expr/ir_builder.hpp"

namespace fetchop {

/// A scalar, vector or matrix as the IR holds it: a node for each component. The nodes are all
/// values, or all places (addresses or variables).
struct Term {
  Type type;
  std::array<Id, max_components> parts{};

  /// A scalar stands for every component, which is how it broadcasts.
  Id operator[](std::size_t component) const { return parts[type.rank() == 0 ? 0 : component]; }
  [[nodiscard]] std::span<const Id> ids() const { return {parts.data(), type.components()}; }
};

/// The untyped builder's operations on whole scalars, vectors and matrices.
namespace term {

using Lazy = std::function<Term()>;

Term of(const IrBuilder& ir, Id scalar);
/// Refuses a vector or matrix; `what` names its use.
Id scalar(const IrBuilder& ir, const Term& value, std::string_view what);
Term zero(IrBuilder& ir, Type type);
Term parameter(IrBuilder& ir, SymbolId symbol);
void name(IrBuilder& ir, const Term& value, std::string_view name);

/// Any row of the operation table, composites included.
Term apply(IrBuilder& ir, Op operation, std::span<const Term> operands);
inline Term apply(IrBuilder& ir, Op operation, std::initializer_list<Term> operands) {
  return apply(ir, operation, std::span{operands});
}
Term convert(IrBuilder& ir, Scalar to, const Term& value);
Term bitcast(IrBuilder& ir, Scalar to, const Term& value);
/// Builds a `type` from all its components in order, or from one scalar for all.
Term compose(IrBuilder& ir, Type type, std::span<const Term> pieces);
/// `value` as a `type`: itself, or a scalar broadcast.
Term fit(const IrBuilder& ir, const Term& value, Type type, std::string_view what);

/// `v.x`, `v.zyx`; of values and places alike.
Term swizzle(const IrBuilder& ir, const Term& vector, std::string_view letters);
/// `v[j]`, `m[r, c]`; a place where the whole is one, except in a variable at a computed index.
Term entry(IrBuilder& ir, const Term& whole, std::span<const Id> indices);
void store_entry(IrBuilder& ir, const Term& place, std::span<const Id> indices, const Term& value);

bool is_place(const IrBuilder& ir, const Term& term);
Term address(IrBuilder& ir, SymbolId array, std::span<const Id> indices);
Term variable(IrBuilder& ir, const Term& initial);
/// The content of a place, or a value itself.
Term load(IrBuilder& ir, const Term& place);
void store(IrBuilder& ir, const Term& place, const Term& value);
/// `place op= value`, which is an atomic on an array that items share.
void compound(IrBuilder& ir, Op operation, const Term& place, const Term& value);
Term atomic(IrBuilder& ir, AtomicOp op, const Term& place, std::span<const Term> values);
/// A scalar monoid updates each component of a vector or matrix by itself.
void atomic_reduce(IrBuilder& ir, const Term& place, const std::shared_ptr<const Monoid>& monoid,
                   const Term& value);
Term atomic_load(IrBuilder& ir, const Term& place);
void atomic_store(IrBuilder& ir, const Term& place, const Term& value);

/// `condition ? then() : otherwise()`, evaluating only one side.
Term choose(IrBuilder& ir, const Term& condition, const Lazy& then, const Lazy& otherwise);
/// `left && right()` for `bit_and`, and `left || right()` for `bit_or`.
Term short_circuit(IrBuilder& ir, Op operation, const Term& left, const Lazy& right);

}  // namespace term
}  // namespace fetchop
