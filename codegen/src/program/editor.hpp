#pragma once

#include "analysis/analysis.hpp"
#include "emit/element.hpp"
#include "emit/grid.hpp"
#include "emit/statements.hpp"
#include "fetchop/expr/program.hpp"

namespace fetchop {

/// What a step of a lowered program is for. Steps run in this order, and are named after it.
enum class Phase : u8 {
  fill,    ///< sets `out` arrays and scratch
  count,   ///< adds up what tickets will take
  scan,    ///< turns those totals into first tickets
  main,    ///< runs the items
  merge,   ///< brings accumulators into their arrays
  spills,  ///< brings in what was spilled from the accumulators
  settle,  ///< brings shadows into their arrays
};
inline constexpr auto phase_names =
    std::to_array<std::string_view>({"fill", "count", "scan", "main", "merge", "spills", "settle"});

/// What all passes of one lowering know.
struct Lowering {
  const Analysis& analysis;
  const Schedule& schedule;
};

using Pass = Program(const Program&, const Lowering&);

/// The kernel of the one step that runs the items.
const KernelData& main_of(const Program& program);
/// The program with each step's kernel passed through `rewrite`, which adds no scalar or scratch.
Program with_each_kernel(Program program, const std::function<Kernel(const Kernel&)>& rewrite);

/// Makes the next program from one, for a pass that adds scratch, scalars or steps.
///
/// Between steps, `ir()` builds the signature, which the host evaluates. Values made there can be
/// used in every step that is added or rewritten afterwards. Each step is a one-dimensional
/// `groups ... lanes` kernel.
class Editor {
 public:
  Editor(const Program& program, const Lowering& lowering);
  Editor(const Editor&) = delete;
  Editor& operator=(const Editor&) = delete;
  ~Editor() = default;

  const Analysis& analysis;
  const Schedule& schedule;
  const MachineModel& model;
  /// The main step as it was before the pass.
  const KernelData& main;

  IrBuilder& ir() { return ir_; }
  /// The edited program. The editor is spent afterwards.
  Program finish();

  // Sizes.
  [[nodiscard]] Scalar index_type() const { return schedule.narrow ? Scalar::i32 : Scalar::i64; }
  IrValue number(i64 value) { return integer(ir_, value, index_type()); }
  /// The most that each axis of the user's launch can be.
  std::vector<IrValue> caps();
  /// The most items that a launch can have.
  IrValue items() { return product(caps()); }
  /// The groups that share out the user's launch, for use in the steps.
  IrValue groups_for_items();
  /// The groups of the main step, which has that many for each window.
  IrValue main_groups();

  // Arrays.
  /// The extents over which an array's cells are numbered, in row-major order.
  std::vector<IrValue> extents(SymbolId array);
  IrValue cells(SymbolId array) { return product(extents(array)); }
  /// The number of the cell that an address with all its indices points to.
  IrValue cell_number(Id address, std::optional<Scalar> type = {});
  /// The inverse. It refers to the cell's first component.
  Reference cell_at(SymbolId array, IrValue number);
  /// Visits the cells of an array, each with its number. Of a jagged array it visits the rectangle
  /// around the rows, unless `within_rows`.
  void sweep_cells(const Grid& grid, SymbolId array,
                   const std::function<void(Reference, IrValue)>& visit, bool within_rows = false);
  /// A name for something that serves the array.
  [[nodiscard]] std::string name(SymbolId array, const char* suffix) const {
    return ir_.kernel()[array].name + suffix;
  }

  /// Gives the initial value of a cell, by its number.
  using InitialValue = std::function<Components(IrValue cell)>;
  /// Makes the caller responsible for setting an `out` array. Returns an empty function if the
  /// array need not be set, or another pass has seen to it.
  InitialValue take_over_fill(SymbolId array);

  // New symbols.
  /// A scalar that the host computes, for use in the steps.
  IrValue derive(const std::string& name, IrValue formula);
  /// The formula of such a scalar, for further arithmetic on the host.
  IrValue on_host(IrValue derived);
  SymbolId scratch(const std::string& name, Scalar type, IrValue size);
  /// Declares an array of constant size in the current step, with no initial content.
  SymbolId declare(const std::string& name, Role role, Scalar type, i64 size);

  // Steps.
  using Emit = std::function<void(const Grid&)>;
  using Replay = std::function<void(Rewriter&, const Grid&)>;

  void add_step(Phase phase, IrValue groups, Grid::Mapping mapping, const Emit& emit);
  /// Adds a step that visits so many cells, and has as many groups as that is worth.
  void add_sweep(Phase phase, IrValue cells, const Emit& emit);
  /// How many groups share a domain that needs no accumulators, and how they do.
  IrValue groups_for(IrValue points);
  [[nodiscard]] Grid::Mapping plain_mapping() const;
  /// How the work-items of a step with any number of groups share a domain.
  [[nodiscard]] Grid::Mapping looping_mapping() const;

  /// Makes what comes before a step's launch available, and returns a rewriter for its body.
  Rewriter import(const KernelData& step);
  /// Readies an imported step to be replayed in the current one, whose grid stands for its own.
  void enter(Rewriter& from, const Grid& grid);
  /// Replaces the body of a step of the old program with what `replay` makes of it.
  void rewrite(const KernelData& step, const Replay& replay);
  void rewrite_main(const Replay& replay) { rewrite(main, replay); }
  /// Takes a step of the old program out of the new one.
  void remove(const KernelData& step);

 private:
  Kernel build(IrValue groups, Grid::Mapping mapping, const Emit& emit);
  std::vector<Program::Step>::iterator find(const KernelData& step);

  IrBuilder ir_;
  Rewriter from_signature_;
  std::vector<Program::Step> steps_;
};

}  // namespace fetchop
