// The tables of bucketed and jagged arrays.

#include <fmt/format.h>

#include <algorithm>

#include "fetchop/runtime/queue.hpp"
#include "view.hpp"

namespace fetchop {

using detail::Span;
using detail::View;

namespace {

/// The scalars that each bucket covers in the buffer, in the buckets' order.
std::vector<Span> spans_of(const AnyArray& storage, const std::vector<Bucket>& buckets,
                           i64 row_elements) {
  const View& view = storage.details();
  if (!view.layout.is_contiguous())
    throw ArgumentError{"the storage of a bucketed or jagged array must be contiguous"};
  const i64 size = storage.size();
  std::vector<Span> spans;
  spans.reserve(buckets.size());
  for (const auto [offset, count] : buckets) {
    if (offset < 0 || count < 0 || offset > size ||
        count > (row_elements == 0 ? max_extent : (size - offset) / row_elements)) {
      throw ArgumentError{fmt::format(
          "bucket {}, with offset {} and count {}, does not fit in storage of {} elements",
          spans.size(), offset, count, size)};
    }
    const i64 begin = view.offset + offset * view.components();
    spans.push_back({begin, begin + count * row_elements * view.components()});
  }
  return spans;
}

AnyArray with_rows(Queue& queue, const AnyArray& storage, Storage kind, Shape shape,
                   const std::vector<i64>& table, std::vector<Span> spans) {
  if (storage.details().buffer->context != queue.context())
    throw ArgumentError{"the storage belongs to another OpenCL context than the queue"};
  std::erase_if(spans, [](Span span) { return span.begin == span.end; });
  std::ranges::sort(spans);
  const bool distinct = std::ranges::adjacent_find(
                            spans, [](Span a, Span b) { return a.end > b.begin; }) == spans.end();
  // Joined spans make the overlap test of each launch short.
  std::vector<Span> joined;
  for (const Span span : spans) {
    if (joined.empty() || joined.back().end < span.begin) joined.push_back(span);
    joined.back().end = std::max(joined.back().end, span.end);
  }
  View view{storage.details().buffer, storage.type(), std::move(shape)};
  view.layout.storage = kind;
  view.rows = std::make_shared<const detail::Rows>(
      detail::Rows{queue.upload(table).details().buffer->handle, std::move(joined), distinct});
  return finish(std::move(view));
}

}  // namespace

AnyArray Queue::bucketed(const AnyArray& storage, const std::vector<Bucket>& buckets,
                         const Shape& row_shape) {
  Shape shape{1};
  shape.insert(shape.end(), row_shape.begin(), row_shape.end());
  const i64 row_elements = detail::bytes_for(Type{Scalar::u8}, shape);
  const i64 row_scalars = row_elements * storage.details().components();
  const std::vector<Span> spans = spans_of(storage, buckets, row_elements);
  shape.front() = 0;
  for (const Bucket& bucket : buckets)
    shape.front() = std::min(shape.front() + bucket.count, max_extent + 1);
  const bool is_empty = detail::bytes_for(storage.type(), shape) == 0;

  std::vector<i64> table(static_cast<std::size_t>(
      is_empty ? 0 : (shape.front() + bucket_page_rows - 1) / bucket_page_rows));
  i64 first_row = 0;
  for (std::size_t at = 0; at < buckets.size() && !is_empty; ++at) {
    const i64 end_row = first_row + buckets[at].count;
    for (i64 page = (first_row + bucket_page_rows - 1) / bucket_page_rows;
         page * bucket_page_rows < end_row; ++page)
      table[static_cast<std::size_t>(page)] = std::ssize(table);
    if (end_row > first_row)
      table.insert(table.end(), {end_row, spans[at].begin - first_row * row_scalars});
    first_row = end_row;
  }
  return with_rows(*this, storage, Storage::bucketed, shape, table, spans);
}

AnyArray Queue::jagged(const AnyArray& storage, const std::vector<Bucket>& rows) {
  const std::vector<Span> spans = spans_of(storage, rows, 1);
  std::vector<i64> table;
  i64 longest = 0;
  for (std::size_t at = 0; at < rows.size(); ++at) {
    table.insert(table.end(), {spans[at].begin, rows[at].count});
    longest = std::max(longest, rows[at].count);
  }
  return with_rows(*this, storage, Storage::jagged, {std::ssize(rows), longest}, table, spans);
}

}  // namespace fetchop
