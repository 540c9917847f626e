#include "choose/request.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <sstream>

namespace fetchop {

namespace {

constexpr std::string_view without = "no-";

const std::string& users_name(const Analysis& analysis, SymbolId array) {
  const auto shadow = std::ranges::find(analysis.shadows, array, &Shadow::stand_in);
  return analysis.kernel[shadow == analysis.shadows.end() ? array : shadow->array].name;
}

std::size_t find_among(std::span<const std::string_view> names, std::string_view name,
                       std::string_view kind) {
  const auto found = std::ranges::find(names, name);
  if (found != names.end()) return static_cast<std::size_t>(found - names.begin());
  throw ArgumentError{fmt::format("the schedule names '{}', which is not {}; there are: {}", name,
                                  kind,
                                  names.empty() ? "none" : fmt::to_string(fmt::join(names, ", ")))};
}

}  // namespace

Request Request::parse(std::string_view text, const Analysis& analysis) {
  std::vector<std::string_view> arrays;
  for (const SymbolId id : analysis.kernel.symbols.keys()) {
    if (analysis.effects[id].atomic != Id::none) arrays.emplace_back(analysis.kernel[id].name);
  }
  Request request;
  std::istringstream entries{std::string{text}};
  for (std::string entry; std::getline(entries, entry, ',');) {
    std::erase(entry, ' ');
    if (entry.starts_with(without)) {
      request.left_out.set(
          find_among(loop_pass_names, entry.substr(without.size()), "a loop pass"));
    } else if (const std::size_t sign = entry.find('='); sign != std::string::npos) {
      const std::size_t array = find_among(arrays, entry.substr(0, sign), "an array with atomics");
      request.strategies[std::string{arrays[array]}] =
          static_cast<Strategy>(find_among(strategy_names, entry.substr(sign + 1), "a strategy"));
    } else if (!entry.empty()) {
      throw ArgumentError{fmt::format(
          "a schedule is a list of ARRAY=STRATEGY and no-PASS, but this one has '{}'", entry)};
    }
  }
  return request;
}

std::optional<Strategy> Request::strategy_for(const Analysis& analysis, SymbolId array) const {
  const auto found = strategies.find(users_name(analysis, array));
  return found == strategies.end() ? std::nullopt : std::optional{found->second};
}

std::string to_string(const Request& request) {
  std::vector<std::string> entries;
  for (const auto& [array, strategy] : request.strategies)
    entries.push_back(fmt::format("{}={}", array, name_of(strategy)));
  for (std::size_t pass = 0; pass < loop_pass_names.size(); ++pass) {
    if (request.left_out[pass])
      entries.push_back(fmt::format("{}{}", without, loop_pass_names[pass]));
  }
  return fmt::to_string(fmt::join(entries, ","));
}

Request request_for(const Analysis& analysis, const Schedule& schedule) {
  Request request{.left_out = schedule.left_out};
  for (const SymbolId id : analysis.kernel.symbols.keys()) {
    const auto shadow = std::ranges::find(analysis.shadows, id, &Shadow::stand_in);
    // The atomics on stamps are stores to the user.
    const bool is_stamps = shadow != analysis.shadows.end() && shadow->kind == Shadowing::stamps;
    if (analysis.effects[id].atomic != Id::none && !is_stamps)
      request.strategies.emplace(users_name(analysis, id), schedule.arrays[id].strategy);
  }
  return request;
}

}  // namespace fetchop
