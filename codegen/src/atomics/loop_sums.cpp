#include "atomics/loop_sums.hpp"

#include <algorithm>
#include <map>

#include "emit/compensation.hpp"
#include "fetchop/compiler/analysis/barriers.hpp"
#include "fetchop/compiler/rewriter.hpp"

namespace fetchop {
namespace {

/// For each loop, whether a jump can leave it for anywhere but its own end.
PerNode<bool> find_escapes(const KernelData& kernel) {
  PerNode<bool> escapes(kernel.nodes.size());
  for (const Id id : kernel.body()) {
    const Node& node = kernel[id];
    if (node.op != Op::return_ && node.op != Op::leave) continue;
    const Id target = node.op == Op::leave ? node[0] : kernel.launch;
    for (Id loop = kernel.loop_around(id); loop != Id::none && loop > target;
         loop = kernel.loop_around(loop))
      escapes[loop] = true;
  }
  return escapes;
}

bool adds(const Node& node) {
  return node.op == Op::atomic && info(node.atomic()).combiner == AtomicOp::add;
}

bool suits(const Analysis& analysis, SymbolId array) {
  const Scalar type = analysis.kernel[array].type.scalar;
  const ArrayEffects& effects = analysis.effects[array];
  if (!is_float(type) || type == Scalar::f64 || effects.used_old_value != Id::none) return false;
  // In reproducible mode, a cell that items share gets an exact sum.
  if (analysis.options.reproducible && !effects.owned) return false;
  // A reduction of short floats has wide accumulators, and is then rounded only once.
  return type == Scalar::f32 || !analysis.is_narrow_sum(array);
}

class LoopSummer {
 public:
  explicit LoopSummer(const Analysis& analysis)
      : kernel_{analysis.kernel},
        effects_{analysis.effects},
        barriers_{kernel_},
        // The bits of a reproducible result must not depend on the device.
        is_wide_{analysis.has_cheap_doubles() && !analysis.options.reproducible},
        escapes_{find_escapes(kernel_)} {
    for (const SymbolId array : kernel_.symbols.keys()) {
      if (!suits(analysis, array)) continue;
      const std::size_t earlier = loops_.size();
      for (const Id site : analysis.effects[array].accesses) {
        if (!adds(kernel_[site])) continue;
        if (const Id loop = outermost_loop_with_one_cell(site); loop != Id::none)
          loops_[site] = loop;
      }
      if (loops_.size() > earlier) arrays_.push_back(array);
    }
  }

  std::optional<LoopSums> run() {
    if (loops_.empty()) return std::nullopt;
    Rewriter rewriter{kernel_};
    rewriter.replay_prelude();
    rewriter.replay({kernel_.launch, kernel_.nodes.next_key()},
                    [&](Id id) { return rewrite(rewriter, id); });
    return LoopSums{rewriter.ir().finish_as_source(kernel_.name), arrays_};
  }

 private:
  struct Total {
    Reference sum;
    Reference excess;
    /// An index is checked only if the loop has used it.
    Reference is_used;
  };

  [[nodiscard]] Id outermost_loop_with_one_cell(Id site) const {
    const Id latest_index = std::ranges::max(kernel_[kernel_[site][0]].operands());
    Id found = Id::none;
    for (Id loop = kernel_.loop_around(site); loop != Id::none && loop > latest_index;
         loop = kernel_.loop_around(loop)) {
      if (is_observed_in(loop, kernel_.array_of(site))) break;
      if (!escapes_[loop]) found = loop;
    }
    return found;
  }

  /// Whether anything in the loop may see the sum before it is complete.
  [[nodiscard]] bool is_observed_in(Id loop, SymbolId array) const {
    if (effects_[array].is_reduction() && kernel_[array].is_global()) return false;
    const auto is_observer = [&](Id access) {
      return access > loop && access < kernel_[loop].end && !adds(kernel_[access]);
    };
    return barriers_.any_inside(loop) || std::ranges::any_of(effects_[array].accesses, is_observer);
  }

  std::optional<Id> rewrite(Rewriter& rewriter, Id id) {
    IrBuilder& ir = rewriter.ir();
    if (loops_.contains(id)) {
      const Node atomic = rewriter.translated(id);
      const Total& total = totals_.at(id);
      const IrValue operand = IrValue{ir, atomic[1]}.to(total.sum.type());
      const IrValue added = atomic.atomic() == AtomicOp::sub ? operand.wrapping(Op::neg) : operand;
      if (is_wide_) total.sum.set(total.sum.get().wrapping(Op::add, added));
      if (!is_wide_) add_compensated(total.sum, total.excess, added);
      total.is_used.set(truth(ir, true));
      return Id::none;
    }
    if (!is_loop(kernel_[id].op) && kernel_[id].op != Op::end) return std::nullopt;

    for (const auto& [site, loop] : loops_) {
      if (loop != id) continue;
      const IrValue nothing =
          constant(ir, identity_of(AtomicOp::add, is_wide_ ? Scalar::f64 : Scalar::f32));
      totals_[site] = {
          Reference::variable(kernel_[kernel_.array_of(site)].name + "_total", nothing),
          is_wide_ ? Reference{} : Reference::variable("excess", nothing.like(0)),
          Reference::variable("has_added", truth(ir, false))};
    }
    const Id image = rewriter.copy(id);
    for (const auto& entry : loops_) {
      if (kernel_[entry.second].end != id) continue;
      const Total& total = totals_.at(entry.first);
      ir.at(kernel_[entry.first].position);
      when(total.is_used.get(), [&] {
        const Reference cell{ir, rewriter.copy(kernel_[entry.first][0])};
        cell.atomic(AtomicOp::add, {total.sum.get().to(cell.type())});
      });
    }
    return image;
  }

  const KernelData& kernel_;
  const PerSymbol<ArrayEffects>& effects_;
  Barriers barriers_;
  bool is_wide_;
  PerNode<bool> escapes_;
  /// By atomic: the loop that it is taken out of.
  std::map<Id, Id> loops_;
  std::map<Id, Total> totals_;
  std::vector<SymbolId> arrays_;
};

}  // namespace

std::optional<LoopSums> sum_loops_in_variables(const Analysis& analysis) {
  if (!analysis.has_loops() || analysis.options.runs_as_written()) return std::nullopt;
  return LoopSummer{analysis}.run();
}

}  // namespace fetchop
