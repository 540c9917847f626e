#pragma once

#include <span>
#include <vector>

#include "fetchop/expr/kernel.hpp"

namespace fetchop {

/// The part of a stretch of code that leads to some of its nodes, the *roots*: what decides whether
/// they run, and with which operands. A pass can run that part ahead of the rest, or once more.
class Slice {
 public:
  /// The roots are effects, which are not themselves run twice. What comes before `code` counts as
  /// known.
  Slice(const KernelData& kernel, Keys<Id> code, std::span<const Id> roots)
      : Slice{kernel, code, roots, Id::none} {}
  /// What gives some values and variables the content that they have at the node `point`.
  static Slice of_values(const KernelData& kernel, Keys<Id> code, std::span<const Id> values,
                         Id point) {
    return {kernel, code, values, point};
  }

  /// The first node that the roots depend on, and that could go another way in a second run: a read
  /// of an array that the code writes, or an old value. `none` if there is no such node.
  [[nodiscard]] Id obstacle() const { return obstacle_; }
  /// The roots and what they need, with the checks of those, in program order.
  [[nodiscard]] std::vector<Id> nodes() const;

 private:
  Slice(const KernelData& kernel, Keys<Id> code, std::span<const Id> roots, Id point);

  [[nodiscard]] Id end_of_trips(Id root) const;
  [[nodiscard]] bool is_reached(Id id) const;
  [[nodiscard]] bool needs_nothing_new(Id value, int depth = 4) const;
  void note_dependants(Id horizon);
  void need(Id id);
  void depend_on(Id id);
  void follow(Id id);
  void follow_pending();

  const KernelData& kernel_;
  Keys<Id> code_;
  PerNode<bool> needed_;
  PerSymbol<bool> written_;
  /// For a variable, its assignments; for a loop or block, its jumps; for a value, its checks.
  PerNode<std::vector<Id>> dependants_;
  PerSymbol<std::vector<Id>> private_writes_;
  std::vector<Id> returns_;
  std::vector<Id> pending_;
  Id obstacle_ = Id::none;
};

}  // namespace fetchop
