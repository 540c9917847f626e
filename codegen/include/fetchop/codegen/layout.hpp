#pragma once

#include <algorithm>
#include <array>

#include "fetchop/expr/kernel.hpp"

namespace fetchop {

/// How indices become a place in a buffer, after any index lists.
enum class Storage : u8 {
  dense,    ///< row-major from the start of the buffer
  shifted,  ///< row-major from an offset
  strided,
  bucketed,  ///< runs of dense rows, each run anywhere
  jagged,    ///< each row anywhere, with a length of its own
};

/// Rows to a page of a bucket table. The table is `i64`: for each page, the position of the entry
/// of the bucket that holds its first row; then an entry for each bucket, made of the row after
/// its last and of where row 0 would start if the bucket reached back that far. The table of a
/// jagged array is a start and a length for each row. Starts count scalars.
inline constexpr i64 bucket_page_rows = 64;

/// What generated code knows of an array argument. Sizes, strides and offsets stay arguments.
struct Layout {
  Storage storage = Storage::dense;
  /// The entry type of each dimension's index list, or `none`.
  std::array<Scalar, max_rank> lists{Scalar::none, Scalar::none, Scalar::none, Scalar::none};
  /// Distinct indices are distinct cells. Never so with an index list.
  bool distinct = true;
  /// It shares cells with another argument.
  bool overlaps = false;
  /// It holds exact accumulators.
  bool exact = false;

  [[nodiscard]] bool is_indexed() const {
    return std::ranges::any_of(lists, [](Scalar type) { return type != Scalar::none; });
  }
  /// Cell number `c` in row-major order is scalar `c` from the array's start.
  [[nodiscard]] bool is_contiguous() const { return storage <= Storage::shifted && !is_indexed(); }

  bool operator==(const Layout&) const = default;
};

/// A fact about an array argument that reaches the kernel as an argument of its own.
struct LayoutField {
  enum class Kind : u8 {
    offset,  ///< in scalars
    stride,  ///< in scalars
    list,    ///< the buffer of the dimension's index list
    list_offset,
    list_limit,  ///< the extent that the list's entries index
    table,       ///< the bucket or row table
    span_begin,  ///< the lowest scalar of the buffer that the array reaches
    span_size,
  };

  SymbolId array;
  Kind kind;
  std::size_t dimension;
  SymbolId symbol;
};

}  // namespace fetchop
