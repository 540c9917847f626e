// Cells whose indices all items share: each work-item accumulates in registers.
//
// A CPU core keeps one accumulator for each place in a block of items, which the compiler turns
// into vectors. A GPU group folds its lanes' accumulators through local memory.

#include <algorithm>

#include "reduction.hpp"

namespace fetchop {
namespace {

/// The lanes that do the first of a GPU group's two folding rounds.
constexpr i64 folding_lanes = 16;

class Registers final : public Tactic {
 public:
  Registers(Frame& frame, const Workers& workers, SymbolId array)
      : frame_{frame},
        array_{array},
        reduction_{frame.analysis, array},
        groups_{workers.groups.value} {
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
      if (grid.mapping != Grid::Mapping::chunks) {
        slot.single = Cell::variable(name, identity());
        continue;
      }
      slot.unrolled = frame_.declare(name, Role::private_, reduction_.type(), staged_items);
      count("at", frame_.number(staged_items),
            [&](Val at) { Cell::at(slot.unrolled, at).set(identity()); });
    }
  }

  Id update(Id site, const Node& atomic, const Step& step) override {
    touch(frame_, atomic[0]);
    const Slot& slot = *find(site);
    const Val partial = reduction_.partial(frame_.ir(), atomic);
    reduction_.accumulate(
        slot.unrolled == SymbolId::none ? slot.single : Cell::at(slot.unrolled, step.place),
        partial);
    return Id::none;
  }

  void close(const Grid& grid) override {
    for (std::size_t at = 0; at < slots_.size(); ++at) {
      const Slot& slot = slots_[at];
      const Cell result = total(at, grid.group);
      if (slot.unrolled == SymbolId::none) {
        fold_lanes(grid, slot.single.get(), result);
      } else {
        result.set(fold(frame_.number(0), frame_.number(staged_items), 1,
                        [&](Val place) { return Cell::at(slot.unrolled, place).get(); }));
      }
    }
  }

  /// Two addresses may turn out to be one cell, so one work-item does them all.
  void merge(const Grid& grid) override {
    when((grid.group + grid.lane).equals(0), [&] {
      for (std::size_t at = 0; at < slots_.size(); ++at) {
        const Val sum =
            fold(frame_.number(0), groups_, 1, [&](Val group) { return total(at, group).get(); });
        when(reduction_.is_touched(sum), [&] {
          const Id address = slots_[at].address;
          const Cell cell = address == Id::none
                                ? frame_.cell_at(array_, frame_.number(0))
                                : Cell{frame_.ir(), frame_.rewriter().copy(address)};
          check_merged_cell(frame_, cell);
          cell.set(reduction_.apply(cell.get(), sum));
        });
      }
    });
  }

  [[nodiscard]] bool can_stage() const override { return true; }
  std::optional<Val> merge_points() override { return frame_.number(1); }

 private:
  struct Slot {
    /// In the checked kernel; `none` for the only cell of an array, whatever the index.
    Id address;
    Cell single{};
    SymbolId unrolled = SymbolId::none;
  };

  [[nodiscard]] Id address_of(Id site) const {
    return frame_.analysis.effects[array_].fixed_cells ? frame_.shared_address(site) : Id::none;
  }
  std::vector<Slot>::iterator find(Id site) {
    return std::ranges::find(slots_, address_of(site), &Slot::address);
  }
  Val identity() { return reduction_.identity(frame_.ir()); }
  [[nodiscard]] Cell total(std::size_t slot, Val group) const {
    return Cell::at(totals_, groups_ * static_cast<i64>(slot) + group);
  }

  Val fold(Val begin, Val end, i64 step, const std::function<Val(Val)>& partial) {
    const Cell sum = Cell::variable("total", identity());
    count("at", begin, end, end.like(step),
          [&](Val at) { reduction_.accumulate(sum, partial(at)); });
    return sum.get();
  }

  void fold_lanes(const Grid& grid, Val own, const Cell& result) {
    const SymbolId exchange = frame_.exchange(unsigned_of(reduction_.type()));
    const auto read = [&](Val lane) {
      return Cell::at(exchange, lane).get().as(reduction_.type());
    };
    const Val folders = frame_.number(std::min(folding_lanes, grid.lanes));
    Cell::at(exchange, grid.lane).set(own.bits());
    frame_.ir().barrier();
    when(grid.lane < folders, [&] {
      const Val sum = fold(grid.lane, frame_.number(grid.lanes), folding_lanes, read);
      Cell::at(exchange, grid.lane).set(sum.bits());
    });
    frame_.ir().barrier();
    when(grid.lane.equals(0), [&] { result.set(fold(frame_.number(0), folders, 1, read)); });
    frame_.ir().barrier();
  }

  Frame& frame_;
  SymbolId array_;
  Reduction reduction_;
  Val groups_;
  std::vector<Slot> slots_;
  SymbolId totals_ = SymbolId::none;
};

}  // namespace

Verdict assess_registers(const Case& subject) {
  if (const Verdict obstacle = reduction_obstacle(subject); !obstacle.is_legal()) return obstacle;
  const bool is_fixed = subject.effects().fixed_cells;
  if (!is_fixed && subject.cells() != 1) return Verdict::refused("the cell depends on the item");
  const std::size_t cells = is_fixed ? count_cells(subject.analysis, subject.array) : 1;
  if (cells > max_fixed_cells) return Verdict::refused("there are more than 16 cells");
  const i64 bytes =
      static_cast<i64>(cells) * subject.workload.workers * bytes_of(promoted(subject.type()));
  if (bytes > subject.scratch_left)
    return Verdict::refused("the totals would exceed the scratch budget");
  return Verdict::costs(subject.updates() / 4 + stage_cost, bytes);
}

std::unique_ptr<Tactic> make_registers(Frame& frame, const Workers& workers, SymbolId array) {
  return std::make_unique<Registers>(frame, workers, array);
}

}  // namespace fetchop
