#include "analysis/slice.hpp"

#include <algorithm>

namespace fetchop {

Slice::Slice(const KernelData& kernel, Keys<Id> code, std::span<const Id> roots, Id point)
    : kernel_{kernel},
      code_{code},
      needed_(kernel.nodes.size()),
      written_(kernel.symbols.size()),
      dependants_(kernel.nodes.size()),
      private_writes_(kernel.symbols.size()) {
  Id horizon{};
  for (const Id root : roots) horizon = std::max(horizon, end_of_trips(root));
  note_dependants(point != Id::none ? point : horizon);
  for (const Id id : roots) point == Id::none ? need(id) : depend_on(id);
  // An item that has reached the point has taken no return.
  if (point == Id::none) std::ranges::for_each(returns_, [this](Id id) { need(id); });
  follow_pending();
  // Faults must still name their item.
  for (const Id id : code) {
    if (kernel[id].op == Op::item && is_reached(id)) need(id);
  }
  follow_pending();
}

/// Nothing after this can come before the root within its item. The loops over items do not count,
/// since items are independent.
Id Slice::end_of_trips(Id root) const {
  Id item_start = root;
  while (item_start > code_.first && kernel_[item_start].op != Op::item)
    item_start = previous(item_start);
  Id last = root;
  for (Id loop = kernel_.loop_around(root); loop != Id::none && loop >= item_start;
       loop = kernel_.loop_around(loop))
    last = kernel_[loop].end;
  return last;
}

void Slice::note_dependants(Id horizon) {
  for (const Id id : code_) {
    const Node& node = kernel_[id];
    const bool writes = node.op == Op::store || node.op == Op::atomic || node.op == Op::update;
    if (writes) written_[kernel_.array_of(id)] = true;
    if (id >= horizon) continue;
    if (node.op == Op::store && kernel_[kernel_.array_of(id)].role == Role::private_)
      private_writes_[kernel_.array_of(id)].push_back(id);
    if (node.op == Op::declare) private_writes_[node.symbol].push_back(id);
    if (node.op == Op::assign || node.op == Op::leave) dependants_[node[0]].push_back(id);
    if (node.op == Op::check) dependants_[node[1]].push_back(id);
    if (node.op == Op::return_) returns_.push_back(id);
    if (node.op >= Op::break_ && node.op <= Op::continue_)
      dependants_[kernel_.loop_around(id)].push_back(id);
  }
}

void Slice::follow_pending() {
  std::vector<Id> checks;
  while (!pending_.empty()) {
    const Id id = pending_.back();
    pending_.pop_back();
    follow(id);
    for (const Id dependant : dependants_[id]) {
      if (kernel_[dependant].op == Op::check) {
        checks.push_back(dependant);
      } else if (code_.contains(id) || kernel_[dependant].op == Op::assign) {
        need(dependant);
      }
    }
    if (!pending_.empty()) continue;
    // A check guards only what comes after it in its own scope.
    for (const Id check : checks) {
      if (is_reached(check) && needs_nothing_new(kernel_[check][0])) need(check);
    }
  }
}

bool Slice::is_reached(Id id) const {
  const Id scope = kernel_[id].scope;
  return !code_.contains(scope) || needed_[scope];
}

/// A check that would draw in more of the code shares an index with the slice, but guards nothing
/// in it.
bool Slice::needs_nothing_new(Id value, int depth) const {
  if (value < code_.first) return true;
  if (kernel_[value].op == Op::atomic) return false;
  if (needed_[value]) return true;
  return depth > 0 && is_pure(kernel_[value].op) &&
         std::ranges::all_of(kernel_[value].operands(),
                             [&](Id operand) { return needs_nothing_new(operand, depth - 1); });
}

void Slice::need(Id id) {
  if (needed_[id]) return;
  needed_[id] = true;
  pending_.push_back(id);
}

void Slice::depend_on(Id id) {
  const Op op = kernel_[id].op;
  const bool reads_shared = (op == Op::load || op == Op::peek) && written_[kernel_.array_of(id)] &&
                            kernel_[kernel_.array_of(id)].role != Role::private_;
  const bool is_old_value = op == Op::atomic || (op >= Op::update && op <= Op::update_end);
  if (code_.contains(id) && (reads_shared || is_old_value)) obstacle_ = std::min(obstacle_, id);
  need(id);
}

void Slice::follow(Id id) {
  const Node& node = kernel_[id];
  if (node.op == Op::address) {
    for (const Id write : private_writes_[node.symbol]) need(write);
  }
  if (!code_.contains(id)) return;
  for (const Id operand : node.operands()) depend_on(operand);
  if (code_.contains(node.scope)) depend_on(node.scope);
  if (opens_scope(node.op)) need(node.end);
  if (node.op == Op::else_)
    need(kernel_[previous(id)].end == id ? previous(id) : kernel_[previous(id)].scope);
}

std::vector<Id> Slice::nodes() const {
  std::vector<Id> ids;
  for (const Id id : code_) {
    if (needed_[id]) ids.push_back(id);
  }
  return ids;
}

}  // namespace fetchop
