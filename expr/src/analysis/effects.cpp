#include "fetchop/compiler/analysis/effects.hpp"

#include <algorithm>

namespace fetchop {
namespace {

void note_first(Id& first, Id id) {
  if (first == Id::none) first = id;
}

/// Which values reach an effect, or can fault. A name alone does not count as a use.
PerNode<bool> used_values(const KernelData& kernel) {
  PerNode<bool> used(kernel.nodes.size());
  for (const Id id : kernel.nodes.keys().reversed()) {
    const Node& node = kernel[id];
    if (is_pure(node.op) && !used[id] && !kernel.may_fault(node)) continue;
    for (const Id operand : node.operands()) used[operand] = true;
  }
  return used;
}

}  // namespace

PerSymbol<ArrayEffects> analyse_effects(const Ranges& ranges) {
  const KernelData& kernel = ranges.kernel();
  const PerNode<bool> used = used_values(kernel);
  PerSymbol<ArrayEffects> arrays(kernel.symbols.size());
  for (const Id id : kernel.nodes.keys()) {
    const Node& node = kernel[id];
    if (!is_access(node.op)) continue;
    ArrayEffects& array = arrays[kernel.array_of(id)];
    array.accesses.push_back(id);
    if (node.op == Op::load) note_first(array.load, id);
    if (node.op == Op::store) note_first(array.store, id);
    if (node.op != Op::atomic && node.op != Op::update) continue;
    const Monoid* const monoid = kernel.monoid_of(id);
    if (array.atomic == Id::none) array.monoid = monoid;
    note_first(array.atomic, id);
    if (monoid == nullptr || monoid != array.monoid) note_first(array.misfit, id);
    if (node.op == Op::atomic && used[id]) note_first(array.used_old_value, id);
  }
  for (const SymbolId symbol : kernel.symbols.keys()) {
    ArrayEffects& array = arrays[symbol];
    array.owned = !kernel[symbol].is_read_only() && items_own_cells(ranges, array.accesses);
    array.fixed_cells = std::ranges::all_of(array.accesses, [&](Id access) {
      return std::ranges::all_of(kernel[kernel[access][0]].operands(),
                                 [&](Id index) { return is_launch_constant(kernel, index); });
    });
  }
  return arrays;
}

}  // namespace fetchop
