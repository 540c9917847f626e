#pragma once

#include "buffer.hpp"
#include "fetchop/runtime/array.hpp"

namespace fetchop::detail {

/// The rows of a bucketed or jagged array.
struct Rows {
  /// As `layout.hpp` describes it.
  cl::Buffer table;
  /// Sorted, and none is empty.
  std::vector<Span> spans;
  bool distinct;
};

/// What an `AnyArray` is. Offsets and strides count scalars.
struct View {
  std::shared_ptr<const Buffer> buffer;
  Type type;
  /// The extents under any index lists.
  Shape base;
  Shape strides{};
  i64 offset = 0;
  std::array<std::shared_ptr<const View>, max_rank> lists{};
  std::shared_ptr<const Rows> rows{};

  // `finish` derives these, but for the storage of an array with `rows`.
  Layout layout{};
  Shape shape{};
  /// From the lowest scalar to past the highest.
  Span span{};
  std::shared_ptr<const Footprint> footprint{};

  [[nodiscard]] i64 scalar_bytes() const { return bytes_of(type.scalar); }
  [[nodiscard]] i64 components() const { return static_cast<i64>(type.components()); }
};

/// Checks that the view stays inside its buffer, and works out its layout.
AnyArray finish(View view);
AnyArray dense_view(std::shared_ptr<const Buffer> buffer, Type element, const Shape& shape,
                    i64 offset = 0);
/// A view with the shape of `model` and other scalars, in which two indices are one cell wherever
/// they are in `model`. `allocate` is told the bytes that its buffer needs.
AnyArray mirror_of(const View& model, Scalar components,
                   const std::function<std::shared_ptr<const Buffer>(i64)>& allocate);

/// The bytes of a dense array. Refuses a shape that no array can have.
i64 bytes_for(Type element, const Shape& shape);
/// The shape that was given, or else one dimension; either must account for all the bytes.
Shape shape_for(Type element, std::size_t bytes, const Shape& given);

/// False only if the two provably share no byte.
bool may_overlap(const View& a, const View& b);
/// Whether equal indices name the same cell in both.
bool is_same_view(const View& a, const View& b);

}  // namespace fetchop::detail
