#include "compact.hpp"
#include "value_key.hpp"

#include <algorithm>
#include <unordered_map>

namespace fetchop {
namespace {

constexpr u32 dead = 0;

bool is_anchor(const Node& node) {
  return !is_pure(node.op) && !is_read(node.op) && node.op != Op::erased;
}

/// Numbers the live nodes from 1, each after its operands, by a walk that keeps its own stack.
class UseOrder {
 public:
  explicit UseOrder(const KernelData& kernel) : kernel_{kernel}, rank_(kernel.nodes.size(), dead) {
    for (const Symbol& symbol : kernel.symbols) {
      for (const Id extent : symbol.extents) visit(extent);
      if (symbol.value != Id::none) visit(symbol.value);
    }
    for (const Id axis : kernel.axes) visit(axis);
    for (const Id id : kernel.nodes.keys()) {
      const Node& node = kernel[id];
      if (is_anchor(node) || (node.name != 0 && node.op != Op::erased && !kernel.lowered))
        visit(id);
    }
    for (const Id id : kernel.nodes.keys().reversed()) {
      if (kernel.may_fault(kernel[id]) && rank_[id] == dead) unused_.push_back(id);
    }
    std::for_each(unused_.rbegin(), unused_.rend(), [this](Id id) { visit(id); });
  }

  u32 operator[](Id id) const { return rank_[id]; }

 private:
  void visit(Id root) {
    if (rank_[root] == dead) pending_.push_back(root);
    while (!pending_.empty()) {
      const auto operands = kernel_[pending_.back()].operands();
      const auto missing =
          std::ranges::find_if(operands, [this](Id id) { return rank_[id] == dead; });
      if (missing != operands.end()) {
        pending_.push_back(*missing);
      } else {
        rank_[pending_.back()] = ++count_;
        pending_.pop_back();
      }
    }
  }

  const KernelData& kernel_;
  PerNode<u32> rank_;
  std::vector<Id> pending_;
  std::vector<Id> unused_;
  u32 count_ = 0;
};

std::vector<Id> new_order(const KernelData& kernel) {
  const UseOrder rank{kernel};
  std::vector<Id> order;
  std::size_t run = 0;
  const auto close_run = [&] {
    const auto values = std::span{order}.subspan(run);
    const auto rank_of = [&](Id id) { return rank[id]; };
    if (!std::ranges::is_sorted(values, {}, rank_of)) std::ranges::sort(values, {}, rank_of);
    run = order.size();
  };
  for (const Id id : kernel.nodes.keys()) {
    if (rank[id] != dead && is_leaf(kernel[id].op)) order.push_back(id);
  }
  close_run();
  const auto place = [&](Id id) {
    if (rank[id] == dead) return;
    if (is_anchor(kernel[id])) {
      close_run();
      ++run;
    }
    order.push_back(id);
  };
  // Integers that only the prelude decides join it, wherever they were written, so that analyses
  // know them by their place. In a lowered kernel a division must stay behind its check.
  PerNode<bool> is_early(kernel.nodes.size());
  for (const Id id : kernel.nodes.keys()) {
    const Node& node = kernel[id];
    const bool can_move =
        !kernel.lowered && is_computed(node.op) && is_integer(node.type) && !kernel.may_fault(node);
    is_early[id] =
        id < kernel.launch || is_leaf(node.op) ||
        (can_move && std::ranges::all_of(
                         node.operands(), [&](Id operand) -> bool { return is_early[operand]; }));
    if (is_early[id] && !is_leaf(node.op)) place(id);
  }
  // Values made after the launch block have no users.
  for (const Id id : Keys<Id>{Id{}, next(kernel[kernel.launch].end)}) {
    if (!is_early[id]) place(id);
  }
  return order;
}

/// Gives each node its new id, and returns those that stay. Equal values from different branches
/// meet in the prelude, and become one node there.
std::vector<Id> number_nodes(const KernelData& kernel, std::span<const Id> order,
                             PerNode<Id>& images) {
  std::unordered_map<ValueKey, Id, ValueKey::Hash> early_values;
  std::vector<Id> kept;
  for (const Id id : order) {
    images[id] = static_cast<Id>(kept.size());
    if (!kernel.lowered && images[kernel.launch] == Id::none && is_computed(kernel[id].op)) {
      ValueKey key{kernel[id]};
      for (Id& slot : key.slots) slot = slot == Id::none ? slot : images[slot];
      const auto [known, is_new] = early_values.try_emplace(key, images[id]);
      images[id] = known->second;
      if (!is_new) continue;
    }
    kept.push_back(id);
  }
  return kept;
}

}  // namespace

KernelData compact(const KernelData& built) {
  PerNode<Id> images(built.nodes.size(), Id::none);
  const std::vector<Id> order = number_nodes(built, new_order(built), images);
  const auto move = [&](Id& id) {
    if (id != Id::none) id = images[id];
  };

  KernelData kernel{.name = built.name,
                    .position = built.position,
                    .symbols = built.symbols,
                    .nodes = {},
                    .names = built.names,
                    .files = built.files,
                    .launch = images[built.launch],
                    .axes = built.axes,
                    .slots = built.slots,
                    .lowered = built.lowered};
  kernel.nodes.reserve(order.size());
  for (const Id id : order) {
    Node node = built[id];
    std::ranges::for_each(node.slots, move);
    const bool has_joined_prelude = id > built.launch && images[id] < kernel.launch;
    if (has_joined_prelude) node.scope = Id::none;
    move(node.scope);
    move(node.end);
    kernel.nodes.add(node);
  }
  std::ranges::for_each(kernel.axes, move);
  for (Symbol& symbol : kernel.symbols) {
    std::ranges::for_each(symbol.extents, move);
    move(symbol.value);
  }
  return kernel;
}

}  // namespace fetchop
