#include "fetchop/operators/histogram.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace fetchop::operators::detail {

EvenEdges even_edges(EvenBins bins, Scalar type) {
  constexpr i64 max_bins = 1 << 26;
  // Beyond this, a guess in `f32` could be more than one bin off.
  constexpr i64 max_bins_in_type = 1 << 20;
  const auto rounded = [type](double value) { return Constant::from_real(type, value).real(); };
  const auto refuse = [given = bins](std::string_view cause) {
    throw ArgumentError{fmt::format("a histogram cannot have {} bins from {} to {}: {}",
                                    given.count, given.low, given.high, cause)};
  };
  if (bins.count < 1 || bins.count > max_bins) refuse("it has 1 to 2^26");
  if (bins.low > bins.high || !std::isfinite(rounded(bins.high - bins.low)) ||
      !std::isfinite(rounded(bins.low)) || !std::isfinite(rounded(bins.high)))
    refuse("the range and its width must be finite, and it must not run backwards");
  if (bins.low == bins.high) bins = {bins.count, bins.low - 0.5, bins.high + 0.5};

  const auto count = static_cast<double>(bins.count);
  EvenEdges even{bins.low, (bins.high - bins.low) / count, {}, bins.count <= max_bins_in_type};
  for (i64 at = 0; at < bins.count; ++at) {
    const auto j = static_cast<double>(at);
    even.edges.push_back(rounded(j * even.step + even.low));
    const double in_type = rounded(rounded(j * rounded(even.step)) + rounded(even.low));
    even.are_exact_in_type = even.are_exact_in_type && in_type == even.edges.back();
  }
  even.edges.push_back(rounded(bins.high));
  if (std::ranges::adjacent_find(even.edges, std::greater_equal{}) != even.edges.end() ||
      !std::isfinite(rounded(1 / even.step)))
    refuse(fmt::format("{} cannot tell their edges apart", name_of(type)));
  return even;
}

}  // namespace fetchop::operators::detail
