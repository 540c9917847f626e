#pragma once

#include <map>

#include "emit/check.hpp"
#include "fetchop/compiler/analysis/ranges.hpp"
#include "fetchop/compiler/rewriter.hpp"

namespace fetchop {

/// Emits faults for indices of signed `+ - *` that have wrapped, and so may name a valid cell by
/// accident. Ids are those of the rewriter's source.
///
/// A variable on the way to an index gets a flag that says whether its value has wrapped, since it
/// may yet be masked, or never be used.
class IndexOverflow {
 public:
  IndexOverflow(Rewriter& rewriter, const Ranges& ranges);

  /// Call for each node, before it is copied.
  void track(Id id);
  /// With `is_proven_in_range`, the arithmetic in `i64` is known to give the true value.
  void check_index(Id index, bool is_proven_in_range, CheckSubject subject);

 private:
  using Requirement = std::function<void(IrValue holds)>;

  void find_carriers();
  [[nodiscard]] bool may_wrap(Id value) const;
  void require_unwrapped(Id value, bool is_proven_in_range, const Requirement& require);

  Rewriter& rewriter_;
  const Ranges& ranges_;
  const KernelData& kernel_;
  /// The variables and `for` loops that may bring a wrapped value to an index, with one such index.
  std::map<Id, CheckSubject> carriers_;
  /// By variable, and by read.
  std::map<Id, Reference> flags_;
  std::map<Id, IrValue> flags_when_read_;
  int depth_ = 0;
};

}  // namespace fetchop
