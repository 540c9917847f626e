#include "fetchop/expr/program.hpp"

#include <algorithm>
#include <map>

namespace fetchop {

const Node& Program::Step::group_count() const {
  const KernelData& lowered = *kernel;
  const Node* bound = &lowered[lowered[lowered.axes.front()][0]];
  while (bound->op == Op::convert) bound = &lowered[(*bound)[0]];
  return *bound;
}

void Program::bind_by_name() {
  std::map<std::string_view, SymbolId> ids;
  for (const SymbolId id : signature->symbols.keys()) {
    const Symbol& symbol = (*signature)[id];
    if (symbol.is_bindable() || symbol.role == Role::scratch) ids.try_emplace(symbol.name, id);
  }
  const auto is_alike = [](const Symbol& one, const Symbol& other) {
    return one.name == other.name && one.role == other.role;
  };
  for (Step& step : steps) {
    step.bindings = {};
    if (std::ranges::equal(signature->symbols, step.kernel->symbols, is_alike)) continue;
    for (const Symbol& own : step.kernel->symbols) {
      const auto found = own.is_bindable() ? ids.find(own.name) : ids.end();
      step.bindings.add(found != ids.end() ? found->second : SymbolId::none);
    }
  }
}

}  // namespace fetchop
