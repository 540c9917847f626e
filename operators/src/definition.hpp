#pragma once

#include "fetchop/operators/operator.hpp"

namespace fetchop::detail {

/// For each dimension of an array, the array of one integer that says how much of it is in use.
template <class Array>
using Lengths = std::array<std::optional<Array>, max_rank>;

/// What the copies of an `Operator` share.
struct Definition {
  /// The steps use the signature's names, by which they are bound here. Each has all its scalars.
  explicit Definition(Program steps,
                      std::map<std::string, Lengths<std::string>> output_lengths = {});

  Program program;
  std::vector<Port> ports;
  std::map<std::string, Lengths<std::string>> lengths;
};

}  // namespace fetchop::detail
