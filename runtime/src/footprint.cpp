#include "footprint.hpp"

#include <numeric>

namespace fetchop::detail {
namespace {

/// What a strided view reaches without the dimensions whose stride is a multiple of `period`.
Span reach_within(const Footprint& view, i64 period) {
  Span span = view.first;
  for (const auto [stride, extent] : view.dimensions) {
    if (stride % period != 0) (stride < 0 ? span.begin : span.end) += stride * (extent - 1);
  }
  return span;
}

/// Interleaved views, such as two fields of a struct or two blocks of columns, keep to different
/// parts of a period.
bool interleave(const Footprint& a, const Footprint& b, i64 period) {
  const Span first = reach_within(a, period);
  const Span second = reach_within(b, period);
  const i64 gap = ((second.begin - first.begin) % period + period) % period;
  return gap >= first.end - first.begin && gap + (second.end - second.begin) <= period;
}

bool intersect(const std::vector<Span>& first, const std::vector<Span>& second) {
  for (auto a = first.begin(), b = second.begin(); a != first.end() && b != second.end();) {
    if (a->begin < b->end && b->begin < a->end) return true;
    ++(a->end <= b->begin ? a : b);
  }
  return false;
}

}  // namespace

bool Footprint::may_overlap(const Footprint& other) const {
  if (!intersect(spans, other.spans)) return false;
  if (dimensions.empty() || other.dimensions.empty() || (is_solid && other.is_solid)) return true;
  i64 common = 0;
  for (const Footprint* view : {this, &other}) {
    for (const Dimension& dimension : view->dimensions) {
      const i64 period = std::abs(dimension.stride);
      common = std::gcd(common, period);
      if (period != 0 && interleave(*this, other, period)) return false;
    }
  }
  return common == 0 || !interleave(*this, other, common);
}

bool Footprint::covers(const Footprint& other) const {
  if (this == &other || other.spans.empty()) return true;
  if (is_solid)
    return spans.front().begin <= other.spans.front().begin &&
           other.spans.back().end <= spans.front().end;
  return !is_indexed && spans == other.spans && first == other.first &&
         dimensions == other.dimensions;
}

}  // namespace fetchop::detail
