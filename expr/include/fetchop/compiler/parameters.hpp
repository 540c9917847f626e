#pragma once

#include <functional>

#include "fetchop/expr/kernel.hpp"

namespace fetchop {

/// `wanted`, or if a parameter or extent has that name, one like it that none has.
std::string free_name(const KernelData& kernel, std::string wanted);

/// The kernel with these symbols, in this order. They include all that it mentions, and all
/// scalars.
Kernel with_symbols(KernelData kernel, std::span<const SymbolId> kept);

/// The kernel without the arrays that it never mentions, but for those that `stays` picks. Written
/// arrays that it only reads, and `stays` does not pick, become `in`. Scalars keep their slots.
Kernel with_tight_parameters(const Kernel& kernel, const std::function<bool(SymbolId)>& stays = {});

}  // namespace fetchop
