#include "fetchop/compiler/analysis/barriers.hpp"

#include <algorithm>

namespace fetchop {

Barriers::Barriers(const KernelData& kernel) : kernel_{kernel} {
  for (const Id id : kernel.body()) {
    const Op op = kernel[id].op;
    if (op == Op::barrier) barriers_.push_back(id);
    if (is_jump(op) && op != Op::return_) jumps_.push_back(id);
  }
}

bool Barriers::part_within_trip(Id one, Id other) const {
  const auto [first, second] = std::minmax(one, other);
  return any_between(first, second, first, second);
}

bool Barriers::part(Id one, Id other) const {
  if (!part_within_trip(one, other)) return false;
  const auto [first, second] = std::minmax(one, other);
  for (Id loop = kernel_.loop_around(first); loop != Id::none; loop = kernel_.loop_around(loop)) {
    const Id end = kernel_[loop].end;
    if (second < end && !any_between(second, end, second, Id::none) &&
        !any_between(loop, first, Id::none, first))
      return false;
  }
  return true;
}

bool Barriers::any_inside(Id marker) const {
  return std::ranges::any_of(barriers_,
                             [&](Id barrier) { return kernel_.inside(marker).contains(barrier); });
}

/// Whether a barrier in the stretch must follow `leaving`, or must come before `reaching`.
bool Barriers::any_between(Id after, Id before, Id leaving, Id reaching) const {
  return std::ranges::any_of(barriers_, [&](Id barrier) {
    if (barrier < after || barrier > before) return false;
    const Keys<Id> scope = kernel_.inside(kernel_[barrier].scope);
    const auto skips = [&](Id jump) { return leaving < jump && jump < barrier; };
    return scope.contains(reaching) ||
           (scope.contains(leaving) && std::ranges::none_of(jumps_, skips));
  });
}

}  // namespace fetchop
