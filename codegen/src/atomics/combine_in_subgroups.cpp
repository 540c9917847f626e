#include <map>

#include "atomics/accumulator.hpp"
#include "atomics/passes.hpp"
#include "atomics/tile.hpp"

namespace fetchop {
namespace {

/// An update that waits for the lanes to meet.
struct Pending {
  /// Negative while the item has not made it.
  Reference cell;
  Reference operand;
};

class SubgroupCombiner {
 public:
  SubgroupCombiner(Editor& editor, const Lowering& lowering)
      : editor_{editor}, ir_{editor.ir()}, kernel_{editor.main} {
    for (const Strategy strategy : {Strategy::combined, Strategy::local_copies}) {
      for (const SymbolId array : arrays_with(lowering, strategy)) add_updates_of(array);
    }
  }

  [[nodiscard]] bool has_work() const { return !pending_.empty(); }

  void rewrite(Rewriter& from, const Grid& grid) {
    replay_replacing(from, kernel_.body(), [&](Id id) {
      // Another pass may have made a copy of the item that only counts its tickets.
      const bool has_updates = has_hint(kernel_[id], Hint::one_item) &&
                               kernel_.inside(id).contains(pending_.begin()->first);
      if (has_updates) run_item(from, grid, id);
      return has_updates;
    });
  }

 private:
  [[nodiscard]] bool is_once_an_item(Id update) const {
    Id scope = kernel_[update].scope;
    while (!is_loop(kernel_[scope].op) && !has_hint(kernel_[scope], Hint::one_item))
      scope = kernel_[scope].scope;
    return !is_loop(kernel_[scope].op);
  }

  void add_updates_of(SymbolId array) {
    if (!subgroups_can_combine(editor_.analysis, array)) return;
    // Each holds two registers across the item.
    i64 room = editor_.model.max_specialised_updates;
    for (const Id update : atomics_on(kernel_, array, kernel_.body())) {
      if (is_once_an_item(update) && room-- > 0) pending_[update] = {};
    }
    // Lanes seldom meet in a tile that has many replicas.
    is_contended_[array] = editor_.schedule.arrays[array].tile_cells == 0
                               ? truth(ir_, true)
                               : Tile{editor_, array}.replicas < editor_.model.max_replicas / 2;
  }

  void run_item(Rewriter& from, const Grid& grid, Id block) {
    // Idle lanes differ from each other, and so never count as alike.
    for (auto& [update, pending] : pending_) {
      const SymbolId array = kernel_.array_of(update);
      pending = {Reference::variable(editor_.name(array, "_cell"), editor_.number(-1) - grid.lane),
                 Reference::variable(editor_.name(array, "_operand"),
                                     identity(ir_, *kernel_.monoid_of(update))[0])};
    }
    // A lane that faults must still meet the others.
    ir_.name(ir_.begin_block(Hint::catches_faults), "turn_done");
    from.replay(kernel_.inside(block), [&](Id id) -> std::optional<Id> {
      if (!pending_.contains(id)) return std::nullopt;
      const Node atomic = from.translated(id);
      pending_.at(id).cell.set(cell_of_partial(ir_, atomic));
      pending_.at(id).operand.set({ir_, atomic[1]});
      return Id::none;
    });
    ir_.end();
    for (const auto& entry : pending_) {
      const Node& atomic = kernel_[entry.first];
      const Pending& pending = entry.second;
      const SymbolId array = kernel_.array_of(entry.first);
      where_it_saves_work(is_contended_.at(array),
                          [&] { combine_lanes(atomic.atomic(), pending); });
      const IrValue cell = pending.cell.get();
      when(cell >= 0, [&] {
        const Reference partial = partial_of(array, cell, atomic.type);
        emit_atomic(partial, atomic.atomic(), {pending.operand.get()}, Sharing::shared);
      });
    }
  }

  IrValue collective(Collective kind, Scalar type, std::initializer_list<Id> operands) {
    Node node = Node::make(Op::subgroup, type, operands);
    node.detail = static_cast<u8>(kind);
    return {ir_, ir_.append(node)};
  }

  void combine_lanes(AtomicOp combiner, const Pending& pending) {
    const Collective fold = combiner == AtomicOp::add   ? Collective::add
                            : combiner == AtomicOp::min ? Collective::min
                                                        : Collective::max;
    const IrValue cell = pending.cell.get();
    const IrValue own = pending.operand.get();
    const IrValue is_like_first = cell.equals(collective(Collective::first, cell.type(), {cell}));
    const IrValue are_alike = collective(Collective::all, Scalar::boolean, {is_like_first});
    where_it_saves_work(are_alike, [&] {
      // A sum of signed integers must wrap.
      const IrValue operand = fold == Collective::add && is_signed(own.type()) ? own.bits() : own;
      const IrValue total = collective(fold, operand.type(), {operand}).to(own.type());
      const IrValue follows = !collective(Collective::is_leader, Scalar::boolean, {});
      pending.operand.set(are_alike.pick(total, own));
      pending.cell.set((are_alike & follows).pick(cell.like(-1), cell));
    });
  }

  /// Drivers that emulate subgroups with barriers cannot take their functions in a branch.
  void where_it_saves_work(IrValue condition, const std::function<void()>& emit) const {
    if (editor_.analysis.target.subgroups != Extension::ptx) return emit();
    when(condition, emit);
  }

  Editor& editor_;
  IrBuilder& ir_;
  const KernelData& kernel_;
  std::map<Id, Pending> pending_;
  /// Whether combining an array's updates is worth its test; the same for all lanes.
  std::map<SymbolId, IrValue> is_contended_;
};

}  // namespace

bool subgroups_can_combine(const Analysis& analysis, SymbolId array) {
  const AtomicOp combiner = Accumulator{analysis, array}.monoid().atomic;
  return analysis.has_subgroups() && !analysis.kernel.has_groups() &&
         (combiner == AtomicOp::add || combiner == AtomicOp::min || combiner == AtomicOp::max);
}

Program combine_in_subgroups(const Program& program, const Lowering& lowering) {
  if (!lowering.analysis.has_subgroups()) return program;
  Editor editor{program, lowering};
  SubgroupCombiner combiner{editor, lowering};
  if (!combiner.has_work()) return program;
  editor.rewrite_main([&](Rewriter& from, const Grid& grid) { combiner.rewrite(from, grid); });
  return editor.finish();
}

}  // namespace fetchop
