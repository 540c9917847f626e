#include "activity.hpp"

#include <utility>

#include "slopes.hpp"

namespace fetchop {
namespace {

/// One fact about nodes and symbols, which spreads until it is stable.
struct Marks {
  PerNode<bool>& nodes;
  PerSymbol<bool>& symbols;
  bool grew = true;

  auto of(Id id) { return nodes[id]; }
  auto of(SymbolId id) { return symbols[id]; }
  void spread(auto from, auto to) {
    if (!of(from) || of(to)) return;
    of(to) = true;
    grew = true;
  }
};

}  // namespace

template <class Flow>
void Activity::flows(Id id, Flow flow) const {
  const Node& node = kernel_[id];
  if (node.op == Op::parameter) flow(node.symbol, id);
  if (node.op == Op::read || (node.op == Op::variable && node[0] != Id::none)) flow(node[0], id);
  if (node.op == Op::assign) flow(node[1], node[0]);
  if (node.op == Op::tuple) {
    for (const Id component : node.operands()) flow(component, id);
  }
  if (is_access(node.op)) {
    const SymbolId array = kernel_.array_of(id);
    for (const Id value : node.operands().subspan(1)) flow(value, array);
    if (node.op != Op::store) flow(array, id);
    if (node.op != Op::update) return;
    flow(kernel_[node.end][0], array);
    flow(array, kernel_.update_result(id));
  }
  if (!is_computed(node.op) || node.type == Scalar::boolean) return;
  for (std::size_t at = 0; at < node.operands().size(); ++at) {
    // Integers are followed too, to find a float that comes back from its bits.
    const Scalar from = kernel_[node[at]].type;
    const bool passes = node.op == Op::bitcast || is_integer(from) ||
                        (is_float(from) && is_float(node.type) && passes_gradient(node.op, at));
    if (passes) flow(node[at], id);
  }
}

Activity::Activity(const KernelData& kernel, PerSymbol<bool> inputs, PerSymbol<bool> outputs)
    : kernel_{kernel},
      varied_(kernel.nodes.size()),
      useful_(kernel.nodes.size()),
      varied_symbols_{std::move(inputs)},
      useful_symbols_{std::move(outputs)} {
  for (Marks marks{varied_, varied_symbols_}; std::exchange(marks.grew, false);) {
    for (const Id id : kernel.nodes.keys())
      flows(id, [&marks](auto from, auto to) { marks.spread(from, to); });
  }
  for (Marks marks{useful_, useful_symbols_}; std::exchange(marks.grew, false);) {
    for (const Id id : kernel.nodes.keys().reversed())
      flows(id, [&marks](auto from, auto to) { marks.spread(to, from); });
  }
  for (const Id id : kernel.nodes.keys()) {
    if (kernel[id].op != Op::bitcast || !(*this)[id]) continue;
    throw KernelError{kernel.locate(id),
                      "no gradient can pass through a float's bits; if none is wanted, use "
                      "stop_grad on the float"};
  }
}

}  // namespace fetchop
