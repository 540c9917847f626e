// A CPU core takes its items in order, so it needs only its first ticket. A GPU's lanes keep no
// order, so there the counting step also notes where each item's tickets start within its group's.

#include <algorithm>

#include "atomics/counters.hpp"
#include "atomics/passes.hpp"

namespace fetchop {
namespace {

class PrefixSum {
 public:
  PrefixSum(Editor& editor, std::span<const SymbolId> arrays)
      : editor_{editor},
        ir_{editor.ir()},
        kernel_{editor.main},
        keeps_order_{editor.analysis.runs_in_chunks()},
        workers_{editor.main_groups()} {
    for (const SymbolId array : arrays) {
      for (const Id update : atomics_on(kernel_, array, kernel_.body())) add_update(update);
    }
    std::ranges::sort(updates_);
  }

  void add_count_step() {
    Rewriter from = editor_.import(kernel_);
    editor_.add_step(Phase::count, workers_, editor_.looping_mapping(), [&](const Grid& grid) {
      editor_.enter(from, grid);
      for (auto& [cell, counter] : counters_) start_counting(counter, grid);
      // A worker that faults must still give its count, or its tickets would be another's too.
      if (keeps_order_) ir_.name(ir_.begin_block(Hint::catches_faults), "counted");
      replay_counting(
          from, kernel_.body(), updates_,
          [&](Id update) { add_to(counter_of(update).wanted, amount_of(editor_, from, update)); },
          [&](Id id) { return keeps_order_ ? std::nullopt : rank_items(from, grid, id); });
      if (keeps_order_) ir_.end();
      when(grid.lane.equals(0), [&] {
        for (const auto& [cell, counter] : counters_)
          Reference::at(counter.firsts, grid.group)
              .set((keeps_order_ ? counter.wanted : counter.total).get());
      });
    });
  }

  void add_scan_step() {
    Rewriter from = editor_.import(kernel_);
    editor_.add_step(
        Phase::scan, editor_.number(1), Grid::Mapping::chunks, [&](const Grid& /*grid*/) {
          for (const auto& entry : counters_) {
            const Counter& counter = entry.second;
            const Reference cell{ir_, from.copy(kernel_[counter.update][0])};
            // An address that is out of range is a fault only where an item uses it.
            when(is_in_range(cell), [&] {
              const Reference next = Reference::variable("next", cell.get().to(counter.type));
              count("worker", workers_, [&](IrValue worker) {
                const Reference first = Reference::at(counter.firsts, worker);
                const IrValue wanted = first.get();
                first.set(next.get());
                add_to(next, wanted);
              });
              cell.set(next.get().to(cell.type()));
            });
          }
        });
  }

  void rewrite_main(Rewriter& from, const Grid& grid) {
    for (auto& [cell, counter] : counters_) {
      counter.first = Reference::at(counter.firsts, grid.group).get();
      if (!keeps_order_) continue;
      const SymbolId next =
          editor_.declare(editor_.name(cell.first, "_next"), Role::private_, counter.type, 1);
      counter.next = Reference::at(next, editor_.number(0));
      counter.next.set(counter.first);
    }
    Id item = Id::none;
    from.replay(kernel_.body(), [&](Id id) -> std::optional<Id> {
      if (kernel_[id].op == Op::item) item = kernel_[id][0];
      if (!std::ranges::binary_search(updates_, id)) return std::nullopt;
      const Counter& counter = counter_of(id);
      if (keeps_order_) return take_ticket(editor_, from, id, counter.next, Sharing::exclusive);
      const Reference rank = Reference::at(counter.ranks, {ir_, from[item]});
      const IrValue in_group = take_ticket(editor_, from, id, rank, Sharing::exclusive);
      return in_group.wrapping(Op::add, counter.first.to(in_group.type()));
    });
  }

 private:
  struct Counter {
    /// One of the updates, for its address.
    Id update = Id::none;
    Scalar type = Scalar::none;
    /// For each worker: what it takes, and after the scan its first ticket.
    SymbolId firsts = SymbolId::none;
    /// On a GPU, for each item: its next ticket, counted from its worker's first.
    SymbolId ranks = SymbolId::none;
    // In the counting step: what this work-item takes, and on a GPU what its group has so far.
    Reference wanted{};
    Reference total{};
    // In the main step.
    IrValue first{};
    Reference next{};
  };

  Counter& counter_of(Id update) { return counters_.at(fixed_cell_of(kernel_, update)); }

  void add_update(Id update) {
    updates_.push_back(update);
    const auto [entry, is_new] = counters_.try_emplace(fixed_cell_of(kernel_, update));
    if (!is_new) return;
    const SymbolId array = kernel_.array_of(update);
    Counter& counter = entry->second = {update, Accumulator{editor_, array}.type()};
    counter.firsts =
        editor_.scratch(editor_.name(array, "_firsts"), counter.type, editor_.on_host(workers_));
    if (!keeps_order_)
      counter.ranks = editor_.scratch(editor_.name(array, "_ranks"), counter.type, editor_.items());
  }

  void start_counting(Counter& counter, const Grid& grid) {
    const SymbolId array = kernel_.array_of(counter.update);
    counter.wanted =
        Reference::variable(editor_.name(array, "_wanted"), integer(ir_, 0, counter.type));
    if (keeps_order_) return;
    counter.total =
        Reference::variable(editor_.name(array, "_total"), integer(ir_, 0, counter.type));
    if (!exchanges_.contains(counter.type))
      exchanges_[counter.type] = editor_.declare("exchange", Role::local, counter.type, grid.lanes);
  }

  /// Has the lanes meet after each item, and add up what they have taken.
  std::optional<Id> rank_items(Rewriter& from, const Grid& grid, Id id) {
    const Node& node = kernel_[id];
    if (has_hint(node, Hint::one_item)) {
      item_ = Reference::variable("item", editor_.number(-1));
      item_end_ = node.end;
      return ir_.begin_block(Hint::catches_faults);
    }
    if (node.op == Op::item && node[0] != Id::none) item_.set({ir_, from[node[0]]});
    if (id != item_end_) return std::nullopt;
    ir_.end();
    for (const auto& entry : counters_) {
      const Counter& counter = entry.second;
      const IrValue wanted = counter.wanted.get();
      const IrValue rank = add_lanes(grid, wanted, counter.total).wrapping(Op::sub, wanted);
      when(item_.get() >= 0, [&] { Reference::at(counter.ranks, item_.get()).set(rank); });
      counter.wanted.set(wanted.like(0));
    }
    return Id::none;
  }

  IrValue is_in_range(const Reference& cell) {
    const Node address = ir_.kernel()[cell.place()];
    const std::vector<IrValue> indices = operands_of(ir_, address);
    const std::vector<IrValue> extents = editor_.extents(address.symbol);
    IrValue all = truth(ir_, true);
    for (std::size_t at = 0; at < indices.size(); ++at) {
      const IrValue index = indices[at].to(Scalar::u64);
      all = all & (index < extents[at].to(Scalar::u64));
    }
    return all;
  }

  /// Returns `total` and the values of all lanes up to this one, and adds every lane's to `total`.
  IrValue add_lanes(const Grid& grid, IrValue own, const Reference& total) {
    const SymbolId exchange = exchanges_.at(own.type());
    const i64 segment_lanes = editor_.model.segment_lanes;
    const IrValue lanes = editor_.number(grid.lanes);
    const IrValue segments = lanes.ceil_div(segment_lanes);
    Reference::at(exchange, grid.lane).set(own);
    ir_.barrier();
    when(grid.lane < segments, [&] {
      const IrValue first = grid.lane * segment_lanes;
      const IrValue second = first + 1;
      const IrValue end = (first + segment_lanes).at_most(lanes);
      count("lane", second, end, lanes.like(1), [&](IrValue lane) {
        const IrValue before = Reference::at(exchange, lane - 1).get();
        add_to(Reference::at(exchange, lane), before);
      });
    });
    ir_.barrier();
    const Reference up_to_here =
        Reference::variable("up_to_here", Reference::at(exchange, grid.lane).get());
    count("segment", segments, [&](IrValue segment) {
      when(segment.equals(grid.lane / segment_lanes), [&] { add_to(up_to_here, total.get()); });
      const IrValue last = ((segment + 1) * segment_lanes).at_most(lanes) - 1;
      add_to(total, Reference::at(exchange, last).get());
    });
    ir_.barrier();
    return up_to_here.get();
  }

  Editor& editor_;
  IrBuilder& ir_;
  const KernelData& kernel_;
  /// Each worker is one work-item, which takes its items in order.
  bool keeps_order_;
  IrValue workers_;
  std::vector<Id> updates_;
  std::map<FixedCell, Counter> counters_;
  /// By type, local arrays with a value for each lane.
  std::map<Scalar, SymbolId> exchanges_;
  /// The number of the item that the lane has just counted, or -1, and where that item's code ends.
  Reference item_;
  Id item_end_ = Id::none;
};

}  // namespace

Program prefix_sum(const Program& program, const Lowering& lowering) {
  const std::vector<SymbolId> arrays = arrays_with(lowering, Strategy::ordered);
  if (arrays.empty()) return program;
  Editor editor{program, lowering};
  PrefixSum tickets{editor, arrays};
  tickets.add_count_step();
  tickets.add_scan_step();
  editor.rewrite_main([&](Rewriter& from, const Grid& grid) { tickets.rewrite_main(from, grid); });
  return editor.finish();
}

}  // namespace fetchop
