#include "loops/canonicalize.hpp"

#include <algorithm>

#include "analysis/analysis.hpp"
#include "emit/statements.hpp"
#include "fetchop/compiler/evaluate.hpp"

namespace fetchop {
namespace {

class Unroller {
 public:
  Unroller(const KernelData& kernel, const MachineModel& model)
      : kernel_{kernel},
        model_{model},
        ranges_{kernel},
        is_folded_(kernel.nodes.size()),
        sizes_(kernel.nodes.size()) {
    for (const Id id : kernel.nodes.keys()) {
      const Op op = kernel[id].op;
      is_folded_[id] = (op == Op::constant || op == Op::for_ || is_computed(op)) &&
                       std::ranges::all_of(kernel[id].operands(), [this](Id operand) -> bool {
                         return is_folded_[operand];
                       });
    }
    // Inner loops come later, so each is measured before the loop around it.
    for (const Id id : kernel.body().reversed()) {
      if (kernel[id].op == Op::for_) sizes_[id] = written_out(id);
    }
  }

  [[nodiscard]] bool has_work() const {
    return std::ranges::any_of(sizes_, [](const Size& size) { return size.trips > 0; });
  }

  Kernel run() {
    Rewriter from{kernel_};
    from.replay_prelude();
    replay(from, {kernel_.launch, kernel_.nodes.next_key()}, {});
    return from.ir().finish_as_source(kernel_.name);
  }

 private:
  /// Of a loop once it is written out. With no trips, it stays a loop.
  struct Size {
    i64 trips = 0;
    i64 nodes = 0;
    i64 effects = 0;
  };

  /// 0 unless they are known and few.
  [[nodiscard]] i64 constant_trips(const Node& loop) const {
    const auto begin = kernel_.integer(loop[0]);
    const auto end = kernel_.integer(loop[1]);
    const auto step = kernel_.integer(loop[2]);
    const auto length = begin && end ? exactly(Op::sub, *end, *begin) : std::nullopt;
    if (!length || !step || *step == 0 || *length == 0 || (*length < 0) != (*step < 0)) return 0;
    const i64 later_trips = (*length + (*step < 0 ? 1 : -1)) / *step;
    return later_trips < model_.max_unrolled_trips ? later_trips + 1 : 0;
  }

  /// Folding would wrap, and so hide the fault that an overflow is in an index.
  [[nodiscard]] bool may_overflow_when_folded(Id id) const {
    const Node& node = kernel_[id];
    const bool can_overflow =
        node.op == Op::add || node.op == Op::sub || node.op == Op::mul || node.op == Op::neg;
    return can_overflow && is_integer(node.type) && is_signed(node.type) && is_folded_[id] &&
           !ranges_.is_exact(id);
  }

  [[nodiscard]] Size written_out(Id loop) const {
    const i64 trips = constant_trips(kernel_[loop]);
    if (trips == 0) return {};
    Size trip;
    for (Id id = next(loop); id != kernel_[loop].end; id = next(id)) {
      const Op op = kernel_[id].op;
      if (is_loop(op)) {
        if (sizes_[id].trips == 0) return {};
        trip.nodes += sizes_[id].nodes;
        trip.effects += sizes_[id].effects;
        id = kernel_[id].end;
      }
      if (op == Op::barrier || may_overflow_when_folded(id)) return {};
      ++trip.nodes;
      if (op == Op::atomic || op == Op::store || op == Op::update) ++trip.effects;
    }
    const Size whole{trips, trips * trip.nodes, trips * trip.effects};
    const bool is_short = whole.nodes <= model_.max_unrolled_loop_nodes &&
                          whole.effects <= model_.max_unrolled_effects;
    return is_short ? whole : Size{};
  }

  void replay(Rewriter& from, Keys<Id> nodes, const Rewriter::Rule& rule) {
    const auto replace = [&](Id id) {
      if (sizes_[id].trips > 0) write_out(from, id);
      return sizes_[id].trips > 0;
    };
    replay_replacing(from, nodes, replace, rule);
  }

  /// `break` leaves a block around all trips, and `continue` one around its own trip.
  void write_out(Rewriter& from, Id loop) {
    IrBuilder& ir = from.ir();
    const auto block_for = [&](std::initializer_list<Op> jumps) {
      const auto is_own_jump = [&](Id id) {
        return std::ranges::count(jumps, kernel_[id].op) > 0 && kernel_.loop_around(id) == loop;
      };
      return find_nodes(kernel_.inside(loop), is_own_jump).empty() ? Id::none : ir.begin_block();
    };
    const Constant first = kernel_[kernel_[loop][0]].constant();
    const u64 step = kernel_[kernel_[loop][2]].bits;
    const Id all_trips = block_for({Op::break_, Op::break_unless});
    for (u64 trip = 0; trip < static_cast<u64>(sizes_[loop].trips); ++trip) {
      from.bind(loop, ir.constant(Constant::from_bits(first.type(), first.bits() + trip * step)));
      const Id this_trip = block_for({Op::continue_});
      replay(from, kernel_.inside(loop), [&](Id id) -> std::optional<Id> {
        const Node& node = kernel_[id];
        if (node.op < Op::break_ || node.op > Op::continue_) return std::nullopt;
        const IrValue leaves =
            node.op == Op::break_unless ? !IrValue{ir, from[node[0]]} : truth(ir, true);
        when(leaves, [&] { ir.leave(node.op == Op::continue_ ? this_trip : all_trips); });
        return Id::none;
      });
      if (this_trip != Id::none) ir.end();
    }
    if (all_trips != Id::none) ir.end();
  }

  const KernelData& kernel_;
  const MachineModel& model_;
  Ranges ranges_;
  /// The values that become constants once the loops around them are written out.
  PerNode<bool> is_folded_;
  PerNode<Size> sizes_;
};

}  // namespace

Kernel unroll_short_loops(const Kernel& kernel, const MachineModel& model) {
  Unroller unroller{*kernel, model};
  return unroller.has_work() ? unroller.run() : kernel;
}

Kernel dissolve_groups(const Kernel& kernel, const CompileOptions& options) {
  if (!kernel->has_groups() || options.runs_as_written() || has_barrier_or_local_memory(*kernel) ||
      kernel->axes.size() > max_rank ||
      std::ranges::count(kernel->nodes, Op::atomic, &Node::op) == 0)
    return kernel;
  KernelData parallel = *kernel;
  for (const Id axis : parallel.axes) parallel.nodes[axis].detail = static_cast<u8>(Axis::item);
  return Kernel{std::move(parallel)};
}

}  // namespace fetchop
