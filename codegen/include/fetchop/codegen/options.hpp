#pragma once

#include <array>
#include <optional>
#include <string_view>

#include <string>
#include "fetchop/expr/type.hpp"

namespace fetchop {

/// How the atomics on one array are carried out. No strategy changes what a kernel means.
enum class Strategy : u8 {
  direct,
  filtered,
  combined,
  serial,
  owned,
  columns,
  registers,
  private_copies,
  local_copies,
  partitioned,
  tickets,
  ordered
};

inline constexpr auto strategy_names = std::to_array<std::string_view>(
    {"direct", "filtered", "combined", "serial", "owned", "columns", "registers", "private",
     "local", "partitioned", "tickets", "ordered"});

constexpr std::string_view name_of(Strategy strategy) {
  return strategy_names[static_cast<u8>(strategy)];
}
std::optional<Strategy> strategy_named(std::string_view name);

struct CompileOptions {
  /// Used for every array where it is legal; the rest keep the automatic choice.
  std::optional<Strategy> strategy{};
  /// Leaves out all checks. A bad index or a zero divisor is then undefined behaviour.
  bool unchecked = false;
  /// `out` arrays keep their contents, for engines that accumulate.
  bool keep_outputs = false;
  /// The most scratch memory that one launch may use; a quarter of the device's by default.
  std::optional<i64> scratch_bytes{};
  /// Outputs have the same bits on every run and device: float sums are exact, tickets go by index,
  /// and any other dependence on order is refused.
  bool reproducible = false;
  /// Only the tickets of `reproducible`: old values of a counter that all items share go by index.
  bool ordered_tickets = false;
  /// Decides a part of the schedule, such as "counts=private, next=tickets, no-runs". Unlike with
  /// `strategy`, a launch for which this is not legal is refused.
  std::string schedule{};

  /// Whether each atomic is one device atomic, and each item one work-item.
  [[nodiscard]] bool runs_as_written() const { return strategy == Strategy::direct; }

  bool operator==(const CompileOptions&) const = default;
};

}  // namespace fetchop
