#include "lane_scatter.hpp"

namespace fetchop {
namespace {

/// Each holds two registers across the item.
constexpr std::size_t max_pending_sites = 8;

}  // namespace

bool LaneScatter::can_combine(const Analysis& analysis, SymbolId array) {
  const AtomicOp combiner = Reduction{analysis, array}.atomic();
  return analysis.can_combine() &&
         (combiner == AtomicOp::add || combiner == AtomicOp::min || combiner == AtomicOp::max);
}

LaneScatter::LaneScatter(Frame& frame, SymbolId array)
    : frame_{frame}, array_{array}, reduction_{frame, array} {
  if (!can_combine(frame.analysis, array)) return;
  for (const Id site : frame.sites(array)) {
    if (frame.kernel().loop_around(site) == Id::none && pending_.size() < max_pending_sites)
      pending_[site] = {};
  }
}

/// Idle lanes differ from each other, and so never count as alike.
void LaneScatter::before_item(const Step& step) {
  for (auto& [site, pending] : pending_) {
    pending = {
        Reference::variable(frame_.name(array_, "_cell"), frame_.number(-1) - step.place),
        Reference::variable(frame_.name(array_, "_partial"), reduction_.identity(frame_.ir()))};
  }
}

Id LaneScatter::update(Id site, const Node& atomic, const Step& /*step*/) {
  touch(frame_, atomic[0]);
  const IrValue cell = frame_.cell_number(atomic[0]);
  const IrValue partial = reduction_.partial(frame_.ir(), atomic);
  if (const auto pending = pending_.find(site); pending != pending_.end()) {
    pending->second.cell.set(cell);
    pending->second.partial.set(partial);
  } else {
    deliver(cell, partial);
  }
  return Id::none;
}

IrValue LaneScatter::collective(Collective kind, Scalar type, std::initializer_list<Id> operands) {
  Node node = Node::make(Op::subgroup, type, operands);
  node.detail = static_cast<u8>(kind);
  return {frame_.ir(), frame_.ir().append(node)};
}

void LaneScatter::combine(const Pending& pending) {
  const AtomicOp combiner = reduction_.atomic();
  const Collective fold = combiner == AtomicOp::add   ? Collective::add
                          : combiner == AtomicOp::min ? Collective::min
                                                      : Collective::max;
  const IrValue cell = pending.cell.get();
  const IrValue own = pending.partial.get();
  const IrValue is_like_first = cell.equals(collective(Collective::first, cell.type(), {cell}));
  const IrValue are_alike = collective(Collective::all, Scalar::boolean, {is_like_first});
  where_it_saves_work(are_alike, [&] {
    // A sum of signed integers must wrap.
    const IrValue operand = fold == Collective::add && is_signed(own.type()) ? own.bits() : own;
    const IrValue total = collective(fold, operand.type(), {operand}).to(own.type());
    const IrValue follows = !collective(Collective::is_leader, Scalar::boolean, {});
    pending.partial.set(are_alike.pick(total, own));
    pending.cell.set((are_alike & follows).pick(cell.like(-1), cell));
  });
}

/// Drivers that emulate subgroups with barriers cannot take their functions in a branch.
void LaneScatter::where_it_saves_work(IrValue condition, const std::function<void()>& emit) const {
  if (frame_.analysis.target.subgroups != Extension::ptx) return emit();
  when(condition, emit);
}

void LaneScatter::after_item() {
  for (const auto& entry : pending_) {
    const Pending& pending = entry.second;
    where_it_saves_work(is_contended(), [&] { combine(pending); });
    const IrValue cell = pending.cell.get();
    when(cell >= 0, [&] { deliver(cell, pending.partial.get()); });
  }
}

}  // namespace fetchop
