#include <algorithm>

#include "fetchop/expr/term.hpp"
#include "program/passes.hpp"

namespace fetchop {
namespace {

/// Those that read or write it, which checking an index list or locating a cell does not.
std::vector<Id> accesses_to(const KernelData& kernel, SymbolId array) {
  return find_nodes(kernel.body(), [&](Id id) {
    const Op op = kernel[id].op;
    return is_access(op) && op != Op::touch && op != Op::locate && kernel.array_of(id) == array;
  });
}

/// Whether the array has exactly one element for each item, which no other item touches.
bool mirrors_domain(const KernelData& kernel, SymbolId array, std::span<const Id> accesses) {
  const Symbol& symbol = kernel[array];
  if (symbol.type.is_exact() || symbol.jagged || kernel.has_groups() ||
      symbol.rank() != kernel.axes.size())
    return false;
  for (std::size_t at = 0; at < kernel.axes.size(); ++at) {
    const Id axis = kernel.axes[at];
    const auto is_own = [&](Id access) { return kernel[kernel[access][0]][at] == axis; };
    if (kernel[axis][0] != symbol.extents[at] || !std::ranges::all_of(accesses, is_own))
      return false;
  }
  return true;
}

bool can_fill_own_element(const KernelData& kernel, SymbolId array, const Lowering& lowering) {
  const ArrayEffects& effects = lowering.analysis.effects[array];
  const std::vector<Id> accesses = accesses_to(kernel, array);
  // A later pass may move an atomic that is still shared, or a load of what the body only reads.
  const bool may_move = std::ranges::any_of(accesses, [&](Id id) {
    return kernel[id].op == Op::atomic || kernel[id].op == Op::update
               ? sharing_of(kernel[id]) == Sharing::shared
               : !effects.is_written();
  });
  const bool has_shadow = std::ranges::count(lowering.analysis.shadows, array, &Shadow::array) > 0;
  return !may_move && !has_shadow && lowering.schedule.arrays[array].layout.distinct &&
         mirrors_domain(kernel, array, accesses);
}

/// The components that an item stores before it does anything else with the array.
std::vector<Id> overwritten_addresses(Rewriter& from, SymbolId array) {
  const KernelData& kernel = from.source();
  std::vector<Id> addresses;
  for (const Id id : kernel.body()) {
    const Node& node = kernel[id];
    if (node.op == Op::return_) break;
    if (!is_access(node.op) || kernel.array_of(id) != array) continue;
    if (node.op != Op::store || node.scope != kernel.launch) break;
    const auto is_known = [&](Id index) { return index < kernel.body().first; };
    if (std::ranges::all_of(kernel[node[0]].operands(), is_known))
      addresses.push_back(from.copy(node[0]));
  }
  return addresses;
}

void fill(Editor& editor, const Grid& grid, SymbolId array, const Editor::InitialValue& initial) {
  const Symbol symbol = editor.ir().kernel()[array];
  editor.ir().at(symbol.position);
  // Racing stores of one value are harmless, but a race detector reports them.
  const bool must_exchange =
      editor.analysis.target.is_simulator && !editor.schedule.arrays[array].layout.distinct &&
      symbol.type.scalar != Scalar::boolean && editor.schedule.distribution != Distribution::serial;
  const auto visit = [&](Reference first, IrValue number) {
    const Components value = initial(number);
    const Element cell = Element::at(editor.ir(), first.place(), cell_width(symbol));
    if (!must_exchange) return cell.set(value);
    for (std::size_t at = 0; at < value.size(); ++at) cell[at].atomic(AtomicOp::xchg, {value[at]});
  };
  editor.sweep_cells(grid, array, visit, true);
}

}  // namespace

Program fill_own_elements(const Program& program, const Lowering& lowering) {
  const KernelData& kernel = main_of(program);
  KernelData signature = *program.signature;
  std::vector<SymbolId> arrays;
  for (const SymbolId id : lowering.analysis.kernel.symbols.keys()) {
    if (signature[id].role != Role::out || signature[id].contents.empty() ||
        !can_fill_own_element(kernel, id, lowering))
      continue;
    signature.symbols[id].contents.clear();
    arrays.push_back(id);
  }
  if (arrays.empty()) return program;

  Rewriter from{kernel};
  IrBuilder& ir = from.ir();
  from.replay_prelude();
  from.replay({kernel.launch, kernel.body().first});
  for (const SymbolId array : arrays) {
    const Term element = term::address(ir, array, ir.kernel().axes);
    const std::vector<Id> overwritten = overwritten_addresses(from, array);
    for (std::size_t at = 0; at < element.ids().size(); ++at) {
      if (std::ranges::count(overwritten, element[at]) == 0)
        ir.store(element[at], ir.constant(kernel[array].contents[at]));
    }
  }
  from.replay({kernel.body().first, kernel.nodes.next_key()});
  Program filled{Kernel{std::move(signature)}, program.steps};
  filled.steps.front().kernel = ir.finish();
  return filled;
}

Program fill_outputs(const Program& program, const Lowering& lowering) {
  Editor editor{program, lowering};
  std::vector<std::pair<SymbolId, Editor::InitialValue>> in_main;
  for (const SymbolId array : lowering.analysis.kernel.symbols.keys()) {
    const Editor::InitialValue initial = editor.take_over_fill(array);
    if (!initial) continue;
    // Without workers, the main step may have no groups, or ones that return early.
    if (lowering.schedule.has_workers() && lowering.analysis.effects[array].is_reduction() &&
        accesses_to(editor.main, array).empty()) {
      in_main.emplace_back(array, initial);
      continue;
    }
    editor.add_sweep(Phase::fill, editor.cells(array),
                     [&](const Grid& grid) { fill(editor, grid, array, initial); });
  }
  if (in_main.empty()) return editor.finish();
  editor.rewrite_main([&](Rewriter& from, const Grid& grid) {
    from.replay(editor.main.body());
    for (const auto& [array, initial] : in_main) fill(editor, grid, array, initial);
  });
  return editor.finish();
}

}  // namespace fetchop
