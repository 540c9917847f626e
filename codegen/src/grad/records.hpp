#pragma once

#include <map>

#include "fetchop/compiler/analysis/effects.hpp"
#include "fetchop/compiler/rewriter.hpp"

namespace fetchop {

/// The adjoint computes values again from the inputs. Those that it cannot, such as tickets and
/// what a written array held, the forward kernel stores in records, with a cell for each item and
/// trip.
class Records {
 public:
  /// Adds a record for each such node, if its trips are known at launch. `rewriter` has replayed
  /// the prelude.
  Records(Rewriter& rewriter, const PerSymbol<ArrayEffects>& effects);

  [[nodiscard]] bool contains(SymbolId symbol) const { return symbols_.contains(symbol); }
  /// Rewrites the launch block, storing to the records that `is_wanted` picks.
  void replay(Rewriter& rewriter, const std::function<bool(SymbolId)>& is_wanted) const;
  /// In a kernel with all those stores: the address at which the node's value is recorded, or for a
  /// `min` or `max` its operand. `none` if there is none.
  [[nodiscard]] Id address_for(const KernelData& kernel, Id id) const;

 private:
  std::map<Id, SymbolId> by_node_;
  Keys<SymbolId> symbols_{};
};

/// Whether it is an atomic whose record holds its operand, and not its old value.
bool records_operand(const Node& node);
/// Whether the node's value depends on memory that the launch writes.
bool needs_record(const KernelData& kernel, const PerSymbol<ArrayEffects>& effects, Id id);

}  // namespace fetchop
