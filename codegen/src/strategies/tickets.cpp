// Integer sums whose old values are used.
//
// A worker first runs only what leads to the atomics, and adds up what they would take. One real
// atomic for each cell reserves that much, and the real run hands out old values from the range.
// That is the serial order in which a worker's updates of a cell come one after another.

#include "copies.hpp"
#include "strategies.hpp"
#include "tiles.hpp"

namespace fetchop {
namespace {

constexpr std::size_t max_shared_counters = 8;

/// A CPU core's counters in registers, reserved for each tile of items while it is still in cache.
class SharedCounters final : public Tactic {
 public:
  SharedCounters(Frame& frame, SymbolId array)
      : frame_{frame}, array_{array}, reduction_{frame, array} {}

  [[nodiscard]] Counts counts() const override { return Counts::each_tile; }

  void open(const Grid& /*grid*/) override {
    for (const Id site : frame_.sites(array_)) {
      const Id address = frame_.shared_address(site);
      if (counters_.contains(address)) continue;
      const auto variable = [&](const char* suffix, IrValue initial) {
        return Reference::variable(frame_.name(array_, suffix), initial);
      };
      counters_[address] = {variable("_wanted", zero()),
                            variable("_is_used", truth(frame_.ir(), false)),
                            variable("_next", zero())};
    }
  }

  Id update(Id site, const Node& atomic, const Step& step) override {
    const Counter& counter = counters_.at(frame_.shared_address(site));
    const IrValue amount = reduction_.partial(frame_.ir(), atomic);
    if (step.mode == Step::Mode::counting) {
      reduction_.accumulate(counter.wanted, amount);
      counter.is_used.set(truth(frame_.ir(), true));
      return Id::none;
    }
    const IrValue ticket = counter.next.get();
    counter.next.set(reduction_.combine(ticket, amount));
    return ticket.to(atomic.type);
  }

  /// An address that no item has used has not been checked either.
  void reserve(const Grid& /*grid*/) override {
    for (const auto& entry : counters_) {
      const Counter& counter = entry.second;
      when(counter.is_used.get(), [&] {
        const Reference cell{frame_.ir(), frame_.rewriter().copy(entry.first)};
        counter.next.set(cell.atomic(AtomicOp::add, {counter.wanted.get().to(cell.type())})
                             .to(reduction_.type()));
      });
      counter.wanted.set(zero());
      counter.is_used.set(truth(frame_.ir(), false));
    }
  }

 private:
  struct Counter {
    Reference wanted;
    Reference is_used;
    Reference next;
  };

  IrValue zero() { return reduction_.identity(frame_.ir()); }

  Frame& frame_;
  SymbolId array_;
  Reduction reduction_;
  std::map<Id, Counter> counters_;
};

/// A cursor for every cell, in a core's own scratch or a group's local memory. Each first holds
/// the count, and then the next ticket.
class Cursors final : public Tactic {
 public:
  Cursors(Frame& frame, const Workers& workers, SymbolId array)
      : frame_{frame}, array_{array}, reduction_{frame, array} {
    if (frame.analysis.runs_in_chunks()) copies_.emplace(frame, workers, array);
  }

  [[nodiscard]] Counts counts() const override { return Counts::all_items; }

  void open(const Grid& grid) override {
    if (copies_) {
      start_ = copies_->start(grid.group).named(frame_.name(array_, "_copy"));
    } else {
      tile_ = frame_.declare(frame_.name(array_, "_tile"), Role::local, reduction_.type(),
                             tile_capacity(frame_.analysis, frame_.variant, array_));
    }
    grid.share("cell", frame_.cells(array_),
               [&](IrValue cell) { cursor(cell).set(reduction_.identity(frame_.ir())); });
  }

  Id update(Id /*site*/, const Node& atomic, const Step& /*step*/) override {
    const Reference place = cursor(frame_.cell_number(atomic[0]));
    const IrValue amount = reduction_.partial(frame_.ir(), atomic);
    if (!copies_) return place.atomic(AtomicOp::add, {amount}).to(atomic.type);
    const IrValue ticket = place.get();
    place.set(reduction_.combine(ticket, amount));
    return ticket.to(atomic.type);
  }

  void reserve(const Grid& grid) override {
    // Where updates can cancel or add nothing, a cell with a count of 0 may still need its value.
    const KernelData& kernel = frame_.kernel();
    const bool only_grows = std::ranges::all_of(
        frame_.sites(array_), [&](Id site) { return is_unit_step(kernel, kernel[site]); });
    grid.share("cell", frame_.cells(array_), [&](IrValue cell) {
      const IrValue wanted = cursor(cell).get();
      when(only_grows ? wanted.differs(0) : truth(frame_.ir(), true), [&] {
        const Reference counter = frame_.cell_at(array_, cell);
        cursor(cell).set(
            counter.atomic(AtomicOp::add, {wanted.to(counter.type())}).to(reduction_.type()));
      });
    });
  }

 private:
  [[nodiscard]] Reference cursor(IrValue cell) const {
    return copies_ ? copies_->at(start_, cell) : Reference::at(tile_, cell);
  }

  Frame& frame_;
  SymbolId array_;
  Reduction reduction_;
  std::optional<Copies> copies_;
  IrValue start_;
  SymbolId tile_ = SymbolId::none;
};

}  // namespace

bool has_shared_counters(const Analysis& analysis, SymbolId array) {
  const KernelData& kernel = analysis.kernel;
  const ArrayEffects& effects = analysis.effects[array];
  const auto is_first_address = [&](Id access) {
    return kernel.index_alike(access, effects.atomic);
  };
  const auto is_constant = [&](Id access) {
    return std::ranges::all_of(kernel[kernel[access][0]].operands(),
                               [&](Id index) { return kernel[index].op == Op::constant; });
  };
  return effects.fixed_cells && (std::ranges::all_of(effects.accesses, is_first_address) ||
                                 (count_cells(analysis, array) <= max_shared_counters &&
                                  std::ranges::all_of(effects.accesses, is_constant)));
}

Estimate ticket_obstacle(const Analysis& analysis, SymbolId array, const Layout& layout,
                         bool any_overlap) {
  const ArrayEffects& effects = analysis.effects[array];
  if (effects.used_old_value == Id::none) return Estimate::refused("no old value is used");
  if (!effects.combines_by(AtomicOp::add) || !is_integer(analysis.kernel[array].type.scalar))
    return Estimate::refused("only integer sums give old values that can be reserved");
  if (const Estimate obstacle = regrouping_obstacle(analysis, array, layout); !obstacle.is_legal())
    return obstacle;
  if (!layout.distinct || analysis.kernel[array].jagged)
    return Estimate::refused("in this layout, cells cannot be told apart by number");
  if (any_overlap)
    return Estimate::refused("two arguments overlap, so what leads to the atomic could change");
  if (const Id culprit = analysis.uncountable[array]; culprit != Id::none) {
    return Estimate::refused(
        "what leads to the atomic depends on written memory, so it cannot be counted ahead",
        culprit);
  }
  return {};
}

Estimate assess_tickets(const ArrayInLaunch& subject) {
  const Analysis& analysis = subject.analysis;
  const Estimate obstacle =
      ticket_obstacle(analysis, subject.array, subject.layout, subject.any_overlap);
  if (!obstacle.is_legal()) return obstacle;
  const double counting = subject.workload.steps / 8;
  if (analysis.target.is_cpu() && has_shared_counters(analysis, subject.array))
    return Estimate::costs(subject.updates() + counting);

  const auto bytes = analysis.target.is_cpu() ? Copies::bytes(subject) : 0;
  if (!bytes) return Estimate::refused("the cursors would exceed the scratch budget");
  if (!analysis.target.is_cpu() && std::max<i64>(subject.cells(), 1) > subject.local_capacity)
    return Estimate::refused("the array is too large for local memory");
  const double reserved =
      static_cast<double>(subject.cells()) * static_cast<double>(subject.workload.workers);
  return Estimate::costs(2 * subject.updates() + counting + 12 * reserved, *bytes);
}

std::unique_ptr<Tactic> make_tickets(Frame& frame, const Workers& workers, SymbolId array) {
  if (frame.analysis.runs_in_chunks() && has_shared_counters(frame.analysis, array))
    return std::make_unique<SharedCounters>(frame, array);
  return std::make_unique<Cursors>(frame, workers, array);
}

}  // namespace fetchop
