#pragma once

#include "analysis.hpp"

namespace fetchop {

/// Gives a plan of lowered stages its source, its build options and each stage's arguments.
void write_program(Plan& plan, const Analysis& analysis, const Variant& variant);

}  // namespace fetchop
