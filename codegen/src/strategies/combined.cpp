// Global atomics that a subgroup has combined first.

#include "lane_scatter.hpp"

namespace fetchop {
namespace {

/// For arrays that are too large for local memory.
class Combined final : public LaneScatter {
 public:
  Combined(Frame& frame, SymbolId array) : LaneScatter{frame, array} {}

 private:
  void deliver(IrValue cell, IrValue partial) override {
    const Reference place = frame_.cell_at(array_, cell);
    reduction_.apply_atomically(place, partial);
    frame_.note_sum(array_, place, cell, Frame::Sharing::atomic);
  }
};

}  // namespace

Estimate assess_combined(const ArrayInLaunch& subject) {
  if (const Estimate obstacle = reduction_obstacle(subject); !obstacle.is_legal()) return obstacle;
  if (!subject.analysis.can_combine()) return Estimate::refused("the target has no subgroups");
  if (!LaneScatter::can_combine(subject.analysis, subject.array))
    return Estimate::refused("subgroups combine only sums, minima and maxima");
  if (subject.layout.is_indexed())
    return Estimate::refused("an index list can fault, which would part the lanes");
  if (!subject.analysis.updates_per_item(subject.array))
    return Estimate::refused("the updates are in a loop");
  // It wins only on some keys, and then by far; on the others it costs a vote.
  return Estimate::costs(0.8 * assess_direct(subject).cost + stage_cost);
}

std::unique_ptr<Tactic> make_combined(Frame& frame, const Workers& /*workers*/, SymbolId array) {
  return std::make_unique<Combined>(frame, array);
}

}  // namespace fetchop
