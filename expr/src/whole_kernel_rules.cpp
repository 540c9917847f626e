#include "whole_kernel_rules.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "fetchop/expr/analysis/effects.hpp"
#include "fetchop/expr/analysis/uniformity.hpp"
#include "value_key.hpp"

namespace fetchop {
namespace {

void mark_sizes_exact(KernelData& kernel) {
  PerNode<bool> is_size(kernel.prelude().size());
  for (const Symbol& symbol : kernel.symbols) {
    for (const Id extent : symbol.extents) is_size[extent] = true;
  }
  for (const Id axis : kernel.axes) is_size[kernel[axis][1]] = true;
  for (const Id id : kernel.prelude().reversed()) {
    if (!is_size[id]) continue;
    Node& node = kernel.nodes[id];
    node.exact = (node.op >= Op::mul && node.op <= Op::sub) || node.op == Op::mod;
    for (const Id operand : node.operands()) is_size[operand] = true;
  }
}

/// Maps each value to the first that is written the same way, counting two loads of one address,
/// and two reads of an unchanged variable, as one.
PerNode<Id> first_lookalikes(const KernelData& kernel) {
  PerNode<Id> first(kernel.nodes.size());
  PerNode<u64> assignments(kernel.nodes.size());
  std::unordered_map<ValueKey, Id, ValueKey::Hash> seen;
  for (const Id id : kernel.nodes.keys()) {
    Node node = kernel[id];
    first[id] = id;
    if (node.op == Op::assign) ++assignments[node[0]];
    if (node.op == Op::read) node.bits = assignments[node[0]];
    if (!is_pure(node.op) && !is_read(node.op)) continue;
    for (Id& slot : node.slots) {
      if (slot != Id::none) slot = first[slot];
    }
    first[id] = seen.try_emplace(ValueKey{node}, id).first->second;
  }
  return first;
}

/// Whether the value that `store` writes is computed from a load of the same cell. A variable
/// counts as all that was assigned to it.
bool stores_own_content(const KernelData& kernel, const PerNode<Id>& lookalike, Id first_load,
                        Id store) {
  const Id cell = lookalike[kernel[store][0]];
  std::vector<bool> derived(Keys<Id>{first_load, store}.size());
  std::vector<Id> derived_variables;
  const auto is_derived = [&](Id id) {
    return (id >= first_load && derived[Keys<Id>{first_load, id}.size()]) ||
           std::ranges::find(derived_variables, id) != derived_variables.end();
  };
  for (const Id id : Keys<Id>{first_load, store}) {
    const Node& node = kernel[id];
    const bool result = node.op == Op::load ? lookalike[node[0]] == cell
                                            : std::ranges::any_of(node.operands(), is_derived);
    derived[Keys<Id>{first_load, id}.size()] = result;
    if (result && node.op == Op::assign && !is_derived(node[0]))
      derived_variables.push_back(node[0]);
  }
  return is_derived(kernel[store][1]);
}

void refuse_lost_updates(const KernelData& kernel) {
  const Ranges ranges{kernel};
  const auto effects = analyse_effects(ranges);
  PerNode<Id> lookalike;
  for (const SymbolId symbol : kernel.symbols.keys()) {
    const ArrayEffects& array = effects[symbol];
    if (!kernel[symbol].is_global() || array.owned || array.load == Id::none ||
        array.store == Id::none)
      continue;
    if (lookalike.size() == 0) lookalike = first_lookalikes(kernel);
    std::unordered_map<Id, Id> first_loads;
    for (const Id access : array.accesses) {
      const Id cell = lookalike[kernel[access][0]];
      if (kernel[access].op == Op::load) first_loads.try_emplace(cell, access);
      if (kernel[access].op == Op::store && first_loads.contains(cell) &&
          stores_own_content(kernel, lookalike, first_loads[cell], access)) {
        throw KernelError{
            kernel.locate(access),
            fmt::format("other items may update this cell of '{0}' between the read and the write, "
                        "and their updates would be lost; write {0}[k] += v, or use an atomic",
                        kernel[symbol].name)};
      }
    }
  }
}

void refuse_divergent_barriers(const KernelData& kernel) {
  const Uniformity uniformity{kernel};
  for (const Id id : kernel.body()) {
    if (uniformity.is_converged(id)) continue;
    if (kernel[id].op == Op::declare && kernel[kernel[id].symbol].role == Role::local) {
      throw KernelError{kernel.locate(id),
                        "all lanes zero local memory together, but some may have returned by now; "
                        "declare it first"};
    }
    if (kernel[id].op == Op::barrier) {
      throw KernelError{
          kernel.locate(id),
          "some lanes may not reach this barrier, since a branch, loop or return before it depends "
          "on the lane or on written memory; move the barrier out, and guard only the work"};
    }
  }
}

}  // namespace

void enforce_whole_kernel_rules(KernelData& kernel) {
  mark_sizes_exact(kernel);
  if (kernel.has_groups()) {
    refuse_divergent_barriers(kernel);
  } else {
    refuse_lost_updates(kernel);
  }
}

}  // namespace fetchop
