#include "loops/fission.hpp"

#include <algorithm>
#include <set>

#include "analysis/slice.hpp"
#include "emit/check.hpp"
#include "loops/blocks.hpp"
#include "loops/passes.hpp"

namespace fetchop {
namespace {

std::vector<Id> nodes_with(const KernelData& kernel, Id loop, Op op) {
  return find_nodes(kernel.inside(loop), [&](Id id) { return kernel[id].op == op; });
}

bool prefetches_cells(const Editor& editor, Id id) {
  return updates_partial(editor.main, id) &&
         editor.schedule.arrays[editor.main.array_of(id)].prefetches_cells;
}

/// Buffering costs a store and a load for each update, which only vectorised arithmetic can pay
/// for.
bool has_enough_arithmetic(const Editor& editor, Id loop) {
  const KernelData& kernel = editor.main;
  const i64 price = editor.model.min_operations_per_buffered_update;
  // Leave out what only numbers the item, which includes the addition of the block's start.
  PerNode<bool> counts(kernel.nodes.size());
  i64 balance = 0;
  for (const Id id : kernel.inside(loop).reversed()) {
    const Node& node = kernel[id];
    if (node.op == Op::item || (is_pure(node.op) && !counts[id])) continue;
    for (const Id operand : node.operands()) counts[operand] = true;
    if (is_operation(node.op) && node[1] != loop) ++balance;
    if (is_library_function(node.op) && is_float(node.type))
      balance += editor.model.slow_instruction_operations;
    if (node.op == Op::convert && is_float(kernel[node[0]].type) && !is_float(node.type)) ++balance;
    // Vector code has no branch to mispredict.
    if (node.op == Op::if_) balance += price;
    if (updates_partial(kernel, id)) balance -= price;
  }
  return balance >= 0;
}

}  // namespace

bool Fission::is_possible(const Editor& editor, Id loop) {
  const KernelData& kernel = editor.main;
  if (!editor.schedule.runs(LoopPass::fission)) return false;
  std::set<Id> checked;
  for (const Id id : kernel.inside(loop)) {
    const Node& node = kernel[id];
    if (node.op == Op::row_length || node.op == Op::update || is_loop(node.op)) return false;
    if (node.op == Op::assign && node[0] < loop) return false;
    if (node.op == Op::check) {
      const CheckSubject subject = CheckSubject::of(node);
      const bool is_clamped = subject.array == SymbolId::none &&
                              subject.kind == FaultKind::component && kernel.integer(node[2]) > 0;
      if (is_clamped) continue;
      if (subject.array == SymbolId::none && subject.kind != FaultKind::nan_to_integer &&
          subject.kind != FaultKind::index_overflow)
        return false;
      checked.insert(node[1]);
    }
    if (!is_access(node.op) || updates_partial(kernel, id)) continue;
    const SymbolId array = kernel.array_of(id);
    const Layout layout =
        kernel[array].is_array_parameter() ? editor.schedule.arrays[array].layout : Layout{};
    const auto is_unproven = [&](Id index) { return checked.contains(index); };
    if (kernel[array].role == Role::scratch || layout.storage > Storage::strided ||
        layout.is_indexed() || std::ranges::any_of(kernel[node[0]].operands(), is_unproven))
      return false;
  }
  return true;
}

Fission::Fission(Editor& editor, Rewriter& from, Id loop)
    : editor_{editor},
      ir_{editor.ir()},
      from_{from},
      kernel_{from.source()},
      loop_{loop},
      updates_{find_nodes(kernel_.inside(loop),
                          [this](Id id) { return updates_partial(kernel_, id); })} {
  const std::vector<Id> checks = nodes_with(kernel_, loop, Op::check);
  if (!checks.empty()) check_slice_ = Slice{kernel_, kernel_.inside(loop), checks}.nodes();
  declare_buffers();
  const Reference failed =
      checks.empty() ? Reference{} : Reference::variable("failed", integer(ir_, 0, Scalar::u32));
  each_place([&](IrValue place) { compute(place, failed); }, Hint::no_unroll);
  if (checks.empty()) return;
  when(failed.get().differs(0),
       [&] { each_place([&](IrValue place) { find_fault(place); }, Hint::no_unroll); });
}

void Fission::declare_buffers() {
  const auto declare = [&](const std::string& name, Scalar type) {
    return editor_.declare(name, Role::private_, type, editor_.model.block_items);
  };
  for (const Id update : updates_) {
    const SymbolId array = kernel_.array_of(update);
    Buffers& buffers = buffers_[update] = {declare(editor_.name(array, "_cells"), Scalar::u32), {}};
    for (const Id component : kernel_.components_of(kernel_[update][1])) {
      buffers.operands.push_back(
          component < loop_ ? SymbolId::none
                            : declare(editor_.name(array, "_operands"), kernel_[component].type));
    }
  }
  std::set<SymbolId> own;
  for (const Id id : nodes_with(kernel_, loop_, Op::declare)) own.insert(kernel_[id].symbol);
  for (const Id id : check_slice_) {
    const Op op = kernel_[id].op;
    if (op != Op::load && op != Op::peek && op != Op::atomic) continue;
    const SymbolId array = kernel_.array_of(id);
    const bool is_constant =
        kernel_[array].role == Role::table ||
        (kernel_[array].role == Role::in && !editor_.schedule.arrays[array].layout.overlaps);
    if (!is_constant && !own.contains(array)) kept_reads_[id] = declare("kept", kernel_[id].type);
  }
}

void Fission::compute(IrValue place, const Reference& failed) {
  for (const Id update : updates_) {
    if (!is_optional(update)) continue;
    const IrValue first_spare = editor_.cells(kernel_.array_of(update)).to(Scalar::u32);
    const IrValue spare = first_spare + (place.to(Scalar::u32) & (editor_.model.padding_cells - 1));
    const Buffers& buffers = buffers_.at(update);
    Reference::at(buffers.cells, place).set(spare);
    const Components nothing = identity(ir_, *kernel_.monoid_of(update));
    for (std::size_t at = 0; at < nothing.size(); ++at) {
      if (buffers.operands[at] != SymbolId::none)
        Reference::at(buffers.operands[at], place).set(nothing[at]);
    }
  }
  replay_trip(from_, loop_, place, [&](Id id) -> std::optional<Id> {
    if (kernel_[id].op == Op::check) {
      const IrValue fails = !IrValue{ir_, from_[kernel_[id][0]]};
      failed.set(failed.get() | fails.to(Scalar::u32));
      return Id::none;
    }
    if (buffers_.contains(id)) {
      buffer(id, place);
      return Id::none;
    }
    const auto kept = kept_reads_.find(id);
    if (kept == kept_reads_.end()) return std::nullopt;
    const IrValue value{ir_, from_.copy(id)};
    Reference::at(kept->second, place).set(value);
    return value;
  });
}

void Fission::buffer(Id update, IrValue place) {
  const Buffers& buffers = buffers_.at(update);
  const IrValue number = IrValue{ir_, from_[kernel_[kernel_[update][0]][0]]}.to(Scalar::u32);
  Reference::at(buffers.cells, place).set(number);
  const Components value = operand_of(ir_, from_.translated(update));
  for (std::size_t at = 0; at < value.size(); ++at) {
    if (buffers.operands[at] != SymbolId::none)
      Reference::at(buffers.operands[at], place).set(value[at]);
  }
}

/// The same check fails again, since it sees the same values, and this time ends the work-item.
void Fission::find_fault(IrValue place) {
  from_.bind(loop_, place);
  replay_each(from_, check_slice_, [&](Id id) -> std::optional<Id> {
    const auto kept = kept_reads_.find(id);
    if (kept == kept_reads_.end()) return std::nullopt;
    return Reference::at(kept->second, place).get();
  });
  from_.move_to(loop_);
}

bool Fission::is_optional(Id update) const { return kernel_[update].scope != loop_; }

IrValue Fission::cell(Id update, IrValue place) const {
  return Reference::at(buffers_.at(update).cells, place).get();
}

IrValue Fission::is_made(Id update, IrValue cell) const {
  if (!is_optional(update)) return truth(ir_, true);
  return cell < editor_.cells(kernel_.array_of(update)).to(Scalar::u32);
}

Components Fission::operand(Id update, IrValue place) const {
  const std::vector<Id> given = kernel_.components_of(kernel_[update][1]);
  Components value;
  for (const SymbolId values : buffers_.at(update).operands) {
    value.push_back(values != SymbolId::none ? Reference::at(values, place).get()
                                             : IrValue{ir_, from_[given[value.size()]]});
  }
  return value;
}

Components Fission::operand_or_identity(Id update, IrValue place) const {
  Components value = operand(update, place);
  if (std::ranges::count(buffers_.at(update).operands, SymbolId::none) == 0) return value;
  const IrValue made = is_made(update, cell(update, place));
  return pick(made, value, identity(ir_, *kernel_.monoid_of(update)));
}

void Fission::each_place(const std::function<void(IrValue)>& visit, Hint hint) const {
  count("place", editor_.number(editor_.model.block_items), visit, hint);
}

void Fission::commit(Id update, IrValue cell, const Components& value) const {
  const Node& atomic = kernel_[update];
  const Reference partial =
      partial_of(kernel_.array_of(update), cell.to(editor_.index_type()), atomic.type);
  emit_atomic(partial, atomic.atomic(), value, sharing_of(atomic));
}

void Fission::commit_all(std::span<const Id> some) const {
  const auto commit_place = [&](IrValue place) {
    for (const Id update : some) {
      const IrValue number = cell(update, place);
      // Only private copies have spare cells, and a user's function may fault on an operand that a
      // branch was there to keep from it.
      const bool is_shared = sharing_of(kernel_[update]) == Sharing::shared;
      when(is_shared ? is_made(update, number) : truth(ir_, true), [&] {
        commit(update, number,
               kernel_[update].is_atomic_reduce() ? operand_or_identity(update, place)
                                                  : operand(update, place));
      });
    }
  };
  if (some.empty()) return;
  // A prefetch takes no room in the core's window of instructions, so many more misses overlap.
  for (const Id update : some) {
    if (!prefetches_cells(editor_, update)) continue;
    each_place_unrolled(editor_, [&](IrValue place) {
      const IrValue number = cell(update, place).to(editor_.index_type());
      partial_of(kernel_.array_of(update), number, kernel_[update].type).prefetch();
    });
  }
  if (std::ssize(some) > editor_.model.max_inlined_updates) return each_place(commit_place);
  each_place_unrolled(editor_, commit_place);
}

Program split_scatters(const Program& program, const Lowering& lowering) {
  std::vector<Id> loops = loops_with(main_of(program), Hint::places);
  if (loops.empty()) return program;
  Editor editor{program, lowering};
  std::erase_if(loops, [&](Id loop) {
    const auto is_prefetched = [&](Id id) { return prefetches_cells(editor, id); };
    const bool pays = has_enough_arithmetic(editor, loop) ||
                      !find_nodes(editor.main.inside(loop), is_prefetched).empty();
    return !pays || !Fission::is_possible(editor, loop);
  });
  return replace_loops(editor, loops, [&](Rewriter& from, Id loop) {
    const Fission block{editor, from, loop};
    block.commit_all(block.updates());
  });
}

}  // namespace fetchop
