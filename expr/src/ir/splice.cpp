#include "splice.hpp"

#include <algorithm>

namespace fetchop {
namespace {

class Splicer {
 public:
  Splicer(IrBuilder& ir, const KernelData& function, std::span<const Id> a, std::span<const Id> b)
      : ir_{ir},
        function_{function},
        a_{a},
        b_{b},
        images_(function.nodes.size(), Id::none),
        arrays_(function.symbols.size(), SymbolId::none),
        result_(a.size(), Id::none) {}

  std::vector<Id> run() {
    const Position call = ir_.position();
    for (const Id id : function_.prelude()) splice(id);
    for (const Id axis : function_.axes) images_[axis] = ir_.literal(0, Scalar::i64);
    for (const Id id : function_.body()) splice(id);
    ir_.at(call);
    return result_;
  }

 private:
  void splice(Id id) {
    const Node& node = function_[id];
    ir_.at(function_.locate(id));
    if (node.op == Op::parameter) {
      images_[id] = (node.symbol == left_of_function ? a_ : b_)[node.detail];
    } else if (node.op == Op::store && function_.array_of(id) == result_of_function) {
      result_[stored_component(function_, id)] = images_[node[1]];
    } else if (node.symbol != result_of_function) {
      images_[id] = copy(node);
    }
  }

  Id copy(Node node) {
    for (Id& slot : node.slots) {
      if (slot != Id::none) slot = images_[slot];
    }
    if (node.symbol != SymbolId::none) node.symbol = array(node.symbol);
    const u32 name = std::exchange(node.name, 0);
    const Id image = ir_.append(node);
    return name == 0 ? image : ir_.name(image, function_.names[name]);
  }

  /// Each copy of the body declares private arrays of its own, but all share the tables.
  SymbolId array(SymbolId original) {
    SymbolId& image = arrays_[original];
    if (image != SymbolId::none) return image;
    const Symbol& symbol = function_[original];
    std::vector<Id> extents;
    for (const Id extent : symbol.extents) extents.push_back(images_[extent]);
    for (const SymbolId id : ir_.kernel().symbols.keys()) {
      const Symbol& known = ir_.kernel()[id];
      if (known.role == Role::table && known.name == symbol.name && known.type == symbol.type &&
          known.contents == symbol.contents && known.extents == extents)
        return image = id;
    }
    image = ir_.add_symbol(symbol.name, symbol.role, symbol.type);
    ir_.edit(image).extents = std::move(extents);
    ir_.edit(image).contents = symbol.contents;
    return image;
  }

  IrBuilder& ir_;
  const KernelData& function_;
  std::span<const Id> a_;
  std::span<const Id> b_;
  PerNode<Id> images_;
  PerSymbol<SymbolId> arrays_;
  std::vector<Id> result_;
};

}  // namespace

std::size_t stored_component(const KernelData& function, Id store) {
  const Node& address = function[function[store][0]];
  const std::vector<Id>& extents = function[address.symbol].extents;
  u64 component = 0;
  for (std::size_t at = 1; at < extents.size(); ++at)
    component = component * function[extents[at]].bits + function[address[at]].bits;
  return component;
}

std::vector<Id> splice_function(IrBuilder& ir, const KernelData& function, std::span<const Id> a,
                                std::span<const Id> b) {
  return Splicer{ir, function, a, b}.run();
}

}  // namespace fetchop
