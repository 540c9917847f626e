#pragma once

#include <functional>
#include <list>
#include <memory>
#include <mutex>

#include "choose/choice.hpp"

namespace fetchop {

/// A kernel as written, and a cache of the source kernels that it is rewritten to before a schedule
/// is chosen. Which arrays get shadows, and of which kind, depends on the layouts and the sizes.
class Rewrites {
 public:
  Rewrites(const Kernel& kernel, const Target& target, const CompileOptions& options);

  const Analysis written;
  const Request request;

  /// The kernel after the passes of `loops/canonicalize.hpp`.
  [[nodiscard]] const Analysis& canonical() const { return canonical_ ? *canonical_ : written; }

  using Visitor = std::function<void(const Launch&, Choice)>;

  /// Chooses the rewritten kernel and the schedule for a launch, and shows them to `visitor`.
  /// Throws if the options rule out a dependence on order, or the shadows do not fit.
  void choose(const LaunchArguments& arguments, const Request& wanted,
              const Visitor& visitor) const;

  /// The kernel that a schedule was chosen for.
  [[nodiscard]] const Analysis& of(const Schedule& schedule) const;

  /// Shows the way from the kernel as written to that one.
  void show_passes(const Schedule& schedule, const PassObserver& observer) const;

 private:
  struct Key {
    PerSymbol<Layout> layouts;
    PerSymbol<Shadowing> kinds;
    int piece_bits;

    bool operator==(const Key&) const = default;
  };

  [[nodiscard]] const Analysis& unshadowed(const PerSymbol<Layout>& layouts) const;
  const PerSymbol<Shadowing>& shadows_for_order(const PerSymbol<Layout>& layouts) const;
  const Analysis& shadowed(const Key& key) const;
  [[nodiscard]] Key key_of(const Schedule& schedule) const;
  void choose_shadowed(const Key& key, const Launch& launch, const Visitor& visitor) const;

  /// Empty if the kernel is canonical as written.
  std::optional<Analysis> canonical_;
  /// What `sum_loops_in_variables` has made of the kernel, if anything, and for which arrays.
  std::optional<Analysis> with_loop_sums_;
  std::vector<SymbolId> loop_sums_;

  mutable std::mutex mutex_;
  mutable std::list<std::pair<PerSymbol<Layout>, PerSymbol<Shadowing>>> orders_;
  mutable std::list<std::pair<Key, std::unique_ptr<const Analysis>>> shadowed_;
};

}  // namespace fetchop
