// Cells whose indices all items share: each work-item accumulates in registers.
//
// A CPU core keeps one accumulator for each place in a block of items, which the compiler turns
// into vectors. A GPU group folds its lanes' accumulators through local memory.

#include <algorithm>

#include "reduction.hpp"
#include "sums/accuracy.hpp"
#include "sums/compensation.hpp"

namespace fetchop {
namespace {

/// The lanes that do the first of a GPU group's two folding rounds.
constexpr i64 folding_lanes = 16;

/// One variable for a GPU's lane, or one scalar for each place of a CPU core's block.
struct Accumulators {
  Reference single{};
  SymbolId unrolled = SymbolId::none;

  static Accumulators make(Frame& frame, const Grid& grid, const std::string& name,
                           IrValue initial) {
    if (grid.mapping != Grid::Mapping::chunks) return {Reference::variable(name, initial)};
    const SymbolId array = frame.declare(name, Role::private_, initial.type(), staged_items);
    count("at", frame.number(staged_items),
          [&](IrValue at) { Reference::at(array, at).set(initial); });
    return {{}, array};
  }

  [[nodiscard]] Reference at(IrValue place) const {
    return unrolled == SymbolId::none ? single : Reference::at(unrolled, place);
  }
};

class Registers final : public Tactic {
 public:
  Registers(Frame& frame, const Workers& workers, SymbolId array)
      : frame_{frame}, array_{array}, reduction_{frame, array}, groups_{workers.groups.value} {
    const KernelData& kernel = frame.kernel();
    for (const Id site : frame.sites(array)) {
      if (find(site) == slots_.end()) slots_.push_back({address_of(site)});
    }
    totals_ = frame.scratch(kernel[array].name + "_totals", reduction_.type(),
                            workers.groups.formula * std::ssize(slots_));
  }

  void open(const Grid& grid) override {
    const std::string name = frame_.kernel()[array_].name + "_partial";
    for (Slot& slot : slots_) {
      slot.sum = Accumulators::make(frame_, grid, name, identity());
      if (is_compensated())
        slot.excess = Accumulators::make(frame_, grid, "excess", identity().like(0));
    }
  }

  Id update(Id site, const Node& atomic, const Step& step) override {
    touch(frame_, atomic[0]);
    const Slot& slot = *find(site);
    const IrValue partial = reduction_.partial(frame_.ir(), atomic);
    if (is_compensated()) {
      add_compensated(slot.sum.at(step.place), slot.excess.at(step.place), partial);
    } else {
      reduction_.accumulate(slot.sum.at(step.place), partial);
    }
    return Id::none;
  }

  void close(const Grid& grid) override {
    for (std::size_t at = 0; at < slots_.size(); ++at) {
      const Slot& slot = slots_[at];
      const Reference result = total(at, grid.group);
      if (grid.mapping != Grid::Mapping::chunks) {
        fold_lanes(grid, slot.sum.single.get(), result);
      } else {
        result.set(fold(frame_.number(0), frame_.number(staged_items), 1,
                        [&](IrValue place) { return slot.sum.at(place).get(); }));
      }
    }
  }

  /// Two addresses may turn out to be one cell, so one work-item does them all.
  void merge(const Grid& grid) override {
    when((grid.group + grid.lane).equals(0), [&] {
      for (std::size_t at = 0; at < slots_.size(); ++at) {
        const IrValue sum = fold(frame_.number(0), groups_, 1,
                                 [&](IrValue group) { return total(at, group).get(); });
        when(reduction_.is_touched(sum), [&] {
          const Id address = slots_[at].address;
          const Reference cell = address == Id::none
                                     ? frame_.cell_at(array_, frame_.number(0))
                                     : Reference{frame_.ir(), frame_.rewriter().copy(address)};
          check_merged_cell(frame_, cell);
          cell.set(reduction_.apply(cell.get(), sum));
        });
      }
    });
  }

  [[nodiscard]] bool can_stage() const override { return true; }
  std::optional<IrValue> merge_points() override { return frame_.number(1); }

 private:
  struct Slot {
    /// In the checked kernel; `none` for the only cell of an array, whatever the index.
    Id address;
    Accumulators sum{};
    Accumulators excess{};
  };

  [[nodiscard]] bool is_compensated() const {
    return frame_.variant.arrays[array_].summation == Summation::compensated;
  }

  [[nodiscard]] Id address_of(Id site) const {
    return frame_.analysis.effects[array_].fixed_cells ? frame_.shared_address(site) : Id::none;
  }
  std::vector<Slot>::iterator find(Id site) {
    return std::ranges::find(slots_, address_of(site), &Slot::address);
  }
  IrValue identity() { return reduction_.identity(frame_.ir()); }
  [[nodiscard]] Reference total(std::size_t slot, IrValue group) const {
    return Reference::at(totals_, groups_ * static_cast<i64>(slot) + group);
  }

  IrValue fold(IrValue begin, IrValue end, i64 step,
               const std::function<IrValue(IrValue)>& partial) {
    const Reference sum = Reference::variable("total", identity());
    count("at", begin, end, end.like(step),
          [&](IrValue at) { reduction_.accumulate(sum, partial(at)); });
    return sum.get();
  }

  void fold_lanes(const Grid& grid, IrValue own, const Reference& result) {
    const SymbolId exchange = frame_.exchange(unsigned_of(reduction_.type()));
    const auto read = [&](IrValue lane) {
      return Reference::at(exchange, lane).get().as(reduction_.type());
    };
    const IrValue folders = frame_.number(std::min(folding_lanes, grid.lanes));
    Reference::at(exchange, grid.lane).set(own.bits());
    frame_.ir().barrier();
    when(grid.lane < folders, [&] {
      const IrValue sum = fold(grid.lane, frame_.number(grid.lanes), folding_lanes, read);
      Reference::at(exchange, grid.lane).set(sum.bits());
    });
    frame_.ir().barrier();
    when(grid.lane.equals(0), [&] { result.set(fold(frame_.number(0), folders, 1, read)); });
    frame_.ir().barrier();
  }

  Frame& frame_;
  SymbolId array_;
  Reduction reduction_;
  IrValue groups_;
  std::vector<Slot> slots_;
  SymbolId totals_ = SymbolId::none;
};

}  // namespace

Estimate assess_registers(const ArrayInLaunch& subject) {
  if (const Estimate obstacle = reduction_obstacle(subject); !obstacle.is_legal()) return obstacle;
  const bool is_fixed = subject.effects().fixed_cells;
  if (!is_fixed && subject.cells() != 1) return Estimate::refused("the cell depends on the item");
  const std::size_t cells = is_fixed ? count_cells(subject.analysis, subject.array) : 1;
  if (cells > max_fixed_cells) return Estimate::refused("there are more than 16 cells");
  const i64 bytes = static_cast<i64>(cells) * subject.workload.workers *
                    bytes_of(Reduction{subject.analysis, subject.array,
                                       choose_summation(subject, Strategy::registers)}
                                 .type());
  if (bytes > subject.scratch_left)
    return Estimate::refused("the totals would exceed the scratch budget");
  return Estimate::costs(subject.updates() / 4 + stage_cost, bytes);
}

std::unique_ptr<Tactic> make_registers(Frame& frame, const Workers& workers, SymbolId array) {
  return std::make_unique<Registers>(frame, workers, array);
}

}  // namespace fetchop
