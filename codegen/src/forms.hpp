#pragma once

#include <functional>
#include <list>
#include <memory>
#include <mutex>

#include "choice.hpp"

namespace fetchop {

/// A kernel as written, and the rewritten forms of it that its launches have asked for. Which
/// arrays get shadows, and of which kind, depends on the layouts and the sizes.
class Forms {
 public:
  Forms(const Kernel& kernel, const Target& target, const CompileOptions& options);

  const Analysis written;

  /// The form that a launch runs, with the launch in its terms.
  struct Launch {
    const Analysis& analysis;
    const LaunchArguments& situation;
    const LaunchSizes& workload;
    Variant variant;
  };

  /// Throws if the options rule out a dependence on order, or the shadows do not fit.
  void visit(const LaunchArguments& situation, const std::function<void(Launch)>& visitor) const;
  [[nodiscard]] const Analysis& of(const Variant& variant) const;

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
  void visit_shadowed(const Key& key, const LaunchArguments& situation, const LaunchSizes& workload,
                      const std::function<void(Launch)>& visitor) const;

  /// What `sum_loops_in_variables` has made of the kernel, if anything, and for which arrays.
  std::optional<Analysis> with_loop_sums_;
  std::vector<SymbolId> loop_sums_;

  mutable std::mutex mutex_;
  mutable std::list<std::pair<PerSymbol<Layout>, PerSymbol<Shadowing>>> orders_;
  mutable std::list<std::pair<Key, std::unique_ptr<const Analysis>>> forms_;
};

}  // namespace fetchop
