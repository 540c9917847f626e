// CPU devices: each core updates a copy of its own with plain arithmetic.
//
// When neighbouring items hit one cell, each update waits for the store of the one before. So
// where the schedule finds keys repeating, an update site keeps its current cell in a register.

#include "copies.hpp"
#include "core_scatter.hpp"
#include "sums/accuracy.hpp"

namespace fetchop {
namespace {

constexpr i64 fold_lanes = 8;

class PrivateCopies final : public CoreScatter {
 public:
  PrivateCopies(Frame& frame, const Workers& workers, SymbolId array)
      : CoreScatter{frame, array}, copies_{frame, workers, array} {}

  void open(const Grid& grid) override {
    start_ = copies_.start(grid.group).named(frame_.name(array_, "_copy"));
    count("cell", spare_cells() + padding_cells,
          [&](IrValue cell) { copies_.at(start_, cell).set(identity()); });
  }

  i64 watch_repeats(const Reference& changes, bool /*is_staged*/) override {
    const std::vector<Id>& sites = frame_.sites(array_);
    if (sites.size() > max_watched_sites) return 0;
    for (const Id site : sites)
      runs_[site] = {Reference::variable(frame_.name(array_, "_cell"), spare_cells()),
                     Reference::variable(frame_.name(array_, "_run"), identity())};
    changes_ = changes;
    return std::ssize(sites);
  }

  Id update(Id site, const Node& atomic, const Step& step) override {
    if (step.mode != Step::Mode::repeating || !runs_.contains(site))
      return CoreScatter::update(site, atomic, step);
    touch(frame_, atomic[0]);
    const IrValue cell = number_of(atomic);
    const Run& run = runs_.at(site);
    when(cell.differs(run.cell.get()), [&] { restart(run, cell); });
    reduction_.accumulate(run.total, reduction_.partial(frame_.ir(), atomic));
    return Id::none;
  }

  bool commit_repeating() override {
    for (const auto& [site, run] : runs_) commit_run(site, run);
    return !runs_.empty();
  }

  /// A run's total would drift as any other accumulator.
  void end_stretch() override {
    if (frame_.variant.arrays[array_].summation != Summation::spilled) return;
    for (const auto& [site, run] : runs_) {
      flush(run);
      run.total.set(identity());
    }
  }

  void close(const Grid& /*grid*/) override {
    for (const auto& [site, run] : runs_) flush(run);
  }

  std::optional<IrValue> merge_points() override { return frame_.cells(array_); }
  void merge(const Grid& grid) override { copies_.merge(grid); }
  [[nodiscard]] bool fills() const override { return copies_.fills(); }

 private:
  /// Updates to one cell that have not reached the copy yet.
  struct Run {
    Reference cell;
    Reference total;
  };

  void deliver(IrValue cell, IrValue partial) override {
    const Reference own = copies_.at(start_, cell);
    if (!frame_.variant.arrays[array_].settles) {
      reduction_.accumulate(own, partial);
      return frame_.note_sum(array_, own, cell);
    }
    // With hardly any stores, no load has to wait for one.
    const IrValue old = own.get();
    const IrValue merged = reduction_.combine(old, partial);
    const AtomicOp op = reduction_.atomic();
    when(op == AtomicOp::max   ? partial > old
         : op == AtomicOp::min ? partial < old
                               : merged.differs(old),
         [&] { own.set(merged); });
  }
  IrValue spare_cells() override { return frame_.cells(array_); }

  IrValue identity() { return reduction_.identity(frame_.ir()); }
  void restart(const Run& run, IrValue cell) {
    flush(run);
    run.cell.set(cell);
    run.total.set(identity());
    changes_.set(changes_.get() + 1);
  }

  /// A block that has one cell throughout is folded by vector code.
  void commit_run(Id site, const Run& run) {
    const auto leaves_run = [&](IrValue cell) {
      const IrValue differs = cell.differs(run.cell.get().to(Scalar::u32));
      return differs & is_made(site, cell);
    };
    const auto partial_at = [&](IrValue place) { return staged_partial(site, place); };
    const auto fold = [&] {
      if (!is_float(reduction_.type()))
        return each_place(
            [&](IrValue place) { reduction_.accumulate(run.total, partial_at(place)); },
            Hint::vectorise);
      // The compiler may not regroup floats itself.
      const SymbolId lanes = frame_.declare("lanes", Role::private_, reduction_.type(), fold_lanes);
      count(
          "lane", frame_.number(fold_lanes),
          [&](IrValue lane) {
            IrValue sum = partial_at(lane);
            for (i64 first = fold_lanes; first < staged_items; first += fold_lanes)
              sum = reduction_.combine(sum, partial_at(lane + first));
            Reference::at(lanes, lane).set(sum);
          },
          Hint::vectorise);
      std::vector<IrValue> sums;
      for (i64 lane = 0; lane < fold_lanes; ++lane)
        sums.push_back(Reference::at(lanes, frame_.number(lane)).get());
      for (std::size_t at = 0; at + 1 < sums.size(); at += 2)
        sums.push_back(reduction_.combine(sums[at], sums[at + 1]));
      reduction_.accumulate(run.total, sums.back());
    };
    const auto one_by_one = [&] {
      each_place([&](IrValue place) {
        const IrValue cell = staged_cell(site, place);
        when(leaves_run(cell), [&] { restart(run, cell.to(frame_.index_type())); });
        reduction_.accumulate(run.total, partial_at(place));
      });
    };
    const Reference strays = Reference::variable("strays", integer(frame_.ir(), 0, Scalar::u32));
    each_place(
        [&](IrValue place) {
          const IrValue is_stray = leaves_run(staged_cell(site, place));
          strays.set(strays.get() | is_stray.to(Scalar::u32));
        },
        Hint::vectorise);
    when(strays.get().equals(0), fold, one_by_one);
  }

  void flush(const Run& run) {
    const IrValue cell = run.cell.get();
    deliver(cell, run.total.get());
  }

  Copies copies_;
  IrValue start_;
  std::map<Id, Run> runs_;
  Reference changes_;
};

}  // namespace

bool settles_early(const ArrayInLaunch& subject) {
  // A cell changes about as often as the logarithm of its updates, and each change is mispredicted.
  // Under `and` and `or`, it changes once for each bit.
  const ArrayEffects& effects = subject.effects();
  const bool is_bitwise =
      effects.combines_by(AtomicOp::bit_and) || effects.combines_by(AtomicOp::bit_or);
  const double min_updates_a_cell = is_bitwise ? 50 * bits_of(subject.type()) : 100;
  return effects.monoid != nullptr && effects.monoid->is_idempotent &&
         subject.updates() >= min_updates_a_cell * static_cast<double>(subject.cells()) *
                                  static_cast<double>(subject.workload.workers);
}

Estimate assess_private_copies(const ArrayInLaunch& subject) {
  if (const Estimate obstacle = reduction_obstacle(subject); !obstacle.is_legal()) return obstacle;
  const auto bytes = Copies::bytes(subject, choose_summation(subject, Strategy::private_copies));
  if (!bytes) return Estimate::refused("the copies would exceed the scratch budget");
  const auto copied_cells =
      static_cast<double>(subject.cells()) * static_cast<double>(subject.workload.workers);
  return Estimate::costs(plain_cost(subject, *bytes) + copied_cells + stage_cost, *bytes);
}

std::unique_ptr<Tactic> make_private_copies(Frame& frame, const Workers& workers, SymbolId array) {
  return std::make_unique<PrivateCopies>(frame, workers, array);
}

}  // namespace fetchop
