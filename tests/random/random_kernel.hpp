#pragma once

#include <functional>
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
  /// Offsets that are added to indices. They must be zero, but for one that plants a fault.
  SymbolId offsets = SymbolId::none;
  /// The seed of each statement, by which it can be left out.
  std::vector<u64> statements{};
};

RandomKernel random_kernel(u64 seed, const std::set<u64>& omitted_statements = {});

/// The seed's kernel without each statement that it can lose and still fail.
RandomKernel shrunk(u64 seed, const std::function<bool(const RandomKernel&)>& fails);

}  // namespace fetchop::test
