#pragma once

#include <map>

#include "analysis/analysis.hpp"

namespace fetchop {

/// The part of a schedule that the user has decided, through `CompileOptions::schedule`.
struct Request {
  /// Throws an `ArgumentError` for text that names no array with atomics, strategy or loop pass.
  static Request parse(std::string_view text, const Analysis& analysis);

  /// The strategy for an array, or for the array that it stands in for.
  [[nodiscard]] std::optional<Strategy> strategy_for(const Analysis& analysis,
                                                     SymbolId array) const;

  /// By the array's name.
  std::map<std::string, Strategy, std::less<>> strategies{};
  LoopPasses left_out{};
};

/// The text that `parse` reads.
std::string to_string(const Request& request);

/// The request that gives this schedule.
Request request_for(const Analysis& analysis, const Schedule& schedule);

}  // namespace fetchop
