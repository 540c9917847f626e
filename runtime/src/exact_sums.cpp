// What can be done with accumulators between launches.

#include <fmt/format.h>

#include "fetchop/codegen/exact_kernels.hpp"
#include "fetchop/runtime/queue.hpp"
#include "own_kernels.hpp"

namespace fetchop {

Event Queue::merge(const AnyArray& into, const AnyArray& from, const LaunchOptions& options) {
  const Type type = into.type();
  if (!type.is_exact())
    throw ArgumentError{fmt::format("merge needs exact accumulators, not {}", to_string(type))};
  const std::size_t rank = into.shape().size();
  return launch(detail::own_kernel(fmt::format("merge {} {}", to_string(type), rank),
                                   [&] { return exact_merge_kernel(type, rank); }),
                {into, from}, options);
}

Event Queue::round(const AnyArray& sums, const AnyArray& rounded, const LaunchOptions& options) {
  const Type type = rounded.type();
  if (!is_float(type.scalar))
    throw ArgumentError{fmt::format("round gives floats, not {}", to_string(type))};
  const std::size_t rank = sums.shape().size();
  return launch(detail::own_kernel(fmt::format("round {} {}", to_string(type), rank),
                                   [&] { return exact_round_kernel(type, rank); }),
                {sums, rounded}, options);
}

}  // namespace fetchop
