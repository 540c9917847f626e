#pragma once

#include "analysis/analysis.hpp"
#include "helpers.hpp"

namespace fetchop {

/// Prints a lowered step as an OpenCL C kernel, and fills in its `arguments`. The printer only
/// spells: whatever needs a decision has been done by a pass.
std::string print_step(const Program::Step& step, std::vector<SymbolId>& arguments,
                       const Plan& plan, const Analysis& analysis, const Schedule& schedule,
                       Helpers& helpers);

/// A constant table at program scope.
std::string print_table(const Symbol& table, SymbolId id);

/// A formula of a plan's recipe, for comments.
std::string print_formula(const KernelData& recipe, Id formula);

}  // namespace fetchop
