#pragma once

#include <map>

#include "fetchop/expr/kernel.hpp"
#include "fetchop/expr/sizes.hpp"

namespace fetchop::test {

/// An array as the interpreter sees it. It knows no layout, only where each element starts.
struct HostView {
  std::vector<Constant> storage;
  Shape shape;
  /// By row-major element number. An element past the end of a jagged row has -1.
  std::vector<i64> starts;
};

/// Runs a kernel one item after another, as the plainest reading of its meaning. Returns whether
/// it ran without a fault. `scalars` is by `Symbol::slot`.
bool interpret(const KernelData& kernel, const std::vector<Constant>& scalars,
               std::map<SymbolId, HostView>& arrays);

}  // namespace fetchop::test
