#include "fetchop/compiler/rewriter.hpp"

namespace fetchop {

Rewriter::Rewriter(const KernelData& source)
    : source_{source}, ir_{IrBuilder::successor(source)}, images_(source.nodes.size(), Id::none) {}

Node Rewriter::translated(Id old) const {
  Node node = source_[old];
  for (Id& slot : node.slots) {
    if (slot != Id::none) slot = images_[slot];
  }
  return node;
}

void Rewriter::replay(Keys<Id> nodes, const Rule& rule) {
  for (const Id old : nodes) {
    const Node& node = source_[old];
    ir_.at(node.position);
    const std::optional<Id> image = rule ? rule(old) : std::nullopt;
    images_[old] = image ? *image : copy(old);
    if (node.name != 0 && images_[old] != Id::none)
      ir_.name(images_[old], source_.names[node.name]);
  }
}

void Rewriter::replay_prelude(const Rule& rule) {
  replay(source_.prelude(), rule);
  for (const SymbolId id : source_.symbols.keys()) {
    Symbol& symbol = ir_.edit(id);
    for (Id& extent : symbol.extents) extent = images_[extent];
    if (symbol.value != Id::none) symbol.value = images_[symbol.value];
  }
}

Kernel Rewriter::run(const Rule& rule) {
  replay_prelude(rule);
  replay({source_.launch, source_.nodes.next_key()}, rule);
  return ir_.finish();
}

}  // namespace fetchop
