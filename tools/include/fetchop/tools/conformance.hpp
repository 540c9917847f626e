#pragma once

#include "fetchop/runtime/queue.hpp"

namespace fetchop::tools {

/// Where the cells of a conformance check live.
enum class Setting : u8 {
  global,     ///< each atomic as written, with its old value
  local,      ///< the same in local memory
  reduction,  ///< old values unused, in private or local copies
};

inline constexpr std::array<std::string_view, 3> setting_names{"global", "local", "reduction"};

struct Conformance {
  /// How many operations were checked, or would have been.
  std::size_t operations = 0;
  /// One line for each operation that gave a wrong result.
  std::vector<std::string> failures{};
  /// The extension that the device lacks; nothing was run if this is not empty.
  std::string_view lacks{};
};

/// Checks every atomic of one type against `fetchop::host`: on all pairs of special values, and
/// under contention, where the old values must chain into one serial order.
Conformance check_atomics(Queue& queue, const Target& target, Scalar type, Setting setting);

/// The strategies that the target has, but for the one that `Setting::reduction` uses.
std::vector<Strategy> other_strategies(const Target& target);
/// Forces one of those on a sample of the types and operations that it is meant for. An operation
/// fails if its result is wrong, or if it got another strategy.
Conformance check_strategy(Queue& queue, const Target& target, Strategy strategy);

}  // namespace fetchop::tools
