#include "spills.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <set>

#include "fetchop/compiler/rewriter.hpp"

namespace fetchop {
namespace {

/// A loop with at most this many trips may be unrolled or vectorised as a whole.
constexpr i64 max_short_trips = 64;
/// With more sites in a loop, they share the code of one spill.
constexpr std::size_t max_sites_with_own_spill = 2;

Id without_conversions(const KernelData& kernel, Id id) {
  while (kernel[id].op == Op::convert && is_integer(kernel[kernel[id][0]].type)) id = kernel[id][0];
  return id;
}

bool is_short_loop(const KernelData& kernel, Id loop) {
  const Node& node = kernel[loop];
  return node.op == Op::for_ && node.exact && kernel.integer(node[0]) >= 0 &&
         kernel.integer(node[1]) && kernel.integer(node[1]) <= max_short_trips;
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

/// Whether each trip of the loop adds to the cell after that of the trip before.
bool runs_along_row(const KernelData& kernel, Id site, Id loop) {
  if (kernel[site].scope != loop || kernel[loop].op != Op::for_ ||
      kernel.integer(kernel[loop][2]) != 1)
    return false;
  for (const Id id : kernel.inside(loop)) {
    if (is_jump(kernel[id].op)) return false;
  }
  const Id cell = without_conversions(kernel, kernel[site][1]);
  return cell == loop ||
         (kernel[cell].op == Op::add && without_conversions(kernel, kernel[cell][1]) == loop &&
          is_invariant(kernel, kernel[cell][0], loop));
}

class SpillInserter {
 public:
  SpillInserter(const KernelData& kernel, const Variant& variant,
                std::span<const SpillTable> tables)
      : kernel_{kernel},
        variant_{variant},
        tables_{tables},
        rewriter_{kernel},
        ir_{rewriter_.ir()} {
    std::map<std::pair<SymbolId, Id>, std::size_t> sites_in_loops;
    for (const Id id : kernel.body()) {
      if (kernel[id].op == Op::summed) ++sites_in_loops[{kernel[id].symbol, long_loop_around(id)}];
    }
    for (const Id id : kernel.body()) {
      if (kernel[id].op == Op::summed)
        plan_site(id, sites_in_loops[{kernel[id].symbol, long_loop_around(id)}]);
    }
  }

  Kernel run() {
    return rewriter_.run([this](Id id) { return rewrite(id); });
  }

 private:
  /// When a picked update's accumulator is spilled.
  enum class Timing : u8 {
    at_once,
    /// In the next trip of the long loop around it, which keeps branches out of unrolled code.
    next_trip,
    /// A whole row is picked, and spilled after its loop, which leaves that loop vector code.
    after_row,
  };

  /// Counts down the updates of some sites to the next one that is picked.
  struct Sampler {
    Timing timing;
    /// One of the sites; all have the same accumulators.
    Id site;
    Reference countdown{};
    /// The number of the picked cell, or of the row's column 0.
    Reference picked{};
  };

  [[nodiscard]] Id long_loop_around(Id id) const {
    Id loop = kernel_.loop_around(id);
    while (loop != Id::none && is_short_loop(kernel_, loop)) loop = kernel_.loop_around(loop);
    return loop;
  }

  [[nodiscard]] bool is_atomic(Id site) const { return kernel_[site].is_meant_race(); }

  void plan_site(Id site, std::size_t sites_in_loop) {
    const Id innermost = kernel_.loop_around(site);
    Id loop = long_loop_around(site);
    Timing timing = Timing::next_trip;
    if (!is_atomic(site) && innermost != Id::none && runs_along_row(kernel_, site, innermost)) {
      timing = Timing::after_row;
      loop = innermost;
    } else if (is_atomic(site) || loop == Id::none ||
               (loop == innermost && sites_in_loop <= max_sites_with_own_spill)) {
      timing = Timing::at_once;
    }
    const auto is_alike = [&](const Sampler& sampler) {
      return timing != Timing::after_row && sampler.timing == timing &&
             kernel_[sampler.site].symbol == kernel_[site].symbol;
    };
    const auto number =
        static_cast<std::size_t>(std::ranges::find_if(samplers_, is_alike) - samplers_.begin());
    if (number == samplers_.size()) samplers_.push_back({timing, site});
    samplers_of_sites_[site] = number;
    if (timing == Timing::next_trip) drains_.emplace(loop, number);
    if (timing != Timing::at_once) drains_.emplace(kernel_[loop].end, number);
    if (timing == Timing::after_row) rows_[number] = loop;
  }

  /// From 0 up to, but without, `spill_interval`.
  IrValue next_random() {
    const IrValue state =
        random_.get().wrapping(Op::mul, 747'796'405).wrapping(Op::add, 2'891'336'453);
    random_.set(state);
    const IrValue mixed = (state ^ (state >> 16)).wrapping(Op::mul, 277'803'737);
    return (mixed >> (32 - std::countr_zero(u64{spill_interval}))).to(Scalar::i32);
  }

  void start_samplers() {
    const IrValue group{ir_, rewriter_[kernel_.axes[0]]};
    const IrValue work_item = group * kernel_.lanes() + IrValue{ir_, rewriter_[kernel_.axes[1]]};
    random_ = Reference::variable("random", work_item.to(Scalar::u32));
    for (Sampler& sampler : samplers_) {
      sampler.countdown = Reference::variable("countdown", next_random() + 1);
      if (sampler.timing == Timing::at_once) continue;
      const Scalar type = kernel_[kernel_[sampler.site][1]].type;
      sampler.picked = Reference::variable("picked", integer(ir_, -1, type));
    }
  }

  /// The accumulator that a site like this one uses for the cell.
  Reference accumulator(Id site, IrValue cell) {
    const Node& address = kernel_[kernel_[site][0]];
    if (kernel_[address.symbol].role == Role::scratch)
      return Reference::from(address.symbol, {ir_, rewriter_[address[1]]}, cell);
    if (variant_.arrays[address.symbol].layout.is_contiguous())
      return Reference::at(address.symbol, cell);
    const std::vector<IrValue> indices = unravel(cell, extents_of(address.symbol, cell.type()));
    return {ir_, ir_.address(address.symbol, std::vector<Id>{indices.begin(), indices.end()})};
  }

  std::vector<IrValue> extents_of(SymbolId array, Scalar type) {
    std::vector<IrValue> extents;
    for (const Id extent : kernel_[array].extents)
      extents.push_back(IrValue{ir_, rewriter_[extent]}.to(type));
    return extents;
  }

  void spill(Id site, IrValue cell, const std::function<Reference()>& find_accumulator) {
    const SymbolId array = kernel_[site].symbol;
    // Beyond the array lie spare cells, which take the updates that items leave out.
    const IrValue cells = product(extents_of(array, cell.type()));
    when(cell.bits() < cells.bits(), [&] {
      const SpillTable& table = *std::ranges::find(tables_, array, &SpillTable::array);
      table.add(cell, {ir_, rewriter_[kernel_.axes[0]]}, [&] {
        const Reference sum = find_accumulator();
        const IrValue nothing = constant(ir_, identity_of(AtomicOp::add, Scalar::f32));
        if (is_atomic(site)) return sum.atomic(AtomicOp::xchg, {nothing});
        const IrValue content = sum.get();
        sum.set(nothing);
        return content;
      });
    });
  }

  void when_due(const Sampler& sampler, const std::function<void()>& emit_spill) {
    when(sampler.countdown.get() <= 0, [&] {
      emit_spill();
      // An interval of fixed length could keep missing a key that recurs with a period.
      sampler.countdown.set(next_random() + spill_interval / 2);
    });
  }

  void count_down(const Sampler& sampler) { sampler.countdown.set(sampler.countdown.get() - 1); }

  void note_update(Id site) {
    const std::size_t number = samplers_of_sites_.at(site);
    const Sampler& sampler = samplers_[number];
    const IrValue cell{ir_, rewriter_[kernel_[site][1]]};
    if (sampler.timing == Timing::after_row)
      return sampler.picked.set(cell - IrValue{ir_, rewriter_[rows_.at(number)]}.to(cell.type()));
    count_down(sampler);
    if (sampler.timing == Timing::next_trip) {
      const IrValue is_picked = sampler.countdown.get().equals(0);
      return sampler.picked.set(is_picked.pick(cell, sampler.picked.get()));
    }
    when_due(sampler, [&] {
      spill(site, cell, [&] { return Reference{ir_, rewriter_[kernel_[site][0]]}; });
    });
  }

  void drain(std::size_t number) {
    const Sampler& sampler = samplers_[number];
    const auto spill_cell = [&](IrValue cell) {
      spill(sampler.site, cell, [&] { return accumulator(sampler.site, cell); });
    };
    if (sampler.timing == Timing::next_trip)
      return when_due(sampler, [&] { spill_cell(sampler.picked.get()); });
    count_down(sampler);
    when_due(sampler, [&] {
      const std::vector<IrValue> bounds = operands_of(ir_, rewriter_.translated(rows_.at(number)));
      count("column", bounds[0], bounds[1], bounds[2], [&](IrValue column) {
        const IrValue first = sampler.picked.get();
        spill_cell(first + column.to(first.type()));
      });
    });
  }

  std::optional<Id> rewrite(Id id) {
    if (id == kernel_.body().first) start_samplers();
    if (kernel_[id].op == Op::summed) {
      note_update(id);
      return Id::none;
    }
    const Id image = rewriter_.copy(id);
    for (auto at = drains_.lower_bound({id, 0}); at != drains_.end() && at->first == id; ++at)
      drain(at->second);
    return image;
  }

  const KernelData& kernel_;
  const Variant& variant_;
  std::span<const SpillTable> tables_;
  Rewriter rewriter_;
  IrBuilder& ir_;
  std::vector<Sampler> samplers_;
  std::map<Id, std::size_t> samplers_of_sites_;
  /// The nodes after which a sampler's picked cells are spilled.
  std::set<std::pair<Id, std::size_t>> drains_;
  /// For a sampler of rows, the loop along them.
  std::map<std::size_t, Id> rows_;
  Reference random_;
};

}  // namespace

Kernel insert_spills(const Kernel& stage, const Variant& variant,
                     std::span<const SpillTable> tables) {
  if (std::ranges::count(stage->nodes, Op::summed, &Node::op) == 0) return stage;
  return SpillInserter{*stage, variant, tables}.run();
}

}  // namespace fetchop
