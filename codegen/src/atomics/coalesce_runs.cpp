#include <algorithm>
#include <map>

#include "atomics/accumulator.hpp"
#include "atomics/passes.hpp"
#include "loops/blocks.hpp"
#include "loops/fission.hpp"

namespace fetchop {
namespace {

/// Whether a loop of the user's lies between an update and the loop over items or blocks.
bool is_in_inner_loop(const KernelData& kernel, Id update, Id loop) {
  const Id innermost = kernel.loop_around(update);
  return innermost != loop && !has_hint(kernel[innermost], Hint::places);
}

/// The updates of a loop that are worth a register: those of private copies, unless each goes to
/// the next cell of a row.
std::vector<Id> find_candidates(const Editor& editor, const Lowering& lowering, Id loop) {
  const KernelData& kernel = editor.main;
  std::vector<Id> all;
  if (std::ssize(kernel.inside(loop)) > editor.model.max_blocked_nodes) return all;
  for (const SymbolId array : arrays_with(lowering, Strategy::private_copies)) {
    std::vector<Id> updates = atomics_on(kernel, array, kernel.inside(loop));
    // There a run could take any number of operands, and drift before a spill sees it.
    if (editor.schedule.arrays[array].summation == Summation::spilled)
      std::erase_if(updates, [&](Id update) { return is_in_inner_loop(kernel, update, loop); });
    if (std::ssize(updates) <= editor.model.max_specialised_updates &&
        editor.analysis.row_counters[array] == Id::none)
      all.insert(all.end(), updates.begin(), updates.end());
  }
  return all;
}

/// Splits a loop over items or blocks into *stretches*. Each starts in a form for repeating keys,
/// which counts how often the cell changes. A few items of that form are thus the sample that picks
/// the form for the rest.
class SampledLoop {
 public:
  SampledLoop(Editor& editor, Rewriter& from, Id loop, std::vector<Id> updates)
      : editor_{editor},
        model_{editor.model},
        ir_{editor.ir()},
        from_{from},
        kernel_{from.source()},
        loop_{loop},
        updates_{std::move(updates)} {}

  /// Declares what lasts from one stretch to the next, before any loop. Each run starts at a spare
  /// cell, so that it can be flushed like any other.
  void open() {
    repeating_ = Reference::variable("repeating", truth(ir_, false));
    for (const Id update : updates_) {
      const SymbolId array = kernel_.array_of(update);
      runs_[update].cell = Reference::variable(editor_.name(array, "_cell"), editor_.cells(array));
    }
  }

  void emit() {
    const std::vector<IrValue> bounds = operands_of(ir_, from_.translated(loop_));
    const i64 length = std::max(model_.stretch_items, model_.block_items);
    const std::string_view name = counter_name(kernel_, loop_);
    count("stretch", bounds[0], bounds[1], bounds[1].like(length), [&](IrValue stretch) {
      const IrValue end = (stretch + length).at_most(bounds[1]).named("stretch_end");
      const IrValue first_block_end = (stretch + model_.block_items).at_most(end);
      const IrValue sample_end = repeating_.get().pick(end, first_block_end).named("sample_end");
      start_runs(sample_end - stretch);
      count(name, stretch, sample_end, bounds[2],
            [&](IrValue counter) { coalesced_trip(counter); });
      for (const Id update : updates_) flush(update);
      repeating_.set(changes_.get() * model_.min_run <= made_.get());
      count(name, sample_end, end, bounds[2],
            [&](IrValue counter) { replay_trip(from_, loop_, counter); });
    });
  }

 private:
  /// Updates to one cell that have not reached its partial yet.
  struct Run {
    Reference cell;
    Element total;
  };

  [[nodiscard]] const Monoid& monoid_of(Id update) const { return *kernel_.monoid_of(update); }

  /// A run ends with its stretch, which keeps a float total from drifting.
  void start_runs(IrValue items) {
    const auto once_an_item = std::ranges::count_if(
        updates_, [this](Id update) { return !is_in_inner_loop(kernel_, update, loop_); });
    changes_ = Reference::variable("changes", editor_.number(-std::ssize(updates_)));
    made_ = Reference::variable("updates", items * once_an_item);
    for (const Id update : updates_) {
      const SymbolId array = kernel_.array_of(update);
      runs_[update].total =
          Element::variable(editor_.name(array, "_run"), identity(ir_, monoid_of(update)));
    }
  }

  void flush(Id update) {
    const Run& run = runs_.at(update);
    const Reference partial =
        partial_of(kernel_.array_of(update), run.cell.get(), kernel_[update].type);
    emit_atomic(partial, kernel_[update].atomic(), run.total.get(), Sharing::exclusive);
  }

  void add_to_run(Id update, IrValue leaves_run, IrValue cell, const Components& operand) {
    const Run& run = runs_.at(update);
    when(leaves_run, [&] {
      flush(update);
      run.cell.set(cell.to(editor_.index_type()));
      run.total.set(identity(ir_, monoid_of(update)));
      changes_.set(changes_.get() + 1);
    });
    accumulate(monoid_of(update), run.total, operand);
  }

  void coalesced_trip(IrValue counter) {
    const auto in_blocks = [this](Id id) {
      if (!has_hint(kernel_[id], Hint::places) || !Fission::is_possible(editor_, id)) return false;
      commit(Fission{editor_, from_, id});
      return true;
    };
    from_.bind(loop_, counter);
    replay_replacing(from_, kernel_.inside(loop_), in_blocks, [this](Id id) -> std::optional<Id> {
      if (!runs_.contains(id)) return std::nullopt;
      const Node atomic = from_.translated(id);
      const IrValue cell = cell_of_partial(ir_, atomic);
      add_to_run(id, cell.differs(runs_.at(id).cell.get()), cell, operand_of(ir_, atomic));
      if (is_in_inner_loop(kernel_, id, loop_)) made_.set(made_.get() + 1);
      return Id::none;
    });
    from_.move_to(loop_);
  }

  void commit(const Fission& block) {
    for (const Id update : updates_) commit_run(block, update);
    if (block.updates().size() == updates_.size()) return;
    // To later passes, the other updates are a block like any other.
    const auto commit_others = [&](IrValue place) {
      for (const Id update : block.updates()) {
        if (runs_.contains(update)) continue;
        const IrValue cell = block.cell(update, place);
        when(block.is_made(update, cell),
             [&] { block.commit(update, cell, block.operand(update, place)); });
      }
    };
    block.each_place(commit_others, Hint::places);
  }

  /// A block that has one cell throughout is folded by vector code.
  void commit_run(const Fission& block, Id update) {
    const auto leaves_run = [&](IrValue cell) {
      const IrValue differs = cell.differs(runs_.at(update).cell.get().to(Scalar::u32));
      return differs & block.is_made(update, cell);
    };
    const Reference strays = Reference::variable("strays", integer(ir_, 0, Scalar::u32));
    block.each_place(
        [&](IrValue place) {
          const IrValue is_stray = leaves_run(block.cell(update, place));
          strays.set(strays.get() | is_stray.to(Scalar::u32));
        },
        Hint::no_unroll);
    const auto one_by_one = [&] {
      block.each_place([&](IrValue place) {
        const IrValue cell = block.cell(update, place);
        const IrValue leaves = leaves_run(cell);
        add_to_run(update, leaves, cell, block.operand_or_identity(update, place));
      });
    };
    when(strays.get().equals(0), [&] { fold(block, update); }, one_by_one);
  }

  void fold(const Fission& block, Id update) {
    const Monoid& monoid = monoid_of(update);
    const Element& total = runs_.at(update).total;
    const auto operand_at = [&](IrValue place) { return block.operand_or_identity(update, place); };
    if (is_integer(monoid.type.scalar) && !monoid.function) {
      return block.each_place([&](IrValue place) { accumulate(monoid, total, operand_at(place)); },
                              Hint::no_unroll);
    }
    // The compiler regroups only integer arithmetic by itself. So halves of the block are combined
    // with each other, which is a plain loop, until one value is left.
    const i64 half = model_.block_items / 2;
    if (half == 0) return accumulate(monoid, total, operand_at(editor_.number(0)));
    const i64 lanes = std::min(half, model_.vector_bytes / 4);
    const PrivateElements folded{editor_, "folded", monoid, lanes};
    const auto fold_lane = [&](IrValue lane) {
      const Element sum = Element::variable("sum", operand_at(lane));
      count(
          "first", editor_.number(lanes), editor_.number(model_.block_items), editor_.number(lanes),
          [&](IrValue first) { accumulate(monoid, sum, operand_at(first + lane)); }, Hint::unroll);
      folded.at(lane).set(sum.get());
    };
    count("lane", editor_.number(lanes), fold_lane, Hint::no_unroll);
    for (i64 left = lanes / 2; left > 0; left /= 2) {
      count(
          "lane", editor_.number(left),
          [&](IrValue lane) { accumulate(monoid, folded.at(lane), folded.at(lane + left).get()); },
          Hint::unroll);
    }
    accumulate(monoid, total, folded.at(editor_.number(0)).get());
  }

  Editor& editor_;
  const MachineModel& model_;
  IrBuilder& ir_;
  Rewriter& from_;
  const KernelData& kernel_;
  Id loop_;
  std::vector<Id> updates_;
  std::map<Id, Run> runs_;
  /// Whether keys have repeated in the stretch before.
  Reference repeating_;
  /// In the current sample: how often a cell has changed, and how many updates there were.
  Reference changes_;
  Reference made_;
};

}  // namespace

Program coalesce_runs(const Program& program, const Lowering& lowering) {
  if (arrays_with(lowering, Strategy::private_copies).empty() ||
      !lowering.schedule.runs(LoopPass::runs))
    return program;
  Editor editor{program, lowering};
  const KernelData& kernel = editor.main;
  std::map<Id, std::vector<Id>> updates;
  for (const Id id : kernel.body()) {
    if (!has_hint(kernel[id], Hint::items) && !has_hint(kernel[id], Hint::blocks)) continue;
    if (std::vector<Id> found = find_candidates(editor, lowering, id); !found.empty())
      updates[id] = std::move(found);
  }
  if (updates.empty()) return program;
  editor.rewrite_main([&](Rewriter& from, const Grid& /*grid*/) {
    std::map<Id, SampledLoop> loops;
    for (const auto& [loop, own] : updates)
      loops.try_emplace(loop, editor, from, loop, own).first->second.open();
    replay_replacing(from, kernel.body(), [&](Id id) {
      if (loops.contains(id)) loops.at(id).emit();
      return loops.contains(id);
    });
  });
  return editor.finish();
}

}  // namespace fetchop
