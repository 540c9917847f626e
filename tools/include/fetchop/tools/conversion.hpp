#pragma once

#include "fetchop/tools/host_array.hpp"

namespace fetchop::tools {

/// A file's array in a parameter's type: integers if every value fits, and floats by rounding
/// unless a finite value overflows. Throws an `ArgumentError` that names the first bad value, or
/// both types if they are of different kinds.
HostArray converted(HostArray array, Scalar type);

}  // namespace fetchop::tools
