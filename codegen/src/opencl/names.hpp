#pragma once

#include <string>
#include <string_view>

#include "fetchop/expr/type.hpp"

namespace fetchop {

/// The OpenCL C type of a value. A 16-bit float is held as its bits.
std::string_view c_type(Scalar type);
/// The same in memory and in arguments, where `bool` is not allowed.
std::string_view c_storage_type(Scalar type);

/// `name`, changed if it could be a keyword, type, macro or function that generated code uses.
std::string c_identifier(std::string name);

}  // namespace fetchop
