#pragma once

#include <cstdlib>
#include <numeric>
#include <vector>

#include "fetchop/expr/type.hpp"

namespace fetchop::test {

/// Those that FETCHOP_SEEDS=FIRST:COUNT picks, or else the first few.
inline std::vector<u64> seeds(u64 default_count) {
  const char* const text = std::getenv("FETCHOP_SEEDS");
  char* rest = nullptr;
  const u64 first = text == nullptr ? 0 : std::strtoull(text, &rest, 10);
  std::vector<u64> all(text == nullptr ? default_count
                       : *rest == ':'  ? std::strtoull(rest + 1, nullptr, 10)
                                       : 1);
  std::iota(all.begin(), all.end(), first);
  return all;
}

}  // namespace fetchop::test
