#pragma once

#include <span>
#include <vector>

#include "fetchop/compiler/analysis/ranges.hpp"
#include "fetchop/expr/monoid.hpp"

namespace fetchop {

/// What a kernel does to one array.
struct ArrayEffects {
  /// Every load, store and atomic, in program order.
  std::vector<Id> accesses;
  /// The first access of each sort, or `none`.
  Id load = Id::none;
  Id store = Id::none;
  Id atomic = Id::none;
  Id used_old_value = Id::none;
  /// The first atomic that cannot be regrouped with the first of all.
  Id misfit = Id::none;
  /// What the first atomic combines by, or null if it cannot be regrouped.
  const Monoid* monoid = nullptr;
  /// No cell is touched by two items, given that distinct indices are distinct cells.
  bool owned = false;
  /// Every access is at indices that all items share.
  bool fixed_cells = false;

  [[nodiscard]] bool is_written() const { return store != Id::none || atomic != Id::none; }
  [[nodiscard]] bool combines_by(AtomicOp combiner) const {
    return monoid != nullptr && monoid->atomic == combiner;
  }
  /// Only a reduction's updates may be regrouped.
  [[nodiscard]] bool is_reduction() const {
    return atomic != Id::none && load == Id::none && store == Id::none &&
           used_old_value == Id::none && misfit == Id::none;
  }
};

PerSymbol<ArrayEffects> analyse_effects(const Ranges& ranges);

/// Whether provably no cell is touched by two items through `accesses`, which may be to several
/// arrays with the same shape.
bool items_own_cells(const Ranges& ranges, std::span<const Id> accesses);

/// Whether a node's value is fixed before the launch begins.
inline bool is_launch_constant(const KernelData& kernel, Id id) { return id < kernel.launch; }

}  // namespace fetchop
