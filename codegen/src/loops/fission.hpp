#pragma once

#include <map>

#include "program/editor.hpp"

namespace fetchop {

/// Loop fission of one block of items. A compiler vectorises a plain loop well enough, but not one
/// that scatters or can fault. So a first loop, which has no way out, computes every cell, operand
/// and check, and buffers the updates of partials. The caller then *commits* those. If a check has
/// failed, the checks alone are run again to find out which.
///
///   for place in 0..64 {                   for place in 0..64 {
///     let k = f(x[block + place]);           let k = f(x[block + place]);
///     check(k < bins);                       failed |= k >= bins;
///     atomic_add(&partial[k], 1);            cells[place] = k;
///   }                                      }
///                                          if failed { for place in 0..64 { CHECKS } }
///                                          for place in 0..64 {
///                                            atomic_add(&partial[cells[place]], 1);
///                                          }
///
/// An update that an item leaves out goes to a *spare cell*, one of `padding_cells` after the
/// array's last, so that committing needs no branch.
class Fission {
 public:
  /// Whether an item can run on after a failed check, touching only what is safe anyway.
  static bool is_possible(const Editor& editor, Id loop);

  /// Emits all but the commit.
  Fission(Editor& editor, Rewriter& from, Id loop);

  /// The atomics that have been buffered.
  [[nodiscard]] const std::vector<Id>& updates() const { return updates_; }
  /// Whether an item may leave the update out.
  [[nodiscard]] bool is_optional(Id update) const;
  /// The number of the update's cell, as a `u32`.
  [[nodiscard]] IrValue cell(Id update, IrValue place) const;
  /// Whether that is a cell of the array, and no spare one.
  [[nodiscard]] IrValue is_made(Id update, IrValue cell) const;
  /// It is arbitrary for an update that was left out.
  [[nodiscard]] Components operand(Id update, IrValue place) const;
  /// The same, but the identity for an update that was left out.
  [[nodiscard]] Components operand_or_identity(Id update, IrValue place) const;

  /// Emits a loop over the block's places.
  void each_place(const std::function<void(IrValue)>& visit, Hint hint = Hint::none) const;
  /// Makes one update, to the cell that is given as a `u32`.
  void commit(Id update, IrValue cell, const Components& value) const;
  /// Makes these updates for the whole block.
  void commit_all(std::span<const Id> some) const;

 private:
  struct Buffers {
    SymbolId cells;
    /// By component; `none` where it is the same for the whole block.
    std::vector<SymbolId> operands;
  };

  void declare_buffers();
  void compute(IrValue place, const Reference& failed);
  void buffer(Id update, IrValue place);
  void find_fault(IrValue place);

  Editor& editor_;
  IrBuilder& ir_;
  Rewriter& from_;
  const KernelData& kernel_;
  Id loop_;
  std::vector<Id> updates_;
  std::map<Id, Buffers> buffers_;
  /// The checks and what they need.
  std::vector<Id> check_slice_;
  /// The loads and old values among those that a second run would find changed, and where each
  /// item's is kept.
  std::map<Id, SymbolId> kept_reads_;
};

}  // namespace fetchop
