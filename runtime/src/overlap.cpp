// Whether two views share memory.

#include <numeric>

#include "view.hpp"

namespace fetchop::detail {
namespace {

/// In bytes of the buffer's space, leaving out the dimensions whose stride is a multiple of
/// `period`, if there is one.
Span footprint(const View& view, i64 period) {
  Span span{view.offset, view.offset + view.components()};
  for (std::size_t at = 0; at < view.base.size(); ++at) {
    const i64 stride = view.strides[at];
    if (period == 0 || stride * view.scalar_bytes() % period != 0)
      (stride < 0 ? span.begin : span.end) += stride * (view.base[at] - 1);
  }
  return {view.buffer->origin + span.begin * view.scalar_bytes(),
          view.buffer->origin + span.end * view.scalar_bytes()};
}

/// Interleaved views, such as two fields of a struct or two blocks of columns, keep to different
/// parts of a period.
bool interleave(const View& a, const View& b, i64 period) {
  const Span first = footprint(a, period);
  const Span second = footprint(b, period);
  const i64 gap = ((second.begin - first.begin) % period + period) % period;
  return gap >= first.end - first.begin && gap + (second.end - second.begin) <= period;
}

std::vector<Span> byte_spans(const View& view) {
  std::vector<Span> spans = view.rows ? view.rows->spans : std::vector{view.span};
  for (Span& span : spans)
    span = {view.buffer->origin + span.begin * view.scalar_bytes(),
            view.buffer->origin + span.end * view.scalar_bytes()};
  return spans;
}

bool intersect(const std::vector<Span>& first, const std::vector<Span>& second) {
  for (auto a = first.begin(), b = second.begin(); a != first.end() && b != second.end();) {
    if (a->begin < b->end && b->begin < a->end) return true;
    ++(a->end <= b->begin ? a : b);
  }
  return false;
}

}  // namespace

bool may_overlap(const View& a, const View& b) {
  if (a.buffer->space != b.buffer->space || a.span.begin == a.span.end ||
      b.span.begin == b.span.end)
    return false;
  if (!intersect(byte_spans(a), byte_spans(b))) return false;
  if (a.rows || b.rows) return true;
  i64 common = 0;
  for (const View* view : {&a, &b}) {
    for (const i64 stride : view->strides) {
      const i64 period = std::abs(stride) * view->scalar_bytes();
      common = std::gcd(common, period);
      if (period != 0 && interleave(a, b, period)) return false;
    }
  }
  return common == 0 || !interleave(a, b, common);
}

bool is_same_view(const View& a, const View& b) {
  const auto start = [](const View& view) {
    return view.buffer->origin + view.offset * view.scalar_bytes();
  };
  return a.type == b.type && a.base == b.base && a.strides == b.strides && a.rows == b.rows &&
         a.lists == b.lists && start(a) == start(b);
}

}  // namespace fetchop::detail
