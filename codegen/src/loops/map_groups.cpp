#include "loops/item.hpp"
#include "loops/passes.hpp"

namespace fetchop {
namespace {

bool declares_local(const KernelData& kernel, Id id) {
  return kernel[id].op == Op::declare && kernel[kernel[id].symbol].role == Role::local;
}

/// The lanes zero it together. Arrays that are declared in a row share one barrier.
void zero_local(Editor& editor, const Grid& grid, Id declaration) {
  const KernelData& kernel = editor.main;
  const SymbolId array = kernel[declaration].symbol;
  const IrValue zero = constant(editor.ir(), Constant::zero(kernel[array].type.scalar));
  grid.share("at", editor.number(kernel.fixed_size(array)),
             [&](IrValue at) { Reference::at(array, at).set(zero); });
  if (!declares_local(kernel, next(declaration))) editor.ir().barrier();
}

}  // namespace

Program map_groups(const Program& program, const Lowering& lowering) {
  if (!lowering.analysis.kernel.has_groups()) return program;
  Editor editor{program, lowering};
  IrBuilder& ir = editor.ir();
  const KernelData& kernel = editor.main;
  const bool has_workers = lowering.schedule.has_workers();
  Rewriter from = editor.import(kernel);
  std::vector<IrValue> caps = editor.caps();
  caps.resize(bounds_of(editor, from, Axis::group).size());
  const IrValue total = product(caps);
  const IrValue groups = editor.groups_for_items();

  const auto run_group = [&](const Grid& grid, IrValue group) {
    std::vector<IrValue> indices = unravel(group, caps);
    const std::vector<IrValue> bounds = bounds_of(editor, from, Axis::group);
    for (std::size_t at = 0; at < bounds.size(); ++at) {
      const Node& axis = kernel[kernel.axes[at]];
      if (axis[0] != axis[1]) when(indices[at] >= bounds[at], [&] { ir.jump(Op::return_); });
    }
    for (const IrValue index : unravel(grid.lane, bounds_of(editor, from, Axis::lane)))
      indices.push_back(index);
    emit_item(editor, from, indices, !has_workers, [&](Id id) -> std::optional<Id> {
      if (!declares_local(kernel, id)) return std::nullopt;
      zero_local(editor, grid, id);
      return Id::none;
    });
  };
  editor.remove(kernel);
  editor.add_step(Phase::main, groups, Grid::Mapping::strided, [&](const Grid& grid) {
    // OpenCL C has local arrays only in a kernel's outermost scope.
    for (const Id id : kernel.body()) {
      if (declares_local(kernel, id)) ir.declare(kernel[id].symbol, Hint::uninitialised);
    }
    if (!has_workers) return run_group(grid, grid.group);
    count("turn", grid.group, total, grid.groups, [&](IrValue group) {
      run_group(grid, group);
      ir.barrier();
    });
  });
  return editor.finish();
}

}  // namespace fetchop
