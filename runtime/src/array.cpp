#include "fetchop/runtime/array.hpp"

#include <fmt/format.h>

#include <numeric>

#include "view.hpp"

namespace fetchop {

using detail::View;

namespace {

/// A copy to change, of a view that has the dimension.
View with_dimension(const View& view, std::size_t dimension, std::string_view action) {
  if (dimension >= view.base.size()) {
    throw ArgumentError{
        fmt::format("cannot {} dimension {} of an array with the shape {}; dimensions count from 0",
                    action, dimension, to_string(view.shape))};
  }
  return view;
}

/// The same, where the dimension must be one of plain strides.
View with_strided_dimension(const View& view, std::size_t dimension, std::string_view action) {
  View copy = with_dimension(view, dimension, action);
  if (view.rows || view.lists[dimension])
    throw ArgumentError{fmt::format(
        "cannot {} a dimension that is bucketed, jagged or indexed; make that view last", action)};
  return copy;
}

void require_contiguous(const View& view, std::string_view action) {
  if (!view.layout.is_contiguous())
    throw ArgumentError{
        fmt::format("cannot {} an array whose elements are not contiguous", action)};
}

}  // namespace

void detail::expect_type(const AnyArray& array, Type type) {
  if (array.type() != type)
    throw ArgumentError{
        fmt::format("the array holds {}, not {}", to_string(array.type()), to_string(type))};
}

Type AnyArray::type() const { return view_->type; }
const Shape& AnyArray::shape() const { return view_->shape; }
i64 AnyArray::size() const {
  return std::accumulate(shape().begin(), shape().end(), i64{1}, std::multiplies{});
}
const Layout& AnyArray::layout() const { return view_->layout; }
cl_mem AnyArray::handle() const { return view_->buffer->handle(); }
i64 AnyArray::byte_offset() const { return view_->offset * view_->scalar_bytes(); }

Shape AnyArray::byte_strides() const {
  Shape strides = view_->strides;
  for (i64& stride : strides) stride *= view_->scalar_bytes();
  return strides;
}

bool AnyArray::may_overlap(const AnyArray& other) const {
  return detail::may_overlap(*view_, *other.view_);
}

WriteWatch AnyArray::watch() const {
  std::vector flags{view_->buffer->history->watch(view_->footprint)};
  for (const auto& list : view_->lists) {
    if (list) flags.push_back(list->buffer->history->watch(list->footprint));
  }
  return WriteWatch{std::move(flags)};
}

bool WriteWatch::has_seen_write() const {
  return std::ranges::any_of(flags_, [](const auto& flag) { return flag->load(); });
}

AnyArray AnyArray::slice(std::size_t dimension, i64 begin, i64 end, i64 step) const {
  View view = with_strided_dimension(*view_, dimension, "slice");
  if (begin < 0 || end < begin || end > view.base[dimension] || step < 1) {
    throw ArgumentError{
        fmt::format("the slice {}..{} step {} does not fit an extent of {}; it needs 0 <= begin <= "
                    "end <= extent and a positive step",
                    begin, end, step, view.base[dimension])};
  }
  view.offset += begin * view.strides[dimension];
  view.base[dimension] = begin == end ? 0 : (end - begin - 1) / step + 1;
  if (view.base[dimension] > 1) view.strides[dimension] *= step;
  return finish(std::move(view));
}

AnyArray AnyArray::select(std::size_t dimension, i64 index) const {
  View view = slice(dimension, index, std::min(index, max_extent) + 1).details();
  const auto at = static_cast<std::ptrdiff_t>(dimension);
  view.base.erase(view.base.begin() + at);
  view.strides.erase(view.strides.begin() + at);
  std::rotate(view.lists.begin() + at, view.lists.begin() + at + 1, view.lists.end());
  return finish(std::move(view));
}

AnyArray AnyArray::reversed(std::size_t dimension) const {
  View view = with_strided_dimension(*view_, dimension, "reverse");
  view.offset += (view.base[dimension] - 1) * view.strides[dimension];
  view.strides[dimension] *= -1;
  return finish(std::move(view));
}

AnyArray AnyArray::transposed(std::size_t one, std::size_t other) const {
  View view = with_dimension(*view_, std::max(one, other), "transpose");
  if (view.rows) throw ArgumentError{"cannot transpose a bucketed or jagged array"};
  std::swap(view.base[one], view.base[other]);
  std::swap(view.strides[one], view.strides[other]);
  std::swap(view.lists[one], view.lists[other]);
  return finish(std::move(view));
}

AnyArray AnyArray::reshaped(const Shape& shape) const {
  require_contiguous(*view_, "reshape");
  if (detail::bytes_for(type(), shape) != detail::bytes_for(type(), view_->shape)) {
    throw ArgumentError{fmt::format("cannot reshape {} to {}, which has another number of elements",
                                    to_string(view_->shape), to_string(shape))};
  }
  return dense_view(view_->buffer, type(), shape, view_->offset);
}

AnyArray AnyArray::view(Type element, const Shape& shape, const Shape& byte_strides,
                        i64 byte_offset) const {
  require_contiguous(*view_, "view the bytes of");
  const i64 unit = bytes_of(element.scalar);
  const auto in_scalars = [&](i64 bytes) {
    if (bytes % unit != 0 || bytes < -max_extent || bytes > max_extent) {
      throw ArgumentError{fmt::format(
          "a view of {} needs an offset and strides that are multiples of {} bytes, but one is {}",
          to_string(element), unit, bytes)};
    }
    return bytes / unit;
  };
  if (byte_strides.size() != shape.size())
    throw ArgumentError{
        fmt::format("the shape {} needs one stride for each dimension, but the strides are {}",
                    to_string(shape), to_string(byte_strides))};
  View view{
      view_->buffer, element, shape, {}, in_scalars(this->byte_offset()) + in_scalars(byte_offset)};
  for (const i64 stride : byte_strides) view.strides.push_back(in_scalars(stride));
  AnyArray result = finish(std::move(view));
  const detail::Span span = result.details().span;
  if (span.begin != span.end && (span.begin * unit < this->byte_offset() ||
                                 span.end * unit > view_->span.end * view_->scalar_bytes())) {
    throw ArgumentError{fmt::format(
        "a view with the shape {} and the strides {} reaches outside the array that it is taken of",
        to_string(shape), to_string(byte_strides))};
  }
  return result;
}

AnyArray AnyArray::indexed(const AnyArray& list, std::size_t dimension) const {
  View view = with_dimension(*view_, dimension, "index");
  if (view.lists[dimension])
    throw ArgumentError{fmt::format("dimension {} has an index list already", dimension)};
  if (view.rows && dimension != 0)
    throw ArgumentError{
        "a bucketed or jagged array takes an index list only on its first dimension"};
  if (!is_integer(list.type().scalar) || list.type().rank() != 0 || list.shape().size() != 1 ||
      !list.layout().is_contiguous()) {
    throw ArgumentError{fmt::format(
        "an index list is a contiguous, one-dimensional array of integers; this one is {}{}",
        to_string(list.type()), to_string(list.shape()))};
  }
  if (list.details().buffer->context != view.buffer->context)
    throw ArgumentError{"the index list belongs to another OpenCL context than the array"};
  if (!list.details().buffer->readable) throw ArgumentError{"the index list is write-only"};
  view.lists[dimension] = list.view_;
  return finish(std::move(view));
}

}  // namespace fetchop
