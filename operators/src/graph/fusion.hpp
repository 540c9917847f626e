#pragma once

#include "state.hpp"

namespace fetchop::detail {

/// Nodes that become one kernel, in the order in which each item runs them.
using Group = std::vector<const GraphNode*>;

/// The nodes that a port needs, in groups that can run in this order.
std::vector<Group> form_groups(const GraphState& graph, bool fuse);

/// `is_seen_elsewhere` says whether an array is a port, or is used by another group.
Program::Step fuse_group(const GraphState& graph, const Group& group, const std::string& name,
                         const std::function<bool(SymbolId)>& is_seen_elsewhere);

}  // namespace fetchop::detail
