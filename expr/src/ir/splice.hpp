#pragma once

#include "fetchop/expr/ir_builder.hpp"

namespace fetchop {

/// The first three symbols of a `Monoid::function`.
inline constexpr SymbolId left_of_function{0};
inline constexpr SymbolId right_of_function{1};
inline constexpr SymbolId result_of_function{2};

/// Which component of the result a store in a `Monoid::function` sets.
std::size_t stored_component(const KernelData& function, Id store);

/// Copies the body of a `Monoid::function` into `ir`, with `a` and `b` in place of its parameters,
/// and returns the components of its result. Its nodes keep their source positions.
std::vector<Id> splice_function(IrBuilder& ir, const KernelData& function, std::span<const Id> a,
                                std::span<const Id> b);

}  // namespace fetchop
