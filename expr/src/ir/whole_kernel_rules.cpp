#include "whole_kernel_rules.hpp"

#include <fmt/format.h>

#include "fetchop/compiler/analysis/races.hpp"
#include "fetchop/compiler/analysis/uniformity.hpp"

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

/// A pass may have removed an array's updates, which leaves it an ordinary array.
void forget_unused_monoids(KernelData& kernel) {
  PerSymbol<bool> is_reduced(kernel.symbols.size());
  for (const Id id : kernel.body()) {
    if (kernel[id].is_atomic_reduce()) is_reduced[kernel.array_of(id)] = true;
  }
  for (const SymbolId id : kernel.symbols.keys()) {
    if (!is_reduced[id]) kernel.symbols[id].monoid = nullptr;
  }
}

void refuse_other_uses_of_reduced_arrays(const KernelData& kernel) {
  for (const Id id : kernel.body()) {
    if (!is_access(kernel[id].op) || kernel[id].is_atomic_reduce()) continue;
    const Symbol& array = kernel[kernel.array_of(id)];
    if (!array.monoid) continue;
    throw KernelError{
        kernel.locate(id),
        fmt::format("'{}' is reduced with '{}', so this kernel may not otherwise read or "
                    "write it; do that in another kernel",
                    array.name, array.monoid->name)};
  }
}

}  // namespace

void enforce_whole_kernel_rules(KernelData& kernel) {
  mark_sizes_exact(kernel);
  forget_unused_monoids(kernel);
  refuse_other_uses_of_reduced_arrays(kernel);
  if (kernel.has_groups()) refuse_divergent_barriers(kernel);
}

std::optional<KernelError> refusal_of_race(const KernelData& kernel) {
  const Ranges ranges{kernel};
  const std::optional<Race> race = find_race(ranges, analyse_effects(ranges));
  if (!race) return std::nullopt;
  return KernelError{kernel.locate(race->store), race->cause};
}

}  // namespace fetchop
