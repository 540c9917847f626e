#pragma once

#include "analysis.hpp"

namespace fetchop {

struct LimbKernel {
  Kernel kernel;
  std::vector<ExactSum> sums;
};

/// Turns the float sums into `arrays` into integer sums, which give the same bits in any order, and
/// which every strategy serves. The symbols keep their ids.
LimbKernel to_limbs(const Analysis& analysis, std::span<const SymbolId> arrays,
                    const PerSymbol<Layout>& layouts, int piece_bits);

}  // namespace fetchop
