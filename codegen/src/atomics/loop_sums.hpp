#pragma once

#include "analysis/analysis.hpp"

namespace fetchop {

/// Where a loop keeps adding to one cell of `f32` or less, it adds to a variable that does not
/// drift, and the cell gets one update after the loop.
///
///   for e in a..b { y[r] += x[e]; }    var total: f64 = -0.0;
///                                      for e in a..b { total += f64(x[e]); }
///                                      if the loop has added { y[r] += f32(total); }
struct LoopSums {
  Kernel kernel;
  /// The arrays that this was done for.
  std::vector<SymbolId> arrays;
};

/// Empty if there is no such loop. The symbols keep their ids.
std::optional<LoopSums> sum_loops_in_variables(const Analysis& analysis);

}  // namespace fetchop
