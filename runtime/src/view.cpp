#include "view.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "fetchop/compiler/evaluate.hpp"

namespace fetchop::detail {
namespace {

Shape dense_strides(const Shape& shape, i64 components) {
  Shape strides(shape.size());
  std::exclusive_scan(shape.rbegin(), shape.rend(), strides.rbegin(), components,
                      std::multiplies{});
  return strides;
}

bool is_dense(const View& view) {
  const Shape dense = dense_strides(view.base, view.components());
  for (std::size_t at = 0; at < dense.size(); ++at) {
    if (view.base[at] > 1 && view.strides[at] != dense[at]) return false;
  }
  return true;
}

Footprint footprint_of(const View& view) {
  const auto in_bytes = [&](Span span) {
    return Span{view.buffer->origin + span.begin * view.scalar_bytes(),
                view.buffer->origin + span.end * view.scalar_bytes()};
  };
  Footprint footprint{view.rows ? view.rows->spans : std::vector{view.span}};
  if (view.span.begin == view.span.end) return {};
  for (Span& span : footprint.spans) span = in_bytes(span);
  footprint.is_solid = view.layout.is_contiguous();
  footprint.is_indexed = view.layout.is_indexed();
  if (view.rows) return footprint;
  footprint.first = in_bytes({view.offset, view.offset + view.components()});
  for (std::size_t at = 0; at < view.base.size(); ++at)
    footprint.dimensions.push_back({view.strides[at] * view.scalar_bytes(), view.base[at]});
  return footprint;
}

/// True if each stride steps over all that the smaller ones cover.
bool has_distinct_cells(const View& view) {
  std::vector<std::pair<i64, i64>> steps;
  for (std::size_t at = 0; at < view.base.size(); ++at) {
    if (view.base[at] > 1) steps.emplace_back(std::abs(view.strides[at]), view.base[at]);
  }
  std::ranges::sort(steps);
  i64 covered = view.components();
  for (const auto& [stride, extent] : steps) {
    if (stride < covered) return false;
    covered += stride * (extent - 1);
  }
  return true;
}

}  // namespace

i64 bytes_for(Type element, const Shape& shape) {
  if (shape.empty() || shape.size() > max_rank)
    throw ArgumentError{fmt::format("an array has 1 to {} dimensions, but the shape is {}",
                                    max_rank, to_string(shape))};
  i64 without_zeros = 1;
  for (const i64 extent : shape) {
    if (extent < 0)
      throw ArgumentError{fmt::format("the shape {} has a negative extent", to_string(shape))};
    without_zeros =
        exactly(Op::mul, without_zeros, std::max<i64>(extent, 1)).value_or(max_extent + 1);
    if (without_zeros > max_extent)
      throw ArgumentError{
          fmt::format("the shape {} has more than 2^48 elements", to_string(shape))};
  }
  return std::ranges::count(shape, 0) > 0 ? 0 : without_zeros * static_cast<i64>(element.bytes());
}

Shape shape_for(Type element, std::size_t bytes, const Shape& given) {
  const auto elements = static_cast<i64>(bytes / element.bytes());
  Shape shape = given.empty() ? Shape{elements} : given;
  if (bytes_for(element, shape) != static_cast<i64>(bytes)) {
    throw ArgumentError{fmt::format("the shape {} of {} needs {} bytes, but {} are given",
                                    to_string(shape), to_string(element), bytes_for(element, shape),
                                    bytes)};
  }
  return shape;
}

AnyArray finish(View view) {
  const bool is_empty = bytes_for(view.type, view.base) == 0;
  view.shape = view.base;
  for (std::size_t at = 0; at < max_rank; ++at) {
    view.layout.lists[at] = view.lists[at] ? view.lists[at]->type.scalar : Scalar::none;
    if (view.lists[at]) view.shape[at] = view.lists[at]->shape.front();
  }
  bytes_for(view.type, view.shape);
  view.span = {};
  if (view.rows) {
    for (const Span& part : view.rows->spans)
      view.span = {view.rows->spans.front().begin, std::max(view.span.end, part.end)};
  } else if (!is_empty) {
    view.span = {view.offset, view.offset + view.components()};
    for (std::size_t at = 0; at < view.base.size(); ++at) {
      if (view.base[at] == 1) view.strides[at] = 0;
      const i64 reach =
          std::clamp(exactly(Op::mul, view.strides[at], view.base[at] - 1).value_or(max_extent),
                     -16 * max_extent, 16 * max_extent);
      (reach < 0 ? view.span.begin : view.span.end) += reach;
    }
  } else {
    view.offset = 0;
    std::ranges::fill(view.strides, 0);
  }
  if (view.span.begin < 0 || view.span.end > view.buffer->bytes / view.scalar_bytes()) {
    throw ArgumentError{fmt::format(
        "an array of {} with the shape {} reaches from byte {} to byte {}, but its buffer has {} "
        "bytes",
        to_string(view.type), to_string(view.base), view.span.begin * view.scalar_bytes(),
        view.span.end * view.scalar_bytes(), view.buffer->bytes)};
  }
  if (!view.rows)
    view.layout.storage = view.layout.is_indexed() || !(is_empty || is_dense(view))
                              ? Storage::strided
                          : view.offset != 0 ? Storage::shifted
                                             : Storage::dense;
  view.layout.exact = view.type.is_exact();
  view.layout.distinct = !view.layout.is_indexed() &&
                         (view.rows ? view.rows->distinct : is_empty || has_distinct_cells(view));
  view.footprint = std::make_shared<const Footprint>(footprint_of(view));
  return AnyArray{std::make_shared<const View>(std::move(view))};
}

AnyArray dense_view(std::shared_ptr<const Buffer> buffer, Type element, const Shape& shape,
                    i64 offset) {
  bytes_for(element, shape);
  return finish({std::move(buffer), element, shape,
                 dense_strides(shape, static_cast<i64>(element.components())), offset});
}

AnyArray mirror_of(const View& model, Scalar components,
                   const std::function<std::shared_ptr<const Buffer>(i64)>& allocate) {
  View view = model;
  view.type.scalar = components;
  if (view.layout.distinct && view.layout.storage != Storage::jagged)
    return dense_view(allocate(bytes_for(view.type, view.shape)), view.type, view.shape);
  view.buffer = allocate(bytes_for(Type{components}, {view.span.end}));
  return finish(std::move(view));
}

bool may_overlap(const View& a, const View& b) {
  return a.buffer->space == b.buffer->space && a.footprint->may_overlap(*b.footprint);
}

bool is_same_view(const View& a, const View& b) {
  const auto start = [](const View& view) {
    return view.buffer->origin + view.offset * view.scalar_bytes();
  };
  return a.type == b.type && a.base == b.base && a.strides == b.strides && a.rows == b.rows &&
         a.lists == b.lists && start(a) == start(b);
}

}  // namespace fetchop::detail
