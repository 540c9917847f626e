#include <fmt/format.h>

#include "capabilities.hpp"
#include "choice.hpp"
#include "strategies/strategies.hpp"

namespace fetchop {
namespace {

std::string counted(i64 count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string operation_name(const KernelData& kernel, Id id) {
  if (kernel[id].op == Op::atomic) return std::string{info(kernel[id].atomic()).name};
  return kernel.update_result(id) == kernel[id].end ? "atomic_update" : "atomic_if";
}

std::string instruction(const Analysis& analysis, Id id) {
  const Node& node = analysis.kernel[id];
  const bool native =
      node.op == Op::atomic && analysis.target.support(node.atomic(), node.type) == Support::native;
  return native ? "the device's own atomic" : "a compare-and-swap loop";
}

std::string_view describe(Extension path) {
  constexpr std::array<std::string_view, 4> texts{
      "the portable path, since no other has passed a probe", "the Khronos extension",
      "Intel's extension", "inline PTX"};
  return texts[static_cast<u8>(path)];
}

std::string_view describe(Summation summation) {
  constexpr std::array<std::string_view, 4> texts{
      "", "the accumulators are f64", "each accumulator carries its rounding error along",
      "cells that get many operands are moved to compensated sums from time to time"};
  return texts[static_cast<u8>(summation)];
}

std::string describe(const KernelData& kernel, const Estimate& estimate, double updates) {
  if (estimate.is_legal())
    return fmt::format("cost {:.3g} an update", estimate.cost / std::max(updates, 1.0));
  if (estimate.culprit == Id::none || kernel[estimate.culprit].position.line == 0)
    return std::string{estimate.obstacle};
  return fmt::format("{} (line {})", estimate.obstacle, kernel[estimate.culprit].position.line);
}

}  // namespace

std::string explain_choice(const Analysis& analysis, const LaunchArguments& situation,
                           const LaunchSizes& workload) {
  const KernelData& kernel = analysis.kernel;
  PerSymbol<Estimates> estimates(kernel.symbols.size());
  const Variant variant = choose_variant(analysis, situation, workload, &estimates);
  require_capabilities(analysis, variant);

  std::string text =
      fmt::format("kernel {} for target {}, with {}\n", kernel.name,
                  name_of(analysis.target.architecture), counted(workload.items, "item"));
  const auto print = [&text]<class... Values>(fmt::format_string<Values...> format,
                                              Values&&... values) {
    text += fmt::format(format, std::forward<Values>(values)...);
  };
  const bool is_small = starts_serial(analysis, workload);
  bool has_atomics = false;
  for (const SymbolId id : kernel.symbols.keys()) {
    const ArrayEffects& effects = analysis.effects[id];
    if (effects.atomic == Id::none) continue;
    has_atomics = true;
    const Strategy chosen = variant.arrays[id].strategy;
    const Estimate& estimate = estimates[id][static_cast<u8>(chosen)];
    const i64 cells = kernel[id].is_global() ? workload.arrays[id].cells : kernel.fixed_size(id);
    const auto shadow = std::ranges::find(analysis.shadows, id, &Shadow::stand_in);
    const bool is_wide = shadow != analysis.shadows.end() &&
                         (shadow->kind == Shadowing::singles || shadow->kind == Shadowing::doubles);
    const Symbol& shown = kernel[is_wide ? shadow->array : id];
    print("\n{}: {} of {}\n", shown.name, counted(cells, "cell"), name_of(shown.type.scalar));
    for (const Id access : effects.accesses) {
      if (kernel[access].op != Op::atomic && kernel[access].op != Op::update) continue;
      const Location where = kernel.locate(access);
      print("  {}: {}: {}", line_of(where), operation_name(kernel, access),
            strategy_info(chosen).title);
      print("{}\n", chosen == Strategy::direct ? ", as " + instruction(analysis, access) : "");
    }
    print("  how: {}\n", strategy_info(chosen).summary);
    if (is_wide)
      print("  accuracy: it is summed in a temporary array of {}, and rounded at the end\n",
            name_of(kernel[id].type.scalar));
    if (variant.arrays[id].summation != Summation::plain)
      print("  accuracy: {}\n", describe(variant.arrays[id].summation));
    const double updates = workload.arrays[id].updates;
    if (chosen == Strategy::ordered && analysis.orders_tickets()) {
      print("  why: old values must go by index\n");
    } else if (analysis.is_forced(chosen)) {
      print("  why: it was asked for\n");
    } else if (chosen == Strategy::serial && !is_small) {
      print("  why: what other cores would save is less than what sharing the array would cost\n");
    } else if (chosen == Strategy::serial) {
      print(
          "  why: the launch is so small that a second work-item or stage would cost more than it "
          "saves\n");
    } else {
      print("  why: the cheapest legal strategy, at {}\n", describe(kernel, estimate, updates));
    }
    if (estimate.scratch_bytes > 0 && chosen != Strategy::serial)
      print("  scratch: {}\n", counted(estimate.scratch_bytes, "byte"));
    for (std::size_t other = 0; other < strategy_table.size(); ++other) {
      const StrategyInfo& row = strategy_table[other];
      const bool is_relevant =
          row.suits(analysis.target) || analysis.is_forced(static_cast<Strategy>(other));
      if (other == static_cast<u8>(chosen) || !is_relevant ||
          (is_small && estimates[id][other].is_legal()))
        continue;
      Estimate rejected = estimates[id][other];
      if (other == static_cast<u8>(Strategy::serial) && rejected.is_legal())
        rejected = Estimate::refused("there is enough work for several cores");
      print("  not {}: {}\n", strategy_names[other], describe(kernel, rejected, updates));
    }
  }
  if (!has_atomics) text += "\nit has no atomics\n";
  const Target& target = analysis.target;
  if (target.architecture > Architecture::gpu) {
    print("\nsubgroups: {}\nf32 add: {}\nf64 add: {}\n", describe(target.subgroups),
          describe(target.f32_add), describe(target.f64_add));
  }
  return text;
}

}  // namespace fetchop
