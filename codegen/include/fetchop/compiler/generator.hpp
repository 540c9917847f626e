#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "fetchop/codegen/generate.hpp"
#include "fetchop/compiler/analysis/effects.hpp"
#include "fetchop/compiler/schedule.hpp"
#include "fetchop/expr/program.hpp"

namespace fetchop {

/// The arguments of one launch, as far as the choice of code depends on them.
struct LaunchArguments {
  /// The extents and scalars, by `Symbol::slot`.
  std::vector<Constant> scalars;
  PerSymbol<Layout> layouts;
  /// The most scalars that any argument reaches into its buffer.
  i64 reach = 0;
  /// How many scalars of its buffer an array spans, where it is jagged or its cells may repeat.
  std::map<SymbolId, i64> spans{};
  /// What the caller has taken of the scratch budget already.
  i64 scratch_in_use = 0;

  bool operator==(const LaunchArguments&) const = default;
};

/// The arguments that `generate` makes up where it is given none.
LaunchArguments assumed_arguments(const KernelData& kernel, const Assumptions& assumptions = {});

/// Sees the program after each pass. Before `insert_checks` that is a source kernel alone, which is
/// shown as the signature of a program without steps.
using PassObserver = std::function<void(std::string_view pass, const Program& program)>;

/// The number of schedules multiplies with each array, so a list of them ends after so many.
inline constexpr std::size_t max_listed_schedules = 4096;

class Rewrites;

/// Generates code for one kernel on one target. It analyses once, so that choosing a schedule is
/// cheap enough for every launch. Its functions are safe to call from many threads.
class Generator {
 public:
  Generator(const Kernel& kernel, const Target& target, const CompileOptions& options = {});

  [[nodiscard]] const KernelData& kernel() const;
  [[nodiscard]] const ArrayEffects& effects(SymbolId array) const;
  /// The most scratch that a launch may use, in bytes.
  [[nodiscard]] i64 scratch_budget() const;
  /// Whether each item owns its element of both arrays, if they are one view.
  [[nodiscard]] bool items_own_both(SymbolId a, SymbolId b) const;
  /// Whether the kernel decides how many lanes a group has, and the target does not.
  [[nodiscard]] bool keeps_lanes() const;

  /// Throws an `ArgumentError` for an extent or bound that is negative or too large, and a
  /// `KernelError` for a dependence on order that the options rule out.
  [[nodiscard]] Schedule choose(const LaunchArguments& arguments) const;
  /// The time that the chosen schedule is expected to take, in the units of `MachineModel`.
  [[nodiscard]] double cost(const LaunchArguments& arguments) const;
  /// The legal schedules, as `CompileOptions::schedule` takes them, with the chosen one first.
  [[nodiscard]] std::vector<std::string> schedules(const LaunchArguments& arguments) const;
  /// For each atomic: its strategy, why, and what stood in the way of a faster one.
  [[nodiscard]] std::string explain(const LaunchArguments& arguments) const;

  /// Throws a `CapabilityError` if the target cannot run the kernel.
  [[nodiscard]] Plan plan(const Schedule& schedule, const PassObserver& observer = {}) const;
  /// Throws what `plan` would for a missing extension or too little memory, and generates nothing.
  void require_capabilities(const Schedule& schedule) const;

 private:
  std::shared_ptr<const Rewrites> rewrites_;
};

}  // namespace fetchop
