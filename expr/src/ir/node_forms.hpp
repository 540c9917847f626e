#pragma once

#include <optional>
#include <string>

#include "fetchop/expr/kernel.hpp"

namespace fetchop {

/// What an `Op` is called in messages and lowered text, and how many operands it takes.
struct NodeForm {
  Op op;
  std::string_view name;
  std::size_t least_operands;
  std::size_t most_operands;
  /// Only passes make it, so a source kernel never holds it.
  bool is_lowered_only = false;
};

/// Empty for an `Op` that no finished kernel holds.
std::optional<NodeForm> form_of(Op op);

/// The name of the node's form, or of its particular atomic or collective.
std::string name_of(const Node& node);
/// The inverse: a node with its `op` and `detail`, and no operands yet.
std::optional<Node> node_named(std::string_view name);

/// Whether the `detail` of such a node is a `Hint`.
constexpr bool takes_hint(Op op) {
  return is_loop(op) || op == Op::block || op == Op::if_ || op == Op::declare;
}

}  // namespace fetchop
