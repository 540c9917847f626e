#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "fetchop/expr/kernel.hpp"

namespace fetchop {

inline constexpr std::size_t max_source_bytes = std::size_t{64} << 20;

/// The kernels in `.fop` text. `file` is the name that errors and faults give.
/// Throws a `KernelError` that shows the line and a caret. A kernel with a race does not keep the
/// others from use: where there are sound ones, it throws only when it is used itself.
std::vector<Kernel> parse_kernels(std::string_view text, std::string_view file = "<text>");

/// The same for text that holds exactly one kernel.
Kernel parse_kernel(std::string_view text, std::string_view file = "<text>");

/// The kernel as `.fop` text, which parses to the same kernel.
std::string to_text(const Kernel& kernel);
/// The extents of an array as that text gives them, such as `n`, `m + 1` and `_`.
std::vector<std::string> extents_as_text(const Kernel& kernel, SymbolId array);

}  // namespace fetchop
