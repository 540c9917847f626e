#include "slice.hpp"

#include <algorithm>

namespace fetchop {

Slice::Slice(const KernelData& kernel, std::span<const Id> roots, Id point)
    : kernel_{kernel},
      needed_(kernel.nodes.size()),
      written_(kernel.symbols.size()),
      dependants_(kernel.nodes.size()),
      private_writes_(kernel.symbols.size()) {
  for (Id last : roots) {
    for (Id loop = kernel.loop_around(last); loop != Id::none; loop = kernel.loop_around(loop))
      last = kernel[loop].end;
    horizon_ = std::max(horizon_, last);
  }
  if (point != Id::none) horizon_ = point;
  std::vector<Id> returns;
  for (const Id id : kernel.body()) {
    const Node& node = kernel[id];
    const bool writes = node.op == Op::store || node.op == Op::atomic || node.op == Op::update;
    if (writes) written_[kernel.array_of(id)] = true;
    if (id >= horizon_) continue;
    if (writes && kernel[kernel.array_of(id)].role == Role::private_)
      private_writes_[kernel.array_of(id)].push_back(id);
    if (node.op == Op::declare) private_writes_[node.symbol].push_back(id);
    if (node.op == Op::assign || node.op == Op::leave) dependants_[node[0]].push_back(id);
    if (node.op == Op::check) dependants_[node[1]].push_back(id);
    if (node.op == Op::return_) returns.push_back(id);
    if (node.op >= Op::break_ && node.op <= Op::continue_)
      dependants_[kernel.loop_around(id)].push_back(id);
  }
  for (const Id id : roots) point == Id::none ? need(id) : depend_on(id);
  // An item that has reached the point has taken no return.
  if (point == Id::none) std::ranges::for_each(returns, [this](Id id) { need(id); });
  std::vector<Id> checks;
  while (!pending_.empty()) {
    const Id id = pending_.back();
    pending_.pop_back();
    follow(id);
    for (const Id dependant : dependants_[id]) {
      if (kernel[dependant].op == Op::check) {
        checks.push_back(dependant);
      } else {
        need(dependant);
      }
    }
    // A check guards only what comes after it in its own scope.
    if (!pending_.empty()) continue;
    for (const Id check : checks) {
      const Id scope = kernel[check].scope;
      if ((scope == kernel.launch || needed_[scope]) && needs_nothing_new(kernel[check][0]))
        need(check);
    }
  }
}

/// A check that would draw in more of the body shares an index with the slice, but guards nothing
/// in it.
bool Slice::needs_nothing_new(Id value, int depth) const {
  if (kernel_[value].op == Op::atomic) return false;
  if (needed_[value] || value < kernel_.body().first) return true;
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
  const bool reads_shared = op == Op::load && written_[kernel_.array_of(id)] &&
                            kernel_[kernel_.array_of(id)].role != Role::private_;
  if (reads_shared || op == Op::atomic || (op >= Op::update && op <= Op::update_end))
    obstacle_ = std::min(obstacle_, id);
  need(id);
}

void Slice::follow(Id id) {
  if (!kernel_.body().contains(id)) return;
  const Node& node = kernel_[id];
  for (const Id operand : node.operands()) depend_on(operand);
  if (node.scope != kernel_.launch && node.scope != Id::none) depend_on(node.scope);
  if (opens_scope(node.op)) need(node.end);
  if (node.op == Op::else_)
    need(kernel_[previous(id)].end == id ? previous(id) : kernel_[previous(id)].scope);
  if (node.op != Op::address) return;
  for (const Id write : private_writes_[node.symbol]) need(write);
}

std::vector<Id> Slice::nodes() const {
  std::vector<Id> ids;
  for (const Id id : kernel_.body()) {
    if (needed_[id]) ids.push_back(id);
  }
  return ids;
}

}  // namespace fetchop
