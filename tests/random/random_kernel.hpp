#pragma once

#include <set>

#include "dice.hpp"
#include "fetchop/expr/kernel.hpp"

namespace fetchop::test {

/// A kernel whose result does not depend on the order of its items, so that one run of the
/// interpreter is the right answer for every strategy.
struct RandomKernel {
  Kernel kernel;
  /// Arrays whose result would depend on order if two indices were one cell.
  std::set<SymbolId> needs_distinct_cells;
  /// Arrays that are filled by ticket, and so are right in any order.
  std::set<SymbolId> unordered;
  /// Float sums, which must start from values that keep them exact.
  std::set<SymbolId> exact_sums;
};

RandomKernel random_kernel(Dice& dice);

}  // namespace fetchop::test
