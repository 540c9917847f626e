#pragma once

#include "analysis/analysis.hpp"

namespace fetchop {

struct ShadowedKernel {
  Kernel kernel;
  std::vector<Shadow> shadows;
};

/// Sends the updates of some arrays to stand-ins, which every strategy serves as it would any other
/// array. For `Shadowing::doubles`, `sums[k] += x` becomes `sums_wide[k] += f64(x)`. The symbols
/// keep their ids.
ShadowedKernel to_shadows(const Analysis& analysis, const PerSymbol<Shadowing>& kinds,
                          const PerSymbol<Layout>& layouts, int piece_bits);

}  // namespace fetchop
