#pragma once

#include <functional>
#include <list>
#include <mutex>

#include "choice.hpp"

namespace fetchop {

/// A kernel as written, and the forms with exact sums that its launches have asked for. Which sums
/// are exact, and how their operands are split, depends on the layouts and the sizes.
class Forms {
 public:
  Forms(const Kernel& kernel, const Target& target, const CompileOptions& options)
      : written{kernel, target, options} {}

  const Analysis written;

  /// The form that a launch runs, with the launch in its terms.
  struct Launch {
    const Analysis& analysis;
    const Situation& situation;
    const Workload& workload;
    int piece_bits;
  };
  /// Throws if the options rule out a dependence on order, or the limbs do not fit.
  void visit(const Situation& situation, const std::function<void(const Launch&)>& visitor) const;
  [[nodiscard]] const Analysis& of(const Variant& variant) const;

 private:
  struct Form {
    PerSymbol<Layout> layouts;
    int piece_bits;
    /// Null if no sum is exact.
    std::unique_ptr<const Analysis> analysis;
  };

  const Analysis& form(const PerSymbol<Layout>& layouts, int piece_bits) const;

  mutable std::mutex mutex_;
  mutable std::list<Form> forms_;
};

}  // namespace fetchop
