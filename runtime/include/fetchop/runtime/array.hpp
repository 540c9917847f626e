#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <vector>

#include "fetchop/codegen/layout.hpp"
#include "fetchop/expr/sizes.hpp"
#include "fetchop/runtime/handles.hpp"

namespace fetchop {

namespace detail {
struct View;
}

/// A run of `count` rows that starts at element `offset` of its storage. For a jagged array, one
/// row of `count` elements.
struct Bucket {
  i64 offset;
  i64 count;
};

/// Tells whether fetchop has written to an array, or to one of its index lists, since some moment.
class WriteWatch {
 public:
  explicit WriteWatch(std::vector<std::shared_ptr<const std::atomic<bool>>> flags)
      : flags_{std::move(flags)} {}

  [[nodiscard]] bool has_seen_write() const;

 private:
  std::vector<std::shared_ptr<const std::atomic<bool>>> flags_;
};

/// An array in device memory, with its element type known at run time. It is a view: copies, and
/// the functions that return arrays, share the buffer and copy nothing.
class AnyArray {
 public:
  explicit AnyArray(std::shared_ptr<const detail::View> view) : view_{std::move(view)} {}

  [[nodiscard]] Type type() const;
  /// The second extent of a jagged array is that of its longest row.
  [[nodiscard]] const Shape& shape() const;
  [[nodiscard]] i64 size() const;
  [[nodiscard]] const Layout& layout() const;
  /// The buffer. Retain it to keep it longer than this array.
  [[nodiscard]] cl_mem handle() const;
  /// Where the first element lies in the buffer, in bytes.
  [[nodiscard]] i64 byte_offset() const;

  /// The bytes from one index to the next, in each dimension of a dense or strided array. A
  /// dimension with one index has 0.
  [[nodiscard]] Shape byte_strides() const;

  /// Every `step`th index of one dimension, from `begin` up to, but without, `end`.
  [[nodiscard]] AnyArray slice(std::size_t dimension, i64 begin, i64 end, i64 step = 1) const;
  /// Fixes one dimension, which disappears: `select(1, 0)` is the first column.
  [[nodiscard]] AnyArray select(std::size_t dimension, i64 index) const;
  [[nodiscard]] AnyArray reversed(std::size_t dimension = 0) const;
  [[nodiscard]] AnyArray transposed(std::size_t one = 0, std::size_t other = 1) const;
  /// The same elements, which must be contiguous, in another shape.
  [[nodiscard]] AnyArray reshaped(const Shape& shape) const;
  /// Any strided view of a contiguous array's bytes, such as one field of an array of structs.
  /// The offset and the strides count bytes, and are multiples of the new scalar's size.
  [[nodiscard]] AnyArray view(Type element, const Shape& shape, const Shape& byte_strides,
                              i64 byte_offset = 0) const;
  /// Index `i` of the dimension becomes `list[i]`. The list is a contiguous array of any integer
  /// type, and may repeat. A bucketed or jagged array takes one on its first dimension.
  [[nodiscard]] AnyArray indexed(const AnyArray& list, std::size_t dimension = 0) const;

  /// False only if the two provably share no byte.
  [[nodiscard]] bool may_overlap(const AnyArray& other) const;
  /// Watches from now on. A launch counts as soon as it is enqueued.
  [[nodiscard]] WriteWatch watch() const;

  [[nodiscard]] const detail::View& details() const { return *view_; }

 private:
  std::shared_ptr<const detail::View> view_;
};

namespace detail {
void expect_type(const AnyArray& array, Type type);
}

/// The same with the element type known to the compiler.
template <ElementType T>
class Array : public AnyArray {
 public:
  using value_type = T;

  /// Throws an `ArgumentError` if the elements are not `T`.
  explicit Array(AnyArray array) : AnyArray{std::move(array)} {
    detail::expect_type(*this, type_of<T>);
  }

  // Each hides its untyped twin, to keep the type.
  [[nodiscard]] Array slice(std::size_t dimension, i64 begin, i64 end, i64 step = 1) const {
    return Array{AnyArray::slice(dimension, begin, end, step)};
  }
  [[nodiscard]] Array select(std::size_t dimension, i64 index) const {
    return Array{AnyArray::select(dimension, index)};
  }
  [[nodiscard]] Array reversed(std::size_t dimension = 0) const {
    return Array{AnyArray::reversed(dimension)};
  }
  [[nodiscard]] Array transposed(std::size_t one = 0, std::size_t other = 1) const {
    return Array{AnyArray::transposed(one, other)};
  }
  [[nodiscard]] Array reshaped(const Shape& shape) const {
    return Array{AnyArray::reshaped(shape)};
  }
  [[nodiscard]] Array indexed(const AnyArray& list, std::size_t dimension = 0) const {
    return Array{AnyArray::indexed(list, dimension)};
  }
  template <ElementType U = T>
  [[nodiscard]] Array<U> view(const Shape& shape, const Shape& byte_strides,
                              i64 byte_offset = 0) const {
    return Array<U>{AnyArray::view(type_of<U>, shape, byte_strides, byte_offset)};
  }
};

}  // namespace fetchop
