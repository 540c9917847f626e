#pragma once

#include <span>
#include <vector>

#include "emit/ir_value.hpp"
#include "fetchop/compiler/rewriter.hpp"

// Finding and replaying whole statements: a node, or a branch, loop or block with all that it
// holds.

namespace fetchop {

/// The nodes of the statement that starts at `first`.
inline Keys<Id> statement_at(const KernelData& kernel, Id first) {
  return {first, next(kernel.statement_end(first))};
}

/// The nodes of a stretch that satisfy `matches`, in order.
std::vector<Id> find_nodes(Keys<Id> nodes, const std::function<bool(Id)>& matches);
/// The statements that stand directly in a scope.
std::vector<Id> statements_in(const KernelData& kernel, Id scope);

/// Whether the node opens a `for` loop or a block that has this hint.
inline bool has_hint(const Node& node, Hint hint) {
  return (node.op == Op::for_ || node.op == Op::block) && node.hint() == hint;
}
bool has_loop_inside(const KernelData& kernel, Id marker);

/// Replays a stretch of nodes. Where `replace` returns true, it has emitted something else in place
/// of the statement that starts at its argument.
void replay_replacing(Rewriter& from, Keys<Id> nodes, const std::function<bool(Id)>& replace,
                      const Rewriter::Rule& rule = {});
/// Replays some nodes, which are in order.
void replay_each(Rewriter& from, std::span<const Id> nodes, const Rewriter::Rule& rule = {});
/// Replays the body of a loop for one value of its counter.
void replay_trip(Rewriter& from, Id loop, IrValue counter, const Rewriter::Rule& rule = {});

/// The name of a loop's counter, or of an axis.
std::string_view counter_name(const KernelData& kernel, Id counter);

}  // namespace fetchop
