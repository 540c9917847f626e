#include "program/editor.hpp"

#include <algorithm>

namespace fetchop {
namespace {

std::string_view name_of(Phase phase) { return phase_names[static_cast<u8>(phase)]; }

bool is_declared(const Symbol& symbol) {
  return symbol.role == Role::private_ || symbol.role == Role::local;
}

}  // namespace

const KernelData& main_of(const Program& program) {
  return *std::ranges::find(program.steps, name_of(Phase::main), &Program::Step::name)->kernel;
}

Program with_each_kernel(Program program, const std::function<Kernel(const Kernel&)>& rewrite) {
  for (Program::Step& step : program.steps) step.kernel = rewrite(step.kernel);
  return program;
}

Editor::Editor(const Program& program, const Lowering& lowering)
    : analysis{lowering.analysis},
      schedule{lowering.schedule},
      model{analysis.model()},
      main{main_of(program)},
      ir_{IrBuilder::successor(*program.signature)},
      from_signature_{*program.signature, ir_},
      steps_{program.steps} {
  from_signature_.replay_prelude();
  from_signature_.move_to(program.signature->launch);
}

Program Editor::finish() {
  const KernelData& signature = from_signature_.source();
  from_signature_.replay({signature.launch, signature.nodes.next_key()});
  return {ir_.finish(), std::move(steps_)};
}

std::vector<IrValue> Editor::caps() {
  const KernelData& signature = from_signature_.source();
  std::vector<IrValue> sizes;
  for (const Id axis : signature.axes)
    sizes.push_back(IrValue{ir_, from_signature_[signature[axis][1]]}.to(index_type()));
  return sizes;
}

IrValue Editor::groups_for_items() {
  const auto among_workers = [this](IrValue shares) {
    return shares.at_least(1).at_most(analysis.max_workers());
  };
  IrValue groups;
  if (analysis.kernel.has_groups()) {
    std::vector<IrValue> sizes = caps();
    while (analysis.kernel[analysis.kernel.axes[sizes.size() - 1]].axis() == Axis::lane)
      sizes.pop_back();
    groups = schedule.has_workers() ? among_workers(product(sizes)) : product(sizes);
  } else if (schedule.distribution == Distribution::columns) {
    groups = among_workers(caps().back() / schedule.column_grain);
  } else {
    groups = schedule.has_workers() ? among_workers(items().ceil_div(analysis.grain()))
                                    : groups_for(items());
  }
  return derive(schedule.windowed ? "workers" : "groups", groups);
}

IrValue Editor::main_groups() {
  return IrValue{ir_, import(main)[main[main.axes[0]][0]]}.to(index_type());
}

std::vector<IrValue> Editor::extents(SymbolId array) {
  const Symbol& symbol = ir_.kernel()[array];
  std::vector<Id> ids = symbol.extents;
  if (cell_width(symbol) > 1) ids.resize(symbol.rank());
  std::vector<IrValue> sizes;
  for (const Id extent : ids) sizes.push_back(IrValue{ir_, extent}.to(index_type()));
  return sizes;
}

IrValue Editor::cell_number(Id address, std::optional<Scalar> type) {
  const Node node = ir_.kernel()[address];
  const std::vector<IrValue> sizes = extents(node.symbol);
  std::vector<IrValue> indices = operands_of(ir_, node);
  indices.resize(std::min(indices.size(), sizes.size()));
  return row_major(indices, sizes, type.value_or(index_type()));
}

namespace {

/// The indices of components that the caller has left out are 0.
Reference first_component(SymbolId array, std::span<const IrValue> indices) {
  IrBuilder& ir = indices.front().ir();
  std::vector<Id> ids(indices.begin(), indices.end());
  while (ids.size() < ir.kernel()[array].extents.size()) ids.push_back(ir.literal(0, Scalar::i64));
  return {ir, ir.address(array, ids)};
}

}  // namespace

Reference Editor::cell_at(SymbolId array, IrValue number) {
  if (schedule.arrays[array].layout.is_contiguous())
    return Reference::at(array, number * cell_width(ir_.kernel()[array]));
  return first_component(array, unravel(number.to(index_type()), extents(array)));
}

void Editor::sweep_cells(const Grid& grid, SymbolId array,
                         const std::function<void(Reference, IrValue)>& visit, bool within_rows) {
  std::vector<IrValue> sizes = extents(array);
  if (schedule.arrays[array].layout.is_contiguous()) {
    return grid.sweep(
        std::array{product(sizes)},
        [&](std::span<const IrValue> cell) { visit(cell_at(array, cell[0]), cell[0]); }, "cell");
  }
  const auto visit_at = [&](std::span<const IrValue> indices) {
    const Reference cell = first_component(array, indices);
    visit(cell, row_major(indices, sizes, index_type()));
  };
  if (!within_rows || !ir_.kernel()[array].jagged) return grid.sweep(sizes, visit_at);
  grid.sweep(
      std::span{sizes}.first(1),
      [&](std::span<const IrValue> row) {
        std::vector<IrValue> inner(sizes.begin() + 1, sizes.end());
        inner.front() = IrValue{ir_, ir_.row_length(array, row[0])}.to(index_type());
        count("at", product(inner), [&](IrValue at) {
          std::vector<IrValue> indices = unravel(at, inner);
          indices.insert(indices.begin(), row[0]);
          visit_at(indices);
        });
      },
      "row");
}

Editor::InitialValue Editor::take_over_fill(SymbolId array) {
  Symbol& symbol = ir_.edit(array);
  if (symbol.role != Role::out || symbol.contents.empty()) return {};
  return [contents = std::exchange(symbol.contents, {}),
          is_wide = cell_width(symbol) > 1](IrValue cell) {
    Components all;
    for (const Constant component : contents) all.push_back(constant(cell.ir(), component));
    if (is_wide) return all;
    // Each component of an element is a cell by itself.
    IrValue value = all.front();
    for (std::size_t at = 1; at < all.size(); ++at) {
      if (contents[at] != contents.front())
        value = (cell % std::ssize(all)).equals(static_cast<i64>(at)).pick(all[at], value);
    }
    return Components{value};
  };
}

IrValue Editor::derive(const std::string& name, IrValue formula) {
  if (formula.fixed()) return formula;
  const auto& symbols = ir_.kernel().symbols;
  std::string unique = name;
  int namesakes = 1;
  for (const SymbolId id : symbols.keys()) {
    if (symbols[id].role != Role::derived || symbols[id].name != unique) continue;
    if (symbols[id].value == formula) return {ir_, ir_.parameter(id)};
    unique = name + std::to_string(++namesakes);
  }
  const SymbolId symbol = ir_.add_symbol(unique, Role::derived, Type{formula.type()});
  ir_.edit(symbol).value = formula;
  return {ir_, ir_.parameter(symbol)};
}

IrValue Editor::on_host(IrValue derived) {
  const Node& node = ir_.kernel()[derived];
  return node.op == Op::parameter ? IrValue{ir_, ir_.kernel()[node.symbol].value} : derived;
}

SymbolId Editor::scratch(const std::string& name, Scalar type, IrValue size) {
  const SymbolId symbol = ir_.add_symbol(name, Role::scratch, Type{type});
  ir_.edit(symbol).extents = {size};
  return symbol;
}

SymbolId Editor::declare(const std::string& name, Role role, Scalar type, i64 size) {
  const SymbolId symbol = ir_.add_symbol(name, role, Type{type});
  const IrValue extent = number(size);
  ir_.edit(symbol).extents = {extent};
  ir_.declare(symbol, Hint::uninitialised);
  return symbol;
}

IrValue Editor::groups_for(IrValue points) {
  if (schedule.distribution == Distribution::serial) return number(1);
  if (analysis.runs_in_chunks()) {
    // Loops make the items unequal, which takes still more chunks to even out.
    return points.at_most(analysis.target.compute_units * model.chunks_per_core *
                          (analysis.has_loops() ? model.chunks_per_core : 1));
  }
  const IrValue groups = points.ceil_div(analysis.lanes);
  return schedule.narrow ? groups : groups.at_most(model.max_groups);
}

Grid::Mapping Editor::plain_mapping() const {
  return schedule.narrow ? Grid::Mapping::one_each : looping_mapping();
}

Grid::Mapping Editor::looping_mapping() const {
  return analysis.runs_in_chunks() ? Grid::Mapping::chunks : Grid::Mapping::strided;
}

Kernel Editor::build(IrValue groups, Grid::Mapping mapping, const Emit& emit) {
  IrBuilder signature_so_far = ir_;
  const i64 lanes = mapping == Grid::Mapping::chunks ? 1 : analysis.lanes;
  const std::array<Id, 1> group_bound{groups};
  const std::array<Id, 1> lane_bound{number(lanes)};
  const std::vector<Id> axes = ir_.begin_groups(group_bound, lane_bound);
  const IrValue group =
      groups.fixed() == 1 ? number(0) : IrValue{ir_, axes[0]}.to(index_type()).named("group");
  const IrValue lane =
      lanes == 1 ? number(0) : IrValue{ir_, axes[1]}.to(index_type()).named("lane");
  emit({mapping, group, groups, lane, lanes});
  ir_.end();
  Kernel built = ir_.finish();
  ir_ = std::move(signature_so_far);
  return built;
}

void Editor::add_step(Phase phase, IrValue groups, Grid::Mapping mapping, const Emit& emit) {
  const auto comes_later = [phase](const Program::Step& step) {
    return std::ranges::find(phase_names, step.name) - phase_names.begin() > static_cast<u8>(phase);
  };
  Kernel kernel = build(groups, mapping, emit);
  steps_.insert(std::ranges::find_if(steps_, comes_later),
                {std::string{name_of(phase)}, std::move(kernel)});
}

void Editor::add_sweep(Phase phase, IrValue cells, const Emit& emit) {
  const IrValue points =
      analysis.runs_in_chunks() ? cells.ceil_div(model.min_cells_per_core) : cells;
  add_step(phase, derive(std::string{name_of(phase)} + "_groups", groups_for(points)),
           plain_mapping(), emit);
}

Rewriter Editor::import(const KernelData& step) {
  Rewriter from{step, ir_};
  // The signature has made these checks already.
  from.replay(step.prelude(), [&](Id id) {
    return step[id].op == Op::check ? std::optional{Id::none} : std::nullopt;
  });
  from.move_to(step.launch);
  return from;
}

void Editor::enter(Rewriter& from, const Grid& grid) {
  const KernelData& step = from.source();
  const KernelData& signature = from_signature_.source();
  // The arrays that passes have declared in a step follow the symbols that the signature had then.
  for (const SymbolId id : step.symbols.keys()) {
    const bool is_shared = signature.symbols.keys().contains(id) && is_declared(signature[id]);
    if (!is_declared(step[id]) || is_shared) continue;
    Symbol own = step[id];
    for (Id& extent : own.extents) extent = from[extent];
    const SymbolId image = ir_.add_symbol(own.name, own.role, own.type);
    ir_.edit(image) = std::move(own);
    from.bind(id, image);
  }
  from.bind(step.axes.front(), grid.group.to(Scalar::i64));
  from.bind(step.axes.back(), grid.lane.to(Scalar::i64));
}

std::vector<Program::Step>::iterator Editor::find(const KernelData& step) {
  return std::ranges::find(steps_, &step, [](const Program::Step& kept) { return &*kept.kernel; });
}

void Editor::rewrite(const KernelData& step, const Replay& replay) {
  Rewriter from = import(step);
  const IrValue groups = IrValue{ir_, from[step[step.axes[0]][0]]}.to(index_type());
  const Grid::Mapping mapping = step.lanes() == 1 ? Grid::Mapping::chunks : Grid::Mapping::strided;
  find(step)->kernel = build(groups, mapping, [&](const Grid& grid) {
    enter(from, grid);
    replay(from, grid);
  });
}

void Editor::remove(const KernelData& step) { steps_.erase(find(step)); }

}  // namespace fetchop
