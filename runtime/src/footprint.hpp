#pragma once

#include <vector>

#include "fetchop/expr/type.hpp"

namespace fetchop::detail {

/// A run of scalars or bytes.
struct Span {
  i64 begin;
  i64 end;

  auto operator<=>(const Span&) const = default;
};

/// The bytes that a view can reach, counted in the space of its buffer.
struct Footprint {
  struct Dimension {
    i64 stride;
    i64 extent;

    bool operator==(const Dimension&) const = default;
  };

  /// Sorted, and none is empty.
  std::vector<Span> spans;
  /// The first element, and the strides from it. A bucketed or jagged view has no dimensions here.
  Span first{};
  std::vector<Dimension> dimensions{};
  /// It has every byte of its one span.
  bool is_solid = false;
  /// An index list may leave out some of those elements.
  bool is_indexed = false;

  /// False only if the two provably share no byte.
  [[nodiscard]] bool may_overlap(const Footprint& other) const;
  /// True only if this provably has every byte of `other`.
  [[nodiscard]] bool covers(const Footprint& other) const;
};

}  // namespace fetchop::detail
