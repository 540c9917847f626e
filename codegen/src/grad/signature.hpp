#pragma once

#include "fetchop/expr/ir_builder.hpp"

/// The symbols of a gradient: which of the source's take part, and the arrays that go with them.
namespace fetchop {

/// The parameters that `grad` takes its list `wrt` to mean, and its list `of`.
PerSymbol<bool> gradient_inputs(const KernelData& kernel, const std::vector<std::string>& wrt);
PerSymbol<bool> gradient_outputs(const KernelData& kernel, const std::vector<std::string>& of);

/// `wanted`, or if a parameter, an extent or a temporary has that name, one like it that none has.
std::string unused_name(const KernelData& kernel, std::string wanted);

/// Adds an array with the shape of `model`, or with one element if that is a scalar. Its name is
/// the model's with a suffix.
SymbolId add_companion(IrBuilder& ir, SymbolId model, std::string_view suffix, Role role,
                       Scalar type);

/// The builder's symbols and prelude as a kernel with an empty launch.
Kernel finish_signature(IrBuilder ir, std::string_view name);

}  // namespace fetchop
