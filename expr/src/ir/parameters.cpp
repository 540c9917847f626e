#include "fetchop/compiler/parameters.hpp"

namespace fetchop {

std::string free_name(const KernelData& kernel, std::string wanted) {
  while (kernel.find(wanted)) wanted += '_';
  return wanted;
}

Kernel with_symbols(KernelData kernel, std::span<const SymbolId> kept) {
  PerSymbol<SymbolId> images(kernel.symbols.size(), SymbolId::none);
  PerSymbol<Symbol> symbols;
  for (const SymbolId id : kept) images[id] = symbols.add(std::move(kernel.symbols[id]));
  kernel.symbols = std::move(symbols);
  for (Node& node : kernel.nodes) {
    if (node.symbol != SymbolId::none) node.symbol = images[node.symbol];
  }
  return Kernel{std::move(kernel)};
}

Kernel with_tight_parameters(const Kernel& kernel, const std::function<bool(SymbolId)>& stays) {
  KernelData data = *kernel;
  PerSymbol<bool> mentioned(data.symbols.size());
  PerSymbol<bool> written(data.symbols.size());
  for (const Id id : data.nodes.keys()) {
    const Node& node = data[id];
    if (node.symbol != SymbolId::none) mentioned[node.symbol] = true;
    if (is_access(node.op) && node.op != Op::load) written[data.array_of(id)] = true;
  }
  std::vector<SymbolId> kept;
  for (const SymbolId id : data.symbols.keys()) {
    Symbol& symbol = data.symbols[id];
    if (!symbol.is_scalar() && !(stays && stays(id))) {
      if (!mentioned[id]) continue;
      if (symbol.is_array_parameter() && !written[id]) {
        symbol.role = Role::in;
        symbol.contents.clear();
      }
    }
    kept.push_back(id);
  }
  return with_symbols(std::move(data), kept);
}

}  // namespace fetchop
