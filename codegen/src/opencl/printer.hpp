#pragma once

#include "analysis.hpp"
#include "helpers.hpp"

namespace fetchop {

/// Prints a lowered stage as an OpenCL C kernel, and fills in its `arguments`. The printer only
/// spells: whatever needs a decision has been done by a pass.
std::string print_stage(const Program::Step& stage, std::vector<SymbolId>& arguments,
                        const Plan& plan, const Analysis& analysis, const Variant& variant,
                        Helpers& helpers);

/// A constant table at program scope.
std::string print_table(const Symbol& table, SymbolId id);

/// A formula of a plan's recipe, for comments.
std::string print_formula(const KernelData& recipe, Id formula);

}  // namespace fetchop
