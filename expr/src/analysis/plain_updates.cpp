#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "../value_key.hpp"
#include "fetchop/expr/analysis/effects.hpp"

namespace fetchop {
namespace {

/// Maps each value to the first that is written the same way, counting two loads of one address,
/// and two reads of an unchanged variable, as one.
PerNode<Id> first_lookalikes(const KernelData& kernel) {
  PerNode<Id> first(kernel.nodes.size());
  PerNode<u64> history(kernel.nodes.size());
  std::unordered_map<ValueKey, Id, ValueKey::Hash> seen;
  for (const Id id : kernel.nodes.keys()) {
    Node node = kernel[id];
    first[id] = id;
    if (node.op == Op::assign)
      history[node[0]] = history[node[0]] * 1'000'003 + static_cast<u64>(first[node[1]]) + 1;
    if (node.op == Op::read) {
      node.bits = history[node[0]];
      // The variable behind a `?:` or a function's result is known only by what it was given.
      if (kernel[node[0]].name == 0) node.slots[0] = kernel[node[0]][0];
    }
    if (!is_pure(node.op) && !is_read(node.op)) continue;
    for (Id& slot : node.slots) {
      if (slot != Id::none) slot = first[slot];
    }
    first[id] = seen.try_emplace(ValueKey{node}, id).first->second;
  }
  return first;
}

/// Whether the value that `store` writes is computed from a load of the same cell. A variable or
/// private array counts as all that was assigned to it.
bool stores_own_content(const KernelData& kernel, const PerNode<Id>& lookalike, Id first_load,
                        Id store) {
  const Id cell = lookalike[kernel[store][0]];
  std::vector<bool> derived(Keys<Id>{first_load, store}.size());
  std::vector<Id> derived_variables;
  PerSymbol<bool> derived_arrays(kernel.symbols.size());
  const auto is_derived = [&](Id id) {
    return (id >= first_load && derived[Keys<Id>{first_load, id}.size()]) ||
           std::ranges::find(derived_variables, id) != derived_variables.end();
  };
  for (const Id id : Keys<Id>{first_load, store}) {
    const Node& node = kernel[id];
    const bool result = node.op == Op::load
                            ? lookalike[node[0]] == cell || derived_arrays[kernel.array_of(id)]
                            : std::ranges::any_of(node.operands(), is_derived);
    derived[Keys<Id>{first_load, id}.size()] = result;
    if (result && node.op == Op::store && kernel[kernel.array_of(id)].role == Role::private_)
      derived_arrays[kernel.array_of(id)] = true;
    if (result && node.op == Op::assign && !is_derived(node[0]))
      derived_variables.push_back(node[0]);
  }
  return is_derived(kernel[store][1]);
}

}  // namespace

Id find_plain_update(const KernelData& kernel, const ArrayEffects& array) {
  if (array.load == Id::none || array.store == Id::none) return Id::none;
  const PerNode<Id> lookalike = first_lookalikes(kernel);
  std::unordered_map<Id, Id> first_loads;
  for (const Id access : array.accesses) {
    const Id cell = lookalike[kernel[access][0]];
    if (kernel[access].op == Op::load) first_loads.try_emplace(cell, access);
    if (kernel[access].op == Op::store && first_loads.contains(cell) &&
        stores_own_content(kernel, lookalike, first_loads[cell], access))
      return access;
  }
  return Id::none;
}

std::string lost_update_cause(std::string_view array) {
  return fmt::format(
      "other items may update this cell of '{0}' between the read and the write, and their updates "
      "would be lost; write {0}[k] += v, or use an atomic such as atomic_max(&{0}[k], v)",
      array);
}

}  // namespace fetchop
