#pragma once

#include <span>
#include <string>
#include <string_view>

namespace fetchop {

/// "; did you mean 'x'?" for the known name nearest to a misspelt one, or nothing.
std::string suggestion(std::string_view misspelt, std::span<const std::string_view> known);

}  // namespace fetchop
