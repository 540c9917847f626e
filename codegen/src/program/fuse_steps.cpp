#include <algorithm>

#include "program/passes.hpp"

namespace fetchop {
namespace {

/// The steps do not depend on each other, unless one work-item runs them all.
void fuse(Editor& editor, std::span<const Program::Step> steps, Phase phase) {
  std::vector<std::pair<Rewriter, IrValue>> parts;

  for (const Program::Step& step : steps) {
    const KernelData& kernel = *step.kernel;
    Rewriter from = editor.import(kernel);
    const IrValue groups =
        IrValue{editor.ir(), from[kernel[kernel.axes[0]][0]]}.to(editor.index_type());
    parts.emplace_back(std::move(from), groups);
    editor.remove(kernel);
  }
  IrValue most = editor.on_host(parts.front().second);
  for (const auto& [from, groups] : parts) {
    const IrValue formula = editor.on_host(groups);
    if (Id{formula} != Id{most}) most = most.at_least(formula);
  }
  const IrValue groups = editor.derive(steps.front().name + "_groups", most);
  const Grid::Mapping mapping =
      steps.front().kernel->lanes() == 1 ? Grid::Mapping::chunks : Grid::Mapping::strided;
  editor.add_step(phase, groups, mapping, [&](const Grid& grid) {
    for (auto& part : parts) {
      Rewriter& from = part.first;
      editor.enter(from, grid);
      const bool has_all_groups = Id{part.second} == Id{groups};
      when(has_all_groups ? truth(editor.ir(), true) : grid.group < part.second,
           [&] { from.replay(from.source().body()); });
    }
  });
}

}  // namespace

Program fuse_steps(const Program& program, const Lowering& lowering) {
  if (program.steps.size() == 1) return program;
  Editor editor{program, lowering};
  if (lowering.schedule.distribution == Distribution::serial) {
    fuse(editor, program.steps, Phase::main);
    return editor.finish();
  }
  for (auto first = program.steps.begin(); first != program.steps.end();) {
    const auto last = std::find_if(first, program.steps.end(), [&](const Program::Step& step) {
      return step.name != first->name || step.kernel->lanes() != first->kernel->lanes();
    });
    const auto phase = std::ranges::find(phase_names, first->name) - phase_names.begin();
    if (last - first > 1) fuse(editor, {first, last}, static_cast<Phase>(phase));
    first = last;
  }
  return editor.finish();
}

}  // namespace fetchop
