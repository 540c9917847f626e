// Counters that all items share, whose old values go by index.
//
// A first stage runs only what leads to the atomics, and adds up what each run of items would take.
// A second turns those totals into each run's first ticket. A CPU core's run is its chunk, which it
// takes in order. A GPU's lanes keep no order, so there each item gets its place in the run as
// well.

#include <algorithm>

#include "reduction.hpp"
#include "strategies.hpp"

namespace fetchop {
namespace {

/// A group's lanes are summed in segments of this many, each by one lane.
constexpr i64 segment_lanes = 16;

class Ordered final : public Tactic {
 public:
  Ordered(Frame& frame, const Workers& workers, SymbolId array)
      : frame_{frame},
        array_{array},
        reduction_{frame, array},
        runs_{workers.count.value},
        run_items_{workers.run_items} {
    const auto scratch = [&](const char* suffix, IrValue size) {
      return frame.scratch(frame.name(array, suffix), reduction_.type(), size);
    };
    for (const Id site : frame.sites(array)) {
      const Id address = frame.shared_address(site);
      if (counters_.contains(address)) continue;
      Counter& counter = counters_[address];
      counter.firsts = scratch("_firsts", workers.count.formula);
      if (!frame.analysis.runs_in_chunks()) counter.places = scratch("_places", frame.items());
    }
  }

  [[nodiscard]] Counts counts() const override { return Counts::ahead; }

  void open_count() override {
    for (auto& [address, counter] : counters_) {
      counter.wanted = Reference::variable(frame_.name(array_, "_wanted"), zero());
      if (counter.places == SymbolId::none) continue;
      counter.total = Reference::variable(frame_.name(array_, "_total"), zero());
      exchange_ = frame_.exchange(reduction_.type());
    }
  }

  void after_counted_item(const Grid& grid, IrValue point, IrValue exists) override {
    for (const auto& entry : counters_) {
      const Counter& counter = entry.second;
      const IrValue wanted = counter.wanted.get();
      const IrValue up_to_here = add_lanes(grid, wanted, counter.total);
      when(exists,
           [&] { Reference::at(counter.places, point).set(up_to_here.wrapping(Op::sub, wanted)); });
      counter.wanted.set(zero());
    }
  }

  void close_count(const Grid& grid) override {
    for (const auto& entry : counters_) {
      const Counter& counter = entry.second;
      when(grid.lane.equals(0), [&] {
        const IrValue total =
            (counter.places == SymbolId::none ? counter.wanted : counter.total).get();
        Reference::at(counter.firsts, grid.group).set(total);
      });
    }
  }

  void scan() override {
    for (const auto& entry : counters_) {
      const Reference cell{frame_.ir(), frame_.rewriter().copy(entry.first)};
      // An address that is out of range is a fault only where an item uses it.
      when(is_in_range(cell), [&] {
        const Reference next = Reference::variable("next", cell.get().to(reduction_.type()));
        count("run", runs_, [&](IrValue run) {
          const Reference first = Reference::at(entry.second.firsts, run);
          const IrValue wanted = first.get();
          first.set(next.get());
          reduction_.accumulate(next, wanted);
        });
        cell.set(next.get().to(cell.type()));
      });
    }
  }

  void open(const Grid& grid) override {
    for (auto& [address, counter] : counters_) {
      if (counter.places != SymbolId::none) continue;
      counter.next = Reference::variable(frame_.name(array_, "_next"),
                                         Reference::at(counter.firsts, grid.group).get());
    }
  }

  Id update(Id site, const Node& atomic, const Step& step) override {
    const Counter& counter = counters_.at(frame_.shared_address(site));
    const IrValue amount = reduction_.partial(frame_.ir(), atomic);
    if (step.mode == Step::Mode::counting) {
      reduction_.accumulate(counter.wanted, amount);
      return Id::none;
    }
    const auto take = [&](const Reference& next) {
      const IrValue ticket = next.get();
      next.set(reduction_.combine(ticket, amount));
      return ticket;
    };
    if (counter.places == SymbolId::none) return take(counter.next).to(atomic.type);
    const IrValue point = item_number();
    const IrValue first = Reference::at(counter.firsts, point / run_items_).get();
    return reduction_.combine(first, take(Reference::at(counter.places, point))).to(atomic.type);
  }

 private:
  struct Counter {
    /// For each run: what it takes, and after the scan its first ticket.
    SymbolId firsts = SymbolId::none;
    /// For each item: its next ticket, counted from its run's first.
    SymbolId places = SymbolId::none;
    Reference wanted{};
    Reference total{};
    Reference next{};
  };

  IrValue zero() { return reduction_.identity(frame_.ir()); }

  IrValue item_number() {
    std::vector<IrValue> indices;
    std::vector<IrValue> bounds;
    for (const Id axis : frame_.kernel().axes) {
      indices.push_back(frame_.size(axis));
      bounds.push_back(frame_.size(frame_.kernel()[axis][0]));
    }
    return row_major(indices, bounds, frame_.index_type());
  }

  IrValue is_in_range(const Reference& cell) {
    const std::vector<IrValue> indices =
        operands_of(frame_.ir(), Node{frame_.ir().kernel()[cell.place()]});
    const std::vector<IrValue> extents = frame_.extents(array_);
    IrValue all = truth(frame_.ir(), true);
    for (std::size_t at = 0; at < indices.size(); ++at) {
      const IrValue index = indices[at].to(Scalar::u64);
      all = all & (index < extents[at].to(Scalar::u64));
    }
    return all;
  }

  /// Returns `total` and the values of all lanes up to this one, and adds every lane's to `total`.
  IrValue add_lanes(const Grid& grid, IrValue own, const Reference& total) {
    IrBuilder& ir = frame_.ir();
    const IrValue lanes = frame_.number(grid.lanes);
    const IrValue segments = lanes.ceil_div(segment_lanes);
    Reference::at(exchange_, grid.lane).set(own);
    ir.barrier();
    when(grid.lane < segments, [&] {
      const IrValue first = grid.lane * segment_lanes;
      const IrValue second = first + 1;
      const IrValue end = (first + segment_lanes).at_most(lanes);
      count("lane", second, end, lanes.like(1), [&](IrValue lane) {
        const IrValue before = Reference::at(exchange_, lane - 1).get();
        reduction_.accumulate(Reference::at(exchange_, lane), before);
      });
    });
    ir.barrier();
    const Reference up_to_here =
        Reference::variable("up_to_here", Reference::at(exchange_, grid.lane).get());
    count("segment", segments, [&](IrValue segment) {
      when(segment.equals(grid.lane / segment_lanes),
           [&] { reduction_.accumulate(up_to_here, total.get()); });
      const IrValue last = ((segment + 1) * segment_lanes).at_most(lanes) - 1;
      reduction_.accumulate(total, Reference::at(exchange_, last).get());
    });
    ir.barrier();
    return up_to_here.get();
  }

  Frame& frame_;
  SymbolId array_;
  Reduction reduction_;
  IrValue runs_;
  IrValue run_items_;
  SymbolId exchange_ = SymbolId::none;
  std::map<Id, Counter> counters_;
};

}  // namespace

Estimate ordering_obstacle(const Analysis& analysis, SymbolId array, const Layout& layout,
                           bool any_overlap) {
  const Estimate obstacle = ticket_obstacle(analysis, array, layout, any_overlap);
  if (!obstacle.is_legal() || has_shared_counters(analysis, array)) return obstacle;
  return Estimate::refused(
      analysis.effects[array].fixed_cells
          ? "its counters are more than eight, or are not told apart by constant indices"
          : "the counter depends on the item");
}

Estimate assess_ordered(const ArrayInLaunch& subject) {
  const Analysis& analysis = subject.analysis;
  const Estimate obstacle =
      ordering_obstacle(analysis, subject.array, subject.layout, subject.any_overlap);
  if (!obstacle.is_legal()) return obstacle;
  const LaunchSizes& workload = subject.workload;
  const i64 bytes_each = (workload.workers + (analysis.runs_in_chunks() ? 0 : workload.items)) *
                         bytes_of(promoted(subject.type()));
  const i64 bytes = bytes_each * static_cast<i64>(count_cells(analysis, subject.array));
  if (bytes > subject.scratch_left || bytes_each > analysis.target.buffer_bytes)
    return Estimate::refused("the counts would exceed the scratch budget");
  return Estimate::costs(4 * subject.updates() + workload.steps / 2 + 2 * stage_cost, bytes);
}

std::unique_ptr<Tactic> make_ordered(Frame& frame, const Workers& workers, SymbolId array) {
  return std::make_unique<Ordered>(frame, workers, array);
}

}  // namespace fetchop
