#include "fetchop/compiler/rewriter.hpp"

namespace fetchop {

Rewriter::Rewriter(const KernelData& source)
    : source_{source},
      own_ir_{IrBuilder::successor(source)},
      images_(source.nodes.size(), Id::none),
      symbol_images_(source.symbols.size(), SymbolId::none) {}

Rewriter::Rewriter(const KernelData& source, IrBuilder& target)
    : source_{source},
      target_{&target},
      images_(source.nodes.size(), Id::none),
      symbol_images_(source.symbols.size(), SymbolId::none) {}

void Rewriter::move_to(Id old) {
  // Another kernel may number its files and names differently.
  if (own_ir_) return ir().at(source_[old].position);
  ir().at(source_.locate(old));
}

Node Rewriter::translated(Id old) const {
  Node node = source_[old];
  for (Id& slot : node.slots) {
    if (slot != Id::none) slot = images_[slot];
  }
  if (node.symbol != SymbolId::none && symbol_images_[node.symbol] != SymbolId::none)
    node.symbol = symbol_images_[node.symbol];
  if (!own_ir_) node.name = 0;
  return node;
}

void Rewriter::replay(Keys<Id> nodes, const Rule& rule) {
  for (const Id old : nodes) {
    const Node& node = source_[old];
    move_to(old);
    const std::optional<Id> image = rule ? rule(old) : std::nullopt;
    images_[old] = image ? *image : copy(old);
    if (node.name != 0 && images_[old] != Id::none)
      ir().name(images_[old], source_.names[node.name]);
  }
}

void Rewriter::replay_prelude(const Rule& rule) {
  replay(source_.prelude(), rule);
  for (const SymbolId id : source_.symbols.keys()) {
    Symbol& symbol = ir().edit(id);
    for (Id& extent : symbol.extents) extent = images_[extent];
    if (symbol.value != Id::none) symbol.value = images_[symbol.value];
  }
}

Kernel Rewriter::run(const Rule& rule) {
  replay_prelude(rule);
  replay({source_.launch, source_.nodes.next_key()}, rule);
  return ir().finish();
}

}  // namespace fetchop
