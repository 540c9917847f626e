#pragma once

#include <map>

#include "strategies/tactic.hpp"

namespace fetchop {

/// Emits copies of the kernel's body, each for one item, with every array's strategy applied.
class Body {
 public:
  /// Some nodes of the body, and how a loop wants them emitted.
  struct Part {
    std::vector<Id> nodes{};
    /// It is the first that an item runs for real, and so gives elements their initial values.
    bool starts_item = false;
    /// By address: values that the loop has loaded already.
    std::map<Id, Reference> read_ahead{};
    /// If given, a failed check only makes this nonzero.
    std::optional<Reference> failed_checks{};
    /// By node: private arrays that keep what each item of a block has read of written memory.
    std::map<Id, SymbolId> kept_reads{};
    /// It only finds the check that has failed: it takes its reads from `kept_reads`, and writes
    /// nothing that outlasts the item.
    bool only_diagnoses = false;
    /// Emitted after the nodes, for items that have not returned.
    std::function<void()> epilogue{};
  };

  Body(Frame& frame, const Tactics& tactics);

  [[nodiscard]] const Part& whole() const { return whole_; }
  /// What leads to the atomics of the tactics that count so; no nodes if there are none.
  [[nodiscard]] Part counting(Tactic::Counts when) const;
  /// The loads and old values that a check depends on, and that a second run would find changed.
  [[nodiscard]] std::vector<Id> unrepeatable_reads() const;

  /// Whether the array has exactly one element for each item, and the item touches no other. The
  /// item then gives it its initial value, which saves a pass over memory.
  [[nodiscard]] bool fills(SymbolId array) const { return self_filled_[array]; }

  /// In a windowed variant, only the groups of the first pass may write outside their windows.
  void restrict_writes(IrValue is_first_pass) { may_write_ = is_first_pass; }

  void bind_axes(std::span<const IrValue> indices);
  void emit(const Grid& grid, std::span<const IrValue> indices, const Step& step, const Part& part);

 private:
  [[nodiscard]] bool is_plain(SymbolId array) const;
  [[nodiscard]] bool mirrors_domain(SymbolId array) const;
  void fill_own_elements();
  void prefetch_after_store(Id store);
  void name_item(std::span<const IrValue> indices);
  void note_sum(Id address, Frame::Sharing sharing);
  std::optional<Id> diagnose(Id id, const Step& step, const Part& part);
  void write(SymbolId array, const std::function<void()>& emit_write);
  std::optional<Id> rewrite(Id id, const Grid& grid, const Step& step, const Part& part);
  std::optional<Id> atomic(Id id, const Step& step);
  std::optional<Id> plain_update(Id id);
  Id declare_local(Id id, const Grid& grid);

  Frame& frame_;
  const KernelData& kernel_;
  const Tactics& tactics_;
  PerSymbol<bool> self_filled_;
  Part whole_{.starts_item = true};
  IrValue may_write_;
  /// The block that `return` leaves.
  Id item_block_ = Id::none;

  /// A custom atomic that needs no retry loop, while it is open.
  struct PlainUpdate {
    Reference cell;
    IrValue old;
    IrValue proposed{};
  };
  std::optional<PlainUpdate> update_;
};

}  // namespace fetchop
