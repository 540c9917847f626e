#include "forms.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "fetchop/compiler/analysis/races.hpp"
#include "order.hpp"
#include "sums/accuracy.hpp"
#include "sums/loop_sums.hpp"
#include "to_shadows.hpp"

namespace fetchop {
namespace {

/// Wide pieces need fewer additions, but leave a limb room for fewer operands.
int widest_pieces(const Analysis& analysis, const LaunchSizes& workload) {
  double operands = 0;
  for (const SymbolId id : analysis.kernel.symbols.keys()) {
    if (!is_float(analysis.kernel[id].type.scalar) ||
        !analysis.effects[id].combines_by(AtomicOp::add))
      continue;
    const bool is_known = workload.predictable || analysis.updates_per_item(id);
    operands = std::max(operands, is_known ? workload.arrays[id].updates : HUGE_VAL);
  }
  return operands <= 0x1p24 ? 39 : operands <= 0x1p31 ? 32 : 16;
}

void require_accumulator_use(const Analysis& analysis, SymbolId array, const Layout& layout) {
  const Symbol& symbol = analysis.kernel[array];
  const ArrayEffects& effects = analysis.effects[array];
  const auto refuse = [&](std::string_view cause) {
    throw ArgumentError{
        analysis.kernel.locate(symbol.position),
        fmt::format("'{}' is given exact accumulators, but {}", symbol.name, cause)};
  };
  if (!effects.is_reduction() || !effects.combines_by(AtomicOp::add))
    refuse("the kernel does something other than add to it; round them first");
  if (!layout.distinct || symbol.jagged)
    refuse("they must be distinct cells in rows of one length; index them in the kernel");
}

void require_no_race_through_aliases(const Analysis& analysis, const PerSymbol<Layout>& layouts) {
  for (const SymbolId id : layouts.keys()) {
    if (layouts[id].distinct || analysis.kernel.has_groups()) continue;
    if (const auto race = find_race_through_aliases(analysis.ranges, analysis.effects[id])) {
      throw ArgumentError{
          analysis.kernel.locate(race->store),
          "in this argument's layout two indices may be one cell, so " + race->cause};
    }
  }
}

/// The shadows that make the result independent of the order of items, as far as that is asked for.
/// Refuses what none can.
PerSymbol<Shadowing> find_shadows_for_order(const Analysis& analysis,
                                            const PerSymbol<Layout>& layouts) {
  const KernelData& kernel = analysis.kernel;
  PerSymbol<Shadowing> kinds(kernel.symbols.size());
  for (const SymbolId id : kernel.symbols.keys()) {
    if (!layouts[id].exact || kernel[id].type.is_exact()) continue;
    require_accumulator_use(analysis, id, layouts[id]);
    kinds[id] = Shadowing::limbs;
  }
  if (!analysis.orders_tickets()) return kinds;
  const bool is_reproducible = analysis.options.reproducible;
  for (const Dependence& found : find_dependences(analysis, layouts)) {
    if (found.kind == Dependence::Kind::float_sum && is_reproducible)
      kinds[found.array] = Shadowing::limbs;
    if (found.kind == Dependence::Kind::colliding_stores && is_reproducible)
      kinds[found.array] = Shadowing::stamps;
    if (found.kind == Dependence::Kind::other &&
        (is_reproducible || analysis.needs_order(found.array, layouts[found.array]))) {
      throw KernelError{
          kernel.locate(found.where),
          "the result is not reproducible, but depends on the order of items: " + found.cause};
    }
  }
  return kinds;
}

std::string_view purpose_of(Shadowing kind) {
  return kind == Shadowing::limbs    ? "exact sums"
         : kind == Shadowing::stamps ? "ordered stores"
                                     : "wide sums";
}

void require_room_for_shadows(const Analysis& analysis, const LaunchArguments& situation,
                              const LaunchSizes& workload) {
  i64 total = situation.scratch_in_use;
  for (const Shadow& shadow : analysis.shadows) {
    if (shadow.is_kept()) continue;
    const Symbol& array = analysis.kernel[shadow.array];
    const auto refuse = [&](const std::string& cause) {
      throw CapabilityError{analysis.kernel.locate(array.position), cause};
    };
    const i64 bytes = workload.bytes_of(analysis.kernel, shadow.stand_in);
    total += bytes;
    if (bytes > analysis.target.buffer_bytes)
      refuse(
          fmt::format("the {} of '{}' need {} bytes of scratch, but the largest buffer on this "
                      "device has {}; write fewer cells at a time",
                      purpose_of(shadow.kind), array.name, bytes, analysis.target.buffer_bytes));
    if (total > analysis.scratch_budget())
      refuse(
          fmt::format("the {}, up to those of '{}', need {} bytes of scratch, but the budget is "
                      "{}; raise scratch_bytes, or write fewer cells at a time",
                      purpose_of(shadow.kind), array.name, total, analysis.scratch_budget()));
    if (shadow.kind == Shadowing::stamps && workload.items > max_stamped_items)
      refuse(
          fmt::format("stores to '{}' can be ordered among at most 2^32 - 1 items, but there are "
                      "{}; launch them in parts",
                      array.name, workload.items));
  }
}

/// The scalars of its buffer that an array reaches.
i64 span_of(SymbolId array, const LaunchArguments& situation, const LaunchSizes& workload) {
  const auto span = situation.spans.find(array);
  return span != situation.spans.end() ? span->second : workload.arrays[array].cells;
}

bool any_shadow(const PerSymbol<Shadowing>& kinds) {
  return std::ranges::any_of(kinds, [](Shadowing kind) { return kind != Shadowing::none; });
}

}  // namespace

Forms::Forms(const Kernel& kernel, const Target& target, const CompileOptions& options)
    : written{kernel, target, options} {
  kernel->require_accepted();
  if (std::optional<LoopSums> made = sum_loops_in_variables(written)) {
    with_loop_sums_.emplace(made->kernel, target, options);
    loop_sums_ = std::move(made->arrays);
  }
}

const Analysis& Forms::unshadowed(const PerSymbol<Layout>& layouts) const {
  // An exact sum must get each operand as it is, and another argument may read the same cell.
  const auto needs_each_update = [&](SymbolId array) {
    const Layout& layout = layouts[array];
    return layout.exact || layout.overlaps || (written.options.reproducible && !layout.distinct);
  };
  return with_loop_sums_ && std::ranges::none_of(loop_sums_, needs_each_update) ? *with_loop_sums_
                                                                                : written;
}

const PerSymbol<Shadowing>& Forms::shadows_for_order(const PerSymbol<Layout>& layouts) const {
  const std::scoped_lock lock{mutex_};
  for (const auto& [known, kinds] : orders_) {
    if (known == layouts) return kinds;
  }
  require_no_race_through_aliases(written, layouts);
  return orders_.emplace_back(layouts, find_shadows_for_order(written, layouts)).second;
}

const Analysis& Forms::shadowed(const Key& key) const {
  const std::scoped_lock lock{mutex_};
  for (const auto& [known, analysis] : forms_) {
    if (known == key) return *analysis;
  }
  ShadowedKernel made = to_shadows(unshadowed(key.layouts), key.kinds, key.layouts, key.piece_bits);
  return *forms_
              .emplace_back(
                  key, std::make_unique<const Analysis>(made.kernel, written.target,
                                                        written.options, std::move(made.shadows)))
              .second;
}

const Analysis& Forms::of(const Variant& variant) const {
  Key key{{}, {}, variant.piece_bits};
  for (const SymbolId id : written.kernel.symbols.keys()) {
    key.layouts.add(variant.arrays[id].layout);
    key.kinds.add(variant.arrays[id].shadowing);
  }
  return any_shadow(key.kinds) ? shadowed(key) : unshadowed(key.layouts);
}

void Forms::visit(const LaunchArguments& situation,
                  const std::function<void(Launch)>& visitor) const {
  const Analysis& analysis = unshadowed(situation.layouts);
  const LaunchSizes workload{analysis, situation};
  PerSymbol<Shadowing> kinds = shadows_for_order(situation.layouts);
  Variant variant = choose_variant(analysis, situation, workload);
  for (const SymbolId id : kinds.keys()) {
    if (kinds[id] != Shadowing::none) continue;
    kinds[id] = written.options.reproducible && may_drift(analysis, workload, id)
                    ? Shadowing::limbs
                    : choose_wide_shadow(analysis, workload, id, variant.arrays[id],
                                         span_of(id, situation, workload));
  }
  if (!any_shadow(kinds)) return visitor({analysis, situation, workload, std::move(variant)});

  const bool has_limbs = std::ranges::count(kinds, Shadowing::limbs) > 0;
  visit_shadowed(
      {situation.layouts, std::move(kinds), has_limbs ? widest_pieces(analysis, workload) : 0},
      situation, workload, visitor);
}

void Forms::visit_shadowed(const Key& key, const LaunchArguments& situation,
                           const LaunchSizes& workload,
                           const std::function<void(Launch)>& visitor) const {
  const Analysis& analysis = shadowed(key);
  LaunchArguments extended = situation;
  extended.scalars.resize(analysis.kernel.slots, Constant::of(i64{0}));
  while (extended.layouts.size() < analysis.kernel.symbols.size()) extended.layouts.add({});
  for (const Shadow& shadow : analysis.shadows) {
    if (shadow.follows_buffer())
      extended.scalars[analysis.kernel[shadow.span_size].slot] =
          Constant::of(span_of(shadow.array, situation, workload));
  }
  const LaunchSizes with_shadows{analysis, extended};
  require_room_for_shadows(analysis, extended, with_shadows);
  Variant variant = choose_variant(analysis, extended, with_shadows);
  variant.piece_bits = key.piece_bits;
  for (const SymbolId id : key.kinds.keys()) variant.arrays[id].shadowing = key.kinds[id];
  visitor({analysis, extended, with_shadows, std::move(variant)});
}

}  // namespace fetchop
