#include "fetchop/compiler/suggest.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <vector>

namespace fetchop {
namespace {

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), std::size_t{0});
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t at = 1; at < row.size(); ++at) {
      const std::size_t replaced = diagonal + (letter == b[at - 1] ? 0 : 1);
      diagonal = row[at];
      row[at] = std::min({replaced, row[at] + 1, row[at - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string suggestion(std::string_view misspelt, std::span<const std::string_view> known) {
  const std::size_t allowed = std::min<std::size_t>(misspelt.size() / 2, 2);
  std::pair<std::size_t, std::string_view> best{allowed + 1, {}};
  for (const std::string_view name : known) {
    if (misspelt.size() <= name.size() + allowed)
      best = std::min(best, {edit_distance(misspelt, name), name});
  }
  return best.first <= allowed ? fmt::format("; did you mean '{}'?", best.second) : "";
}

}  // namespace fetchop
