#pragma once

#include "fetchop/expr/kernel.hpp"

namespace fetchop {

/// Throws an `Error` that names the first malformed node or symbol of a source or lowered kernel.
/// `IrBuilder::append` trusts its caller, so this is what finds a pass's mistakes:
///
/// - Scopes nest and close, the launch holds the body, and each jump has a target.
/// - An operand comes before its user, and its scope is still open there.
/// - The number, kinds and types of operands fit the operation.
/// - Symbols exist, arrays are declared before they are used, and read-only ones are not written.
void verify(const KernelData& kernel);

}  // namespace fetchop
