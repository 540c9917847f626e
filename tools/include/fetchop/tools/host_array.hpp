#pragma once

#include <string>
#include <vector>

#include "fetchop/expr/sizes.hpp"

namespace fetchop::tools {

/// An array on the host, in row-major order and the host's byte order. As in NumPy, the components
/// of vectors and matrices are its trailing dimensions.
struct HostArray {
  Scalar type = Scalar::none;
  Shape shape{};
  /// Held as text is, so that a file is read straight into it.
  std::string bytes{};
  /// For a jagged array, whose rows lie one after another; `shape[1]` is the longest.
  std::optional<std::vector<i64>> row_lengths{};

  [[nodiscard]] std::span<const std::byte> data() const { return std::as_bytes(std::span{bytes}); }
  [[nodiscard]] Constant at(std::size_t scalar) const {
    return Constant::from_memory(type,
                                 bytes.data() + scalar * static_cast<std::size_t>(bytes_of(type)));
  }
};

/// Reads `[1, 2]`, `[[1, 2], [3, 4]]` or a bare number. With `jagged`, rows may differ in length.
HostArray parse_list(std::string_view text, Scalar type, bool jagged);

/// `[1, 2, 3]`, with the middle of a long array left out.
std::string to_string(const HostArray& array);

}  // namespace fetchop::tools
