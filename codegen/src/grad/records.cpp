#include "records.hpp"

#include <algorithm>

#include "emit/ir_value.hpp"
#include "fetchop/compiler/parameters.hpp"

namespace fetchop {
namespace {

Id recorded_value(const KernelData& kernel, Id id) {
  return records_operand(kernel[id]) ? kernel[id][1] : id;
}

/// The axes and the loops around a node, outermost first. Empty if a loop's trips are not known.
std::vector<Id> counters_around(const KernelData& kernel, Id id) {
  std::vector<Id> counters = kernel.axes;
  for (Id scope = kernel[id].scope; scope != kernel.launch; scope = kernel[scope].scope) {
    const Node& node = kernel[scope];
    if (node.op == Op::update || node.op == Op::update_test || node.op == Op::loop) return {};
    if (node.op != Op::for_) continue;
    if (!is_launch_constant(kernel, std::max(node[0], node[1])) || kernel.integer(node[2]) < 1)
      return {};
    counters.insert(counters.begin() + std::ssize(kernel.axes), scope);
  }
  return counters;
}

IrValue wide(Rewriter& rewriter, Id old) {
  return IrValue{rewriter.ir(), rewriter[old]}.to(Scalar::i64);
}

IrValue values_of(Rewriter& rewriter, Id counter) {
  const Node& node = rewriter.source()[counter];
  const IrValue end = wide(rewriter, node[1]);
  return node.op == Op::index ? end : (end - wide(rewriter, node[0])).at_least(0);
}

}  // namespace

bool records_operand(const Node& node) {
  return node.op == Op::atomic && is_float(node.type) &&
         (node.atomic() == AtomicOp::min || node.atomic() == AtomicOp::max);
}

bool needs_record(const KernelData& kernel, const PerSymbol<ArrayEffects>& effects, Id id) {
  const Op op = kernel[id].op;
  if (kernel[id].is_atomic_reduce()) return false;
  if (op != Op::load) return op == Op::atomic || op == Op::update_end;
  const SymbolId array = kernel.array_of(id);
  return kernel[array].is_global() && effects.keys().contains(array) &&
         (effects[array].is_written() || kernel[array].role == Role::out);
}

Records::Records(Rewriter& rewriter, const PerSymbol<ArrayEffects>& effects) {
  const KernelData& kernel = rewriter.source();
  IrBuilder& ir = rewriter.ir();
  // A driver's vector and scalar forms of a function may differ in the last bit, and then an
  // operand that is computed again would not be seen to have won.
  const bool may_differ = std::ranges::any_of(
      kernel.nodes, [](const Node& node) { return is_library_function(node.op); });
  symbols_.first = ir.kernel().symbols.next_key();
  for (const Id id : kernel.body()) {
    if (records_operand(kernel[id]) ? !may_differ : !needs_record(kernel, effects, id)) continue;
    const std::vector<Id> counters = counters_around(kernel, id);
    if (counters.empty()) continue;
    ir.at(kernel[id].position);
    std::vector<IrValue> sizes;
    for (const Id counter : counters) sizes.push_back(values_of(rewriter, counter));
    const std::string name = free_name(ir.kernel(), "record" + std::to_string(by_node_.size()));
    by_node_[id] = ir.add_symbol(name, Role::inout, Type{kernel[id].type});
    ir.set_extents(by_node_[id], std::array<Id, 1>{product(sizes)});
  }
  symbols_.last = ir.kernel().symbols.next_key();
}

void Records::replay(Rewriter& rewriter, const std::function<bool(SymbolId)>& is_wanted) const {
  const KernelData& kernel = rewriter.source();
  for (const Id id : Keys<Id>{kernel.launch, kernel.nodes.next_key()}) {
    rewriter.replay({id, next(id)});
    const auto record = by_node_.find(id);
    if (record == by_node_.end() || !is_wanted(record->second)) continue;
    std::vector<IrValue> places;
    std::vector<IrValue> sizes;
    for (const Id counter : counters_around(kernel, id)) {
      const IrValue value = wide(rewriter, counter);
      places.push_back(
          kernel[counter].op == Op::index ? value : value - wide(rewriter, kernel[counter][0]));
      sizes.push_back(values_of(rewriter, counter));
    }
    Reference::at(record->second, row_major(places, sizes, Scalar::i64))
        .set({rewriter.ir(), rewriter[recorded_value(kernel, id)]});
  }
}

Id Records::address_for(const KernelData& kernel, Id id) const {
  Id store = next(id);
  while (is_pure(kernel[store].op) || is_read(kernel[store].op)) store = next(store);
  const bool is_its_own = kernel[store].op == Op::store && contains(kernel.array_of(store)) &&
                          kernel[store][1] == recorded_value(kernel, id);
  return is_its_own ? kernel[store][0] : Id::none;
}

}  // namespace fetchop
