#pragma once

#include <vector>

#include "fetchop/compiler/analysis/polynomial.hpp"

namespace fetchop {

/// Polynomials in integer unknowns, which are numbered by `Id`.
struct Constraints {
  /// Each is 0.
  std::vector<Polynomial> zero{};
  /// Each is at least 0.
  std::vector<Polynomial> nonnegative{};

  void add(const Constraints& other);
};

/// At least one of these holds.
using Alternatives = std::vector<Constraints>;

/// False only if no integers meet all of `fixed` and one alternative of each of `choices`.
bool may_have_solution(const Constraints& fixed, std::span<const Alternatives> choices);

}  // namespace fetchop
