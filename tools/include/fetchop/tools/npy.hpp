#pragma once

#include <filesystem>

#include "fetchop/tools/host_array.hpp"

namespace fetchop::tools {

/// Whether these bytes start as a `.npy` file does.
bool is_npy(std::string_view file);

/// Reads a NumPy `.npy` file of version 1 to 3, in either order and either byte order.
/// Two opaque bytes, as `ml_dtypes` saves them, are `bf16`.
HostArray read_npy(const std::filesystem::path& path);
/// The same for the bytes of such a file.
HostArray parse_npy(std::string file);

/// What must stand before an array's bytes in a `.npy` file.
std::string npy_header(const HostArray& array);

}  // namespace fetchop::tools
