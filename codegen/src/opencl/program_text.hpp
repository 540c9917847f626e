#pragma once

#include "analysis/analysis.hpp"

namespace fetchop {

/// Gives a plan of lowered steps its source, its build options and each step's arguments.
void write_program(Plan& plan, const Analysis& analysis, const Schedule& schedule);

}  // namespace fetchop
