#include "choose/obstacles.hpp"

namespace fetchop {

namespace {

Estimate regrouping_obstacle(const Analysis& analysis, SymbolId array, const Layout& layout) {
  const ArrayEffects& effects = analysis.effects[array];
  if (!analysis.kernel[array].is_global())
    return Estimate::refused("the array is in local memory already");
  if (effects.load != Id::none)
    return Estimate::refused("the kernel also reads the array", effects.load);
  if (effects.store != Id::none)
    return Estimate::refused("the kernel also stores to the array", effects.store);
  if (effects.misfit == effects.atomic)
    return Estimate::refused("this operation depends on the order of updates", effects.misfit);
  if (effects.misfit != Id::none)
    return Estimate::refused("two kinds of update do not commute", effects.misfit);
  if (layout.overlaps) return Estimate::refused("the array overlaps another argument");
  if (analysis.options.reproducible && !effects.monoid->is_exact)
    return Estimate::refused("regrouping could change the rounding");
  if (!analysis.can_loop_over_groups)
    return Estimate::refused(
        "a return comes before a barrier, or the number of groups is read on the device");
  return {};
}

}  // namespace

Estimate reduction_obstacle(const ArrayInLaunch& subject) {
  const Id user = subject.effects().used_old_value;
  return user != Id::none ? Estimate::refused("an old value is used", user)
                          : regrouping_obstacle(subject.analysis, subject.array, subject.layout);
}

Estimate groups_obstacle(const Analysis& analysis) {
  return analysis.kernel.has_groups()
             ? Estimate::refused("the lanes of this groups kernel must stay in their groups")
             : Estimate{};
}

Estimate ticket_obstacle(const Analysis& analysis, SymbolId array, const Layout& layout,
                         bool any_overlap) {
  const ArrayEffects& effects = analysis.effects[array];
  if (effects.used_old_value == Id::none) return Estimate::refused("no old value is used");
  if (!effects.combines_by(AtomicOp::add) || !is_integer(analysis.kernel[array].type.scalar))
    return Estimate::refused("only integer sums give old values that can be reserved");
  for (const Estimate& obstacle :
       {groups_obstacle(analysis), regrouping_obstacle(analysis, array, layout)}) {
    if (!obstacle.is_legal()) return obstacle;
  }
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

Estimate ordering_obstacle(const Analysis& analysis, SymbolId array, const Layout& layout,
                           bool any_overlap) {
  const Estimate obstacle = ticket_obstacle(analysis, array, layout, any_overlap);
  if (!obstacle.is_legal() || analysis.has_shared_counters(array)) return obstacle;
  return Estimate::refused(
      analysis.effects[array].fixed_cells
          ? "its counters are too many, or are not told apart by constant indices"
          : "the counter depends on the item");
}

Estimate serial_obstacle(const Analysis& analysis) {
  if (!analysis.target.is_cpu()) return Estimate::refused("it is for CPU devices");
  if (analysis.options.strategy.value_or(Strategy::serial) != Strategy::serial)
    return Estimate::refused("another strategy was asked for");
  return groups_obstacle(analysis);
}

}  // namespace fetchop
