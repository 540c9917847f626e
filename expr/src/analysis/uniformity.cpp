#include "fetchop/compiler/analysis/uniformity.hpp"

#include <algorithm>

namespace fetchop {

Uniformity::Uniformity(const KernelData& kernel)
    : kernel_{kernel},
      varying_(kernel.nodes.size()),
      diverged_(kernel.nodes.size()),
      splits_(kernel.nodes.size()) {
  while (sweep()) {
  }
}

/// Returns whether it learnt something about a node that it had passed already.
bool Uniformity::sweep() {
  bool again = false;
  const auto learn = [&again](PerNode<bool>& facts, Id earlier) {
    again = again || !facts[earlier];
    facts[earlier] = true;
  };
  for (const Id id : kernel_.nodes.keys()) {
    const Node& node = kernel_[id];
    const bool operands_vary = std::ranges::any_of(
        node.operands(), [this](Id operand) -> bool { return varying_[operand]; });
    const bool diverged =
        id >= first_after_return_ ||
        (node.scope != Id::none && (splits_[node.scope] || diverged_[node.scope]));
    const bool sees_other_lanes =
        is_access(node.op) && !kernel_[kernel_.array_of(id)].is_read_only();
    const bool differs = sees_other_lanes || node.op == Op::update_end || node.op == Op::subgroup ||
                         (node.op == Op::index && node.axis() != Axis::group);
    diverged_[id] = diverged;
    if (operands_vary || differs) varying_[id] = true;

    if (opens_scope(node.op) && varying_[id]) splits_[id] = true;
    if (node.op == Op::if_ && splits_[id] && kernel_[node.end].op == Op::else_)
      splits_[node.end] = true;
    if (node.op == Op::assign && (operands_vary || diverged)) learn(varying_, node[0]);
    if (!is_jump(node.op) || !(operands_vary || diverged)) continue;
    if (node.op != Op::return_) {
      learn(splits_, node.op == Op::leave ? node[0] : kernel_.loop_around(id));
      continue;
    }
    first_after_return_ = std::min(first_after_return_, id);
    for (Id loop = kernel_.loop_around(id); loop != Id::none; loop = kernel_.loop_around(loop))
      learn(splits_, loop);
  }
  return again;
}

}  // namespace fetchop
