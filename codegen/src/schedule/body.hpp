#pragma once

#include <map>

#include "strategies/strategies.hpp"

namespace fetchop {

using Tactics = std::map<SymbolId, std::unique_ptr<Tactic>>;

/// Emits copies of the kernel's body, each for one item, with every array's strategy applied.
class Body {
 public:
  Body(Frame& frame, const Tactics& tactics);

  /// Whether the array has exactly one element for each item, and the item touches no other. The
  /// item then gives it its initial value, which saves a pass over memory.
  [[nodiscard]] bool fills(SymbolId array) const { return self_filled_[array]; }

  /// In a windowed variant, only the groups of the first pass may write outside their windows.
  void restrict_writes(Val is_first_pass) { may_write_ = is_first_pass; }

  void emit(const Grid& grid, std::span<const Val> indices, const Step& step);

 private:
  [[nodiscard]] bool is_plain(SymbolId array) const;
  [[nodiscard]] bool mirrors_domain(SymbolId array) const;
  void fill_own_elements();
  void write(SymbolId array, const std::function<void()>& emit_write);
  std::optional<Id> rewrite(Id id, const Grid& grid, const Step& step);
  std::optional<Id> atomic(Id id, const Step& step);
  std::optional<Id> plain_update(Id id);
  Id declare_local(Id id, const Grid& grid);

  Frame& frame_;
  const KernelData& kernel_;
  const Tactics& tactics_;
  PerSymbol<bool> self_filled_;
  bool returns_;
  Val may_write_;
  /// The block that `return` leaves.
  Id item_block_ = Id::none;

  /// A custom atomic that needs no retry loop, while it is open.
  struct PlainUpdate {
    Cell cell;
    Val old;
    Val proposed{};
  };
  std::optional<PlainUpdate> update_;
};

}  // namespace fetchop
