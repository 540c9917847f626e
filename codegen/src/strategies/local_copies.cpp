// GPUs: each work-group updates a copy in local memory, and writes it out at the end.
//
// A small array is replicated, with neighbouring lanes on neighbouring banks, so that lanes seldom
// meet even on equal keys. A large one is split into windows, and several groups then go over the
// same items, each keeping the updates that fall in its window.

#include <bit>

#include "copies.hpp"
#include "lane_scatter.hpp"
#include "tiles.hpp"

namespace fetchop {
namespace {

constexpr i64 max_replicas = 32;
/// Each pass reads the input again.
constexpr i64 max_passes = 16;

class LocalCopies final : public LaneScatter {
 public:
  LocalCopies(Frame& frame, const Workers& workers, SymbolId array)
      : LaneScatter{frame, array},
        copies_{frame, workers, array},
        capacity_{tile_capacity(frame.analysis, frame.variant, array)},
        passes_{workers.passes.value} {
    const IrValue window = frame.cells(array).ceil_div(workers.passes.formula);
    const IrValue room = (window.like(capacity_) / window.at_least(1))
                             .at_most(std::min(max_replicas, frame.analysis.lanes));
    // The largest power of two that there is room for.
    const IrValue replicas = window.like(1)
                             << (window.like(bits_of(window.type()) - 1) - room.wrapping(Op::clz));
    window_ =
        frame.variant.windowed ? frame.derive(frame.name(array, "_window"), window).value : window;
    replicas_ = frame.derive(frame.name(array, "_replicas"), replicas).value;
  }

  void open(const Grid& grid) override {
    tile_ = frame_.declare(frame_.name(array_, "_tile"), Role::local, reduction_.type(), capacity_);
    first_ = frame_.variant.windowed
                 ? (grid.group % passes_ * window_).named(frame_.name(array_, "_first"))
                 : frame_.number(0);
    replica_ = (grid.lane & (replicas_ - 1)).named(frame_.name(array_, "_replica"));
    grid.share("slot", window_ * replicas_, [&](IrValue slot) {
      Reference::at(tile_, slot).set(reduction_.identity(frame_.ir()));
    });
  }

  void close(const Grid& grid) override {
    const IrValue start = copies_.start(grid.group / passes_) + first_;
    const IrValue used =
        frame_.variant.windowed ? (frame_.cells(array_) - first_).at_most(window_) : window_;
    grid.share("cell", used, [&](IrValue cell) {
      const IrValue slots = cell * replicas_;
      const Reference total = Reference::variable("total", reduction_.identity(frame_.ir()));
      // Starting at different replicas keeps the lanes on different banks.
      count("replica", replicas_, [&](IrValue replica) {
        reduction_.accumulate(
            total, Reference::at(tile_, slots + ((replica + cell) & (replicas_ - 1))).get());
      });
      copies_.at(start, cell).set(total.get());
    });
  }

  std::optional<IrValue> merge_points() override { return frame_.cells(array_); }
  void merge(const Grid& grid) override { copies_.merge(grid); }
  [[nodiscard]] bool fills() const override { return copies_.fills(); }

 private:
  void deliver(IrValue cell, IrValue partial) override {
    const IrValue in_window = cell - first_;
    const auto apply = [&] {
      const Reference slot = Reference::at(tile_, in_window * replicas_ + replica_);
      slot.atomic(reduction_.atomic(), {partial});
      frame_.note_sum(array_, slot, cell, Frame::Sharing::atomic);
    };
    if (!frame_.variant.windowed) return apply();
    when(in_window.bits() < window_.bits(), apply);
  }

  IrValue is_contended() override { return replicas_ < max_replicas / 2; }

  Copies copies_;
  i64 capacity_;
  IrValue passes_;
  IrValue window_;
  IrValue replicas_;
  SymbolId tile_ = SymbolId::none;
  IrValue first_;
  IrValue replica_;
};

}  // namespace

i64 local_replicas(const ArrayInLaunch& subject) {
  const i64 room = std::min({subject.local_capacity / std::max<i64>(subject.cells(), 1),
                             max_replicas, subject.analysis.lanes});
  return static_cast<i64>(std::bit_floor(static_cast<u64>(std::max<i64>(room, 1))));
}

Estimate assess_local_copies(const ArrayInLaunch& subject) {
  const Analysis& analysis = subject.analysis;
  if (const Estimate obstacle = reduction_obstacle(subject); !obstacle.is_legal()) return obstacle;
  if (!analysis.target.missing_extension(subject.type()).empty())
    return Estimate::refused("the device has no 64-bit atomics");
  const i64 passes = subject.local_capacity == 0
                         ? max_extent
                         : (subject.cells() + subject.local_capacity - 1) / subject.local_capacity;
  if (passes > max_passes)
    return Estimate::refused("the array is too large for local memory, even in 16 passes");
  if (passes > 1 && analysis.unrepeatable != Id::none) {
    return Estimate::refused("the array needs several passes, but the kernel reads what it writes",
                             analysis.unrepeatable);
  }
  if (passes > 1 && subject.any_overlap)
    return Estimate::refused("the array needs several passes, but two arguments overlap");
  const auto bytes = Copies::bytes(subject);
  if (!bytes) return Estimate::refused("the copies would exceed the scratch budget");
  const auto copied_cells =
      static_cast<double>(subject.cells()) * static_cast<double>(subject.workload.workers);
  const double repeats =
      static_cast<double>(std::max<i64>(passes - 1, 0)) * subject.workload.steps / 16;
  return Estimate::costs(subject.updates() + repeats + copied_cells + stage_cost, *bytes);
}

std::unique_ptr<Tactic> make_local_copies(Frame& frame, const Workers& workers, SymbolId array) {
  return std::make_unique<LocalCopies>(frame, workers, array);
}

}  // namespace fetchop
