#pragma once

#include <functional>
#include <optional>

#include "fetchop/expr/ir_builder.hpp"

namespace fetchop {

/// Builds a new kernel from an old one, node by node. Every pass is written with it.
class Rewriter {
 public:
  /// Emits what stands for an old node and returns its value (`Id::none` if it has none), or
  /// returns nothing to have the node copied.
  using Rule = std::function<std::optional<Id>(Id old)>;

  explicit Rewriter(const KernelData& source);
  /// Copies into a kernel that is being built, whose symbols have the same ids unless they are
  /// bound.
  Rewriter(const KernelData& source, IrBuilder& target);

  [[nodiscard]] const KernelData& source() const { return source_; }
  IrBuilder& ir() { return own_ir_ ? *own_ir_ : *target_; }

  /// What stands for an old node now.
  Id operator[](Id old) const { return images_[old]; }
  void bind(Id old, Id image) { images_[old] = image; }
  void bind(SymbolId old, SymbolId image) { symbol_images_[old] = image; }

  /// Gives the nodes that are added next the source position of an old one.
  void move_to(Id old);

  /// The old node with new operands, not yet added.
  [[nodiscard]] Node translated(Id old) const;
  Id copy(Id old) { return ir().append(translated(old)); }

  /// Rewrites a stretch of nodes; the same stretch may be replayed many times.
  void replay(Keys<Id> nodes, const Rule& rule = {});
  /// Rewrites what comes before the launch, and points the symbols at the result.
  void replay_prelude(const Rule& rule = {});
  /// Rewrites the whole kernel.
  Kernel run(const Rule& rule);

 private:
  const KernelData& source_;
  /// Empty if the target is the caller's.
  std::optional<IrBuilder> own_ir_;
  IrBuilder* target_ = nullptr;
  PerNode<Id> images_;
  PerSymbol<SymbolId> symbol_images_;
};

}  // namespace fetchop
