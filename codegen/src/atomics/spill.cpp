#include <algorithm>
#include <bit>
#include <map>
#include <set>

#include "analysis/slice.hpp"
#include "atomics/passes.hpp"
#include "atomics/spill_table.hpp"

namespace fetchop {
namespace {

Id without_conversions(const KernelData& kernel, Id id) {
  while (kernel[id].op == Op::convert && is_integer(kernel[kernel[id][0]].type)) id = kernel[id][0];
  return id;
}

bool is_invariant(const KernelData& kernel, Id id, Id loop, int depth = 12) {
  if (id <= loop) return id < loop;
  const Node& node = kernel[id];
  const bool reads_input = node.op == Op::load && kernel[kernel.array_of(id)].is_read_only();
  return depth > 0 && (is_pure(node.op) || reads_input) &&
         std::ranges::all_of(node.operands(), [&](Id operand) {
           return is_invariant(kernel, operand, loop, depth - 1);
         });
}

/// Whether each trip of a loop that counts up by one makes the update.
bool is_in_every_trip(const KernelData& kernel, Id update, Id loop) {
  const auto jumps = [&](Id id) { return is_jump(kernel[id].op); };
  return kernel[update].scope == loop && kernel[loop].op == Op::for_ &&
         kernel.integer(kernel[loop][2]) == 1 && find_nodes(kernel.inside(loop), jumps).empty();
}

/// Whether each trip of the loop adds to the cell after that of the trip before.
bool runs_along_row(const KernelData& kernel, Id update, Id loop) {
  const auto indices = kernel[kernel[update][0]].operands();
  const auto stays = [&](Id index) { return is_invariant(kernel, index, loop); };
  if (!std::ranges::all_of(indices.first(indices.size() - 1), stays)) return false;
  const Id last = without_conversions(kernel, indices.back());
  return last == loop ||
         (kernel[last].op == Op::add && without_conversions(kernel, kernel[last][1]) == loop &&
          stays(kernel[last][0]));
}

class SpillInserter {
 public:
  SpillInserter(Editor& editor, const KernelData& kernel,
                const std::map<SymbolId, SpillTable>& tables)
      : editor_{editor},
        model_{editor.model},
        ir_{editor.ir()},
        kernel_{kernel},
        ranges_{kernel},
        tables_{tables} {
    const std::vector<Id> updates = find_nodes(kernel.body(), [&](Id id) {
      return kernel[id].op == Op::atomic && tables.contains(kernel.array_of(id));
    });
    for (const Id id : updates) count_in_trips(id);
    std::map<std::pair<SymbolId, Id>, i64> in_loops;
    for (const Id id : updates) ++in_loops[{kernel.array_of(id), long_loop_around(id)}];
    for (const Id id : updates) plan(id, in_loops[{kernel.array_of(id), long_loop_around(id)}]);
  }

  [[nodiscard]] bool has_work() const { return !samplers_.empty(); }

  void rewrite(Rewriter& from, const Grid& grid) {
    from_ = &from;
    group_ = grid.group;
    random_ = Reference::variable("random", grid.work_item().to(Scalar::u32));
    for (Sampler& sampler : samplers_) {
      sampler.countdown = Reference::variable("countdown", next_random() + 1);
      if (sampler.timing == Timing::next_trip || sampler.timing == Timing::after_row)
        sampler.picked = Reference::variable("picked", editor_.number(-1));
    }
    for (const Id id : kernel_.body()) {
      from.replay({id, next(id)});
      if (samplers_of_updates_.contains(id)) note_update(id);
      for (auto at = drains_.lower_bound({id, 0}); at != drains_.end() && at->first == id; ++at)
        drain(samplers_[at->second]);
    }
  }

 private:
  /// When a picked update's accumulator is spilled.
  enum class Timing : u8 {
    at_once,
    /// In the next trip of the long loop around it, which keeps branches out of unrolled code.
    next_trip,
    /// A whole row is picked, and spilled after its loop, which leaves that loop vector code.
    after_row,
    /// After a short loop, the cells of one of its trips are computed again. The loop itself then
    /// does nothing for the spills.
    after_loop,
  };

  /// Counts down some updates of one array to the next one that is picked.
  struct Sampler {
    Timing timing;
    /// For `after_row` and `after_loop`.
    Id loop;
    std::vector<Id> updates;
    Reference countdown{};
    /// The number of the picked cell, or of the row's column 0.
    Reference picked{};
  };

  [[nodiscard]] bool has_at_most(Id loop, i64 trips) const {
    return kernel_[loop].op == Op::for_ && ranges_[loop].low >= 0 && ranges_[loop].high < trips;
  }

  /// Whether the compiler may unroll or vectorise the loop as a whole.
  [[nodiscard]] bool is_short(Id loop) const { return has_at_most(loop, model_.block_items); }

  void count_in_trips(Id update) {
    double updates = 1;
    for (Id loop = kernel_.loop_around(update); loop != Id::none;
         loop = kernel_.loop_around(loop)) {
      updates_in_trip_[loop] += updates;
      if (!is_short(loop)) return;
      const i64 step = std::max<i64>(kernel_.integer(kernel_[loop][2]).value_or(1), 1);
      const i64 trips = (ranges_[loop].high - ranges_[loop].low) / step + 1;
      updates *= static_cast<double>(trips);
    }
  }

  /// Only one update is picked in each trip, so a trip must be shorter than the least interval.
  [[nodiscard]] bool can_spill_once_a_trip(Id loop) const {
    return 2 * updates_in_trip_.at(loop) <= static_cast<double>(model_.spill_interval);
  }

  /// The innermost loop that is not short, or else the outermost in which one spill a trip is
  /// enough.
  [[nodiscard]] Id long_loop_around(Id update) const {
    Id loop = kernel_.loop_around(update);
    while (loop != Id::none && is_short(loop)) {
      const Id outer = kernel_.loop_around(loop);
      if (outer != Id::none && !can_spill_once_a_trip(outer)) break;
      loop = outer;
    }
    return loop;
  }

  /// What computes the addresses of some updates in one trip of their loop.
  [[nodiscard]] Slice addresses_of(std::span<const Id> updates, Id loop) const {
    std::vector<Id> addresses;
    for (const Id update : updates) addresses.push_back(kernel_[update][0]);
    return Slice::of_values(kernel_, kernel_.inside(loop), addresses, updates.back());
  }

  [[nodiscard]] bool can_compute_again(Id update, Id loop) const {
    const Slice slice = addresses_of(std::array{update}, loop);
    return slice.obstacle() == Id::none && std::ranges::all_of(slice.nodes(), [&](Id id) {
             const Op op = kernel_[id].op;
             const bool is_stable_load = op == Op::load && stays_the_same(kernel_.array_of(id));
             return is_pure(op) || is_stable_load || op == Op::check || op == Op::item;
           });
  }

  /// Whether no other work-item can write the array meanwhile.
  [[nodiscard]] bool stays_the_same(SymbolId array) const {
    const Symbol& symbol = kernel_[array];
    if (!symbol.is_array_parameter()) return symbol.role != Role::local;
    return symbol.is_read_only() && !editor_.schedule.arrays[array].layout.overlaps;
  }

  [[nodiscard]] Timing timing_of(Id update, i64 updates_in_loop) const {
    const Id innermost = kernel_.loop_around(update);
    if (sharing_of(kernel_[update]) == Sharing::shared || innermost == Id::none)
      return Timing::at_once;
    if (is_in_every_trip(kernel_, update, innermost)) {
      if (runs_along_row(kernel_, update, innermost)) return Timing::after_row;
      if (has_at_most(innermost, model_.spill_interval) && can_compute_again(update, innermost))
        return Timing::after_loop;
    }
    const Id loop = long_loop_around(update);
    const bool has_own_code = loop == innermost && updates_in_loop <= model_.max_inlined_updates;
    return loop == Id::none || has_own_code || !can_spill_once_a_trip(loop) ? Timing::at_once
                                                                            : Timing::next_trip;
  }

  void plan(Id update, i64 updates_in_loop) {
    const Timing timing = timing_of(update, updates_in_loop);
    const bool follows_loop = timing == Timing::after_row || timing == Timing::after_loop;
    const Id loop = follows_loop ? kernel_.loop_around(update) : Id::none;
    auto sampler = std::ranges::find_if(samplers_, [&](const Sampler& known) {
      return timing != Timing::after_row && known.timing == timing && known.loop == loop &&
             kernel_.array_of(known.updates.front()) == kernel_.array_of(update);
    });
    if (sampler == samplers_.end()) sampler = samplers_.insert(sampler, {timing, loop, {}});
    sampler->updates.push_back(update);
    const auto number = static_cast<std::size_t>(sampler - samplers_.begin());
    samplers_of_updates_[update] = number;
    if (follows_loop) drains_.emplace(kernel_[loop].end, number);
    if (timing != Timing::next_trip) return;
    drains_.emplace(long_loop_around(update), number);
    drains_.emplace(kernel_[long_loop_around(update)].end, number);
  }

  /// From 0 up to, but without, `spill_interval`.
  IrValue next_random() {
    const IrValue state =
        random_.get().wrapping(Op::mul, 747'796'405).wrapping(Op::add, 2'891'336'453);
    random_.set(state);
    const IrValue mixed = (state ^ (state >> 16)).wrapping(Op::mul, 277'803'737);
    const int bits = std::countr_zero(static_cast<u64>(model_.spill_interval));
    return (mixed >> (32 - bits)).to(Scalar::i32);
  }

  /// The number of the cell of an update that has just been replayed.
  IrValue cell_of(Id update) {
    if (updates_partial(kernel_, update)) return cell_of_partial(ir_, from_->translated(update));
    return editor_.cell_number((*from_)[kernel_[update][0]]);
  }

  void spill(const Sampler& sampler, IrValue cell) {
    const Id update = sampler.updates.front();
    const SymbolId array = kernel_.array_of(update);
    // Beyond the array lie spare cells, which take the updates that items leave out.
    when(cell.bits() < editor_.cells(array).bits(), [&] {
      tables_.at(array).add(cell, group_, [&] {
        const Reference accumulator = updates_partial(kernel_, update)
                                          ? partial_of(array, cell, Scalar::f32)
                                          : editor_.cell_at(array, cell);
        const IrValue nothing = constant(ir_, identity_of(AtomicOp::add, Scalar::f32));
        return emit_atomic(accumulator, AtomicOp::xchg, {nothing}, sharing_of(kernel_[update]));
      });
    });
  }

  void when_due(const Sampler& sampler, const std::function<void()>& emit_spill) {
    when(sampler.countdown.get() <= 0, [&] {
      emit_spill();
      // An interval of fixed length could keep missing a key that recurs with a period.
      sampler.countdown.set(next_random() + model_.spill_interval / 2);
    });
  }

  static void count_down(const Sampler& sampler, auto updates) {
    sampler.countdown.set(sampler.countdown.get() - updates);
  }

  void note_update(Id update) {
    const Sampler& sampler = samplers_[samplers_of_updates_.at(update)];
    if (sampler.timing == Timing::after_loop) return;
    const IrValue cell = cell_of(update);
    if (sampler.timing == Timing::after_row)
      return sampler.picked.set(cell - IrValue{ir_, (*from_)[sampler.loop]}.to(cell.type()));
    count_down(sampler, 1);
    if (sampler.timing == Timing::at_once) return when_due(sampler, [&] { spill(sampler, cell); });
    const IrValue is_picked = sampler.countdown.get().equals(0);
    sampler.picked.set(is_picked.pick(cell, sampler.picked.get()));
  }

  void drain(const Sampler& sampler) {
    if (sampler.timing == Timing::next_trip)
      return when_due(sampler, [&] { spill(sampler, sampler.picked.get()); });
    const std::vector<IrValue> bounds = operands_of(ir_, from_->translated(sampler.loop));
    if (sampler.timing == Timing::after_loop) {
      count_down(sampler, trips_of(bounds).to(Scalar::i32));
      return when_due(sampler, [&] {
        const IrValue later_trips = sampler.countdown.get().wrapping(Op::neg).to(bounds[1].type());
        spill_trip(sampler, bounds[1] - 1 - later_trips);
      });
    }
    count_down(sampler, 1);
    when_due(sampler, [&] {
      count("column", bounds[0], bounds[1], bounds[2], [&](IrValue column) {
        const IrValue first = sampler.picked.get();
        spill(sampler, first + column.to(first.type()));
      });
    });
  }

  /// The trip has run, and so has passed its checks.
  void spill_trip(const Sampler& sampler, IrValue counter) {
    std::vector<Id> nodes = addresses_of(sampler.updates, sampler.loop).nodes();
    std::erase_if(nodes,
                  [this](Id id) { return !is_pure(kernel_[id].op) && !is_read(kernel_[id].op); });
    from_->bind(sampler.loop, counter);
    replay_each(*from_, nodes);
    if (sampler.updates.size() == 1) return spill(sampler, cell_of(sampler.updates.front()));
    const i64 updates = std::ssize(sampler.updates);
    const SymbolId cells = editor_.declare("picked", Role::private_, editor_.index_type(), updates);
    i64 next = 0;
    for (const Id update : sampler.updates) {
      const IrValue cell = cell_of(update);
      Reference::at(cells, editor_.number(next++)).set(cell);
    }
    count(
        "update", editor_.number(updates),
        [&](IrValue at) { spill(sampler, Reference::at(cells, at).get()); }, Hint::no_unroll);
  }

  Editor& editor_;
  const MachineModel& model_;
  IrBuilder& ir_;
  const KernelData& kernel_;
  Ranges ranges_;
  const std::map<SymbolId, SpillTable>& tables_;
  /// For each loop: the most updates in one trip, with those of the short loops in it.
  std::map<Id, double> updates_in_trip_;
  std::vector<Sampler> samplers_;
  std::map<Id, std::size_t> samplers_of_updates_;
  /// The nodes after which a sampler's picked cells are spilled.
  std::set<std::pair<Id, std::size_t>> drains_;

  // While the step is rewritten.
  Rewriter* from_ = nullptr;
  IrValue group_;
  Reference random_;
};

}  // namespace

Program spill_hot_cells(const Program& program, const Lowering& lowering) {
  if (std::ranges::count(lowering.schedule.arrays, Summation::spilled,
                         &Schedule::Array::summation) == 0)
    return program;
  Editor editor{program, lowering};
  std::map<SymbolId, SpillTable> tables;
  for (const SymbolId id : lowering.schedule.arrays.keys()) {
    if (lowering.schedule.arrays[id].summation == Summation::spilled)
      tables.try_emplace(id, editor, id);
  }
  for (const Program::Step& step : program.steps) {
    SpillInserter inserter{editor, *step.kernel, tables};
    if (inserter.has_work())
      editor.rewrite(*step.kernel,
                     [&](Rewriter& from, const Grid& grid) { inserter.rewrite(from, grid); });
  }
  return editor.finish();
}

}  // namespace fetchop
