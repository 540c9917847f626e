#include "rewrites.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "atomics/loop_sums.hpp"
#include "atomics/to_shadows.hpp"
#include "choose/accuracy.hpp"
#include "choose/order_dependence.hpp"
#include "fetchop/compiler/analysis/races.hpp"
#include "loops/canonicalize.hpp"

namespace fetchop {
namespace {

/// Wide pieces need fewer additions, but leave a limb room for fewer operands.
int widest_pieces(const Analysis& analysis, const LaunchSizes& sizes) {
  double operands = 0;
  for (const SymbolId id : analysis.kernel.symbols.keys()) {
    if (!is_float(analysis.kernel[id].type.scalar) ||
        !analysis.effects[id].combines_by(AtomicOp::add))
      continue;
    const bool is_known = sizes.predictable || analysis.updates_per_item(id);
    operands = std::max(operands, is_known ? sizes.arrays[id].updates : HUGE_VAL);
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

void require_room_for_shadows(const Analysis& analysis, const LaunchArguments& arguments,
                              const LaunchSizes& sizes) {
  i64 total = arguments.scratch_in_use;
  for (const Shadow& shadow : analysis.shadows) {
    if (shadow.is_kept()) continue;
    const Symbol& array = analysis.kernel[shadow.array];
    const auto refuse = [&](const std::string& cause) {
      throw CapabilityError{analysis.kernel.locate(array.position), cause};
    };
    const i64 bytes = sizes.arrays[shadow.stand_in].bytes;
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
    if (shadow.kind == Shadowing::stamps && sizes.items > max_stamped_items)
      refuse(
          fmt::format("stores to '{}' can be ordered among at most 2^32 - 1 items, but there are "
                      "{}; launch them in parts",
                      array.name, sizes.items));
  }
}

/// The scalars of its buffer that an array reaches.
i64 span_of(SymbolId array, const LaunchArguments& arguments, const LaunchSizes& sizes) {
  const auto span = arguments.spans.find(array);
  return span != arguments.spans.end() ? span->second : sizes.arrays[array].cells;
}

bool any_shadow(const PerSymbol<Shadowing>& kinds) {
  return std::ranges::any_of(kinds, [](Shadowing kind) { return kind != Shadowing::none; });
}

}  // namespace

Rewrites::Rewrites(const Kernel& kernel, const Target& target, const CompileOptions& options)
    : written{kernel, target, options}, request{Request::parse(options.schedule, written)} {
  kernel->require_accepted();
  target.model.require_valid();
  const Kernel canonical_kernel =
      unroll_short_loops(dissolve_groups(kernel, options), target.model);
  if (&*canonical_kernel != &*kernel) canonical_.emplace(canonical_kernel, target, options);
  if (std::optional<LoopSums> made = sum_loops_in_variables(canonical())) {
    with_loop_sums_.emplace(made->kernel, target, options);
    loop_sums_ = std::move(made->arrays);
  }
}

const Analysis& Rewrites::unshadowed(const PerSymbol<Layout>& layouts) const {
  // An exact sum must get each operand as it is, and another argument may read the same cell.
  const auto needs_each_update = [&](SymbolId array) {
    const Layout& layout = layouts[array];
    return layout.exact || layout.overlaps || (written.options.reproducible && !layout.distinct);
  };
  return with_loop_sums_ && std::ranges::none_of(loop_sums_, needs_each_update) ? *with_loop_sums_
                                                                                : canonical();
}

const PerSymbol<Shadowing>& Rewrites::shadows_for_order(const PerSymbol<Layout>& layouts) const {
  const std::scoped_lock lock{mutex_};
  for (const auto& [known, kinds] : orders_) {
    if (known == layouts) return kinds;
  }
  require_no_race_through_aliases(written, layouts);
  return orders_.emplace_back(layouts, find_shadows_for_order(canonical(), layouts)).second;
}

const Analysis& Rewrites::shadowed(const Key& key) const {
  const std::scoped_lock lock{mutex_};
  for (const auto& [known, analysis] : shadowed_) {
    if (known == key) return *analysis;
  }
  ShadowedKernel made = to_shadows(unshadowed(key.layouts), key.kinds, key.layouts, key.piece_bits);
  return *shadowed_
              .emplace_back(
                  key, std::make_unique<const Analysis>(made.kernel, written.target,
                                                        written.options, std::move(made.shadows)))
              .second;
}

Rewrites::Key Rewrites::key_of(const Schedule& schedule) const {
  Key key{{}, {}, schedule.piece_bits};
  for (const SymbolId id : written.kernel.symbols.keys()) {
    key.layouts.add(schedule.arrays[id].layout);
    key.kinds.add(schedule.arrays[id].shadowing);
  }
  return key;
}

const Analysis& Rewrites::of(const Schedule& schedule) const {
  const Key key = key_of(schedule);
  return any_shadow(key.kinds) ? shadowed(key) : unshadowed(key.layouts);
}

void Rewrites::show_passes(const Schedule& schedule, const PassObserver& observer) const {
  observer("dissolve_groups", {dissolve_groups(Kernel{written.kernel}, written.options)});
  observer("unroll_short_loops", {Kernel{canonical().kernel}});
  observer("sum_loops_in_variables", {Kernel{unshadowed(key_of(schedule).layouts).kernel}});
  observer("to_shadows", {Kernel{of(schedule).kernel}});
}

void Rewrites::choose(const LaunchArguments& arguments, const Request& wanted,
                      const Visitor& visitor) const {
  const Analysis& analysis = unshadowed(arguments.layouts);
  const LaunchSizes sizes{analysis, arguments};
  const Launch launch{analysis, arguments, sizes, wanted};
  PerSymbol<Shadowing> kinds = shadows_for_order(arguments.layouts);

  // Whether a float sum needs a shadow depends on the strategy that it would get without one.
  Choice choice = choose_schedule(launch);
  for (const SymbolId id : kinds.keys()) {
    if (kinds[id] != Shadowing::none) continue;
    kinds[id] = written.options.reproducible && may_drift(analysis, sizes, id)
                    ? Shadowing::limbs
                    : choose_wide_shadow(analysis, sizes, id, choice.schedule.arrays[id],
                                         span_of(id, arguments, sizes));
  }
  if (!any_shadow(kinds)) {
    require_request_met(launch, choice);
    return visitor(launch, std::move(choice));
  }
  const bool has_limbs = std::ranges::count(kinds, Shadowing::limbs) > 0;
  choose_shadowed(
      {arguments.layouts, std::move(kinds), has_limbs ? widest_pieces(analysis, sizes) : 0}, launch,
      visitor);
}

void Rewrites::choose_shadowed(const Key& key, const Launch& launch, const Visitor& visitor) const {
  const Analysis& analysis = shadowed(key);
  LaunchArguments arguments = launch.arguments;
  arguments.scalars.resize(analysis.kernel.slots, Constant::of(i64{0}));
  while (arguments.layouts.size() < analysis.kernel.symbols.size()) arguments.layouts.add({});
  for (const Shadow& shadow : analysis.shadows) {
    if (shadow.follows_buffer())
      arguments.scalars[analysis.kernel[shadow.span_size].slot] =
          Constant::of(span_of(shadow.array, arguments, launch.sizes));
  }
  const LaunchSizes sizes{analysis, arguments};
  require_room_for_shadows(analysis, arguments, sizes);

  const Launch with_shadows{analysis, arguments, sizes, launch.request};
  Choice choice = choose_schedule(with_shadows);
  require_request_met(with_shadows, choice);
  choice.schedule.piece_bits = key.piece_bits;
  for (const SymbolId id : key.kinds.keys()) choice.schedule.arrays[id].shadowing = key.kinds[id];
  visitor(with_shadows, std::move(choice));
}

}  // namespace fetchop
