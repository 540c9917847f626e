#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "fetchop/expr/type.hpp"

namespace fetchop::bench {

/// `spread` is uniform, zipf, sorted or equal. All data is seeded.
std::vector<i32> make_keys(std::string_view spread, i64 items, i64 cells);
/// Each is -1, -0.5, 0.5 or 1, so that sums are exact in any order.
std::vector<f32> make_weights(i64 items);
/// Uniform in [0, 1).
std::vector<f32> make_fractions(i64 items);

/// A number of cells as the names of rows spell it: `4096`, `2^20`.
std::string size_name(i64 cells);

}  // namespace fetchop::bench
