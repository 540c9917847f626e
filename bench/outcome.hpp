#pragma once

#include <array>
#include <map>
#include <string>
#include <variant>

#include "fetchop/expr/type.hpp"

namespace fetchop::bench {

/// Why a contender has no time.
enum class Mishap : u8 {
  wrong,
  over_limit,  ///< by the forecast from smaller inputs, so it was not started
  failed,      ///< it threw or crashed
  hung,
  dropped,  ///< it has failed or hung on too many other rows
};

constexpr std::string_view name_of(Mishap mishap) {
  constexpr std::array names{"wrong", "over limit", "failed", "hung", "dropped"};
  return names[static_cast<u8>(mishap)];
}

/// Milliseconds, or why there are none.
using Outcome = std::variant<double, Mishap>;
/// By contender. Those that have no code for the workload are absent.
using Outcomes = std::map<std::string, Outcome, std::less<>>;

}  // namespace fetchop::bench
