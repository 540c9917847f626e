#pragma once

#include "fetchop/expr/term.hpp"

namespace fetchop::term {

/// Builds a composite function from simpler operations.
Term write_out(IrBuilder& ir, Op composite, std::span<const Term> operands);

}  // namespace fetchop::term
