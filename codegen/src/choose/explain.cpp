#include <fmt/format.h>

#include <set>

#include "choose/choice.hpp"
#include "choose/strategy_table.hpp"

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
  if (cell_width(analysis.kernel[analysis.kernel.array_of(id)]) > 1)
    return "an exchange of records";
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

std::string reason_for(const Launch& launch, const Choice& choice, SymbolId array) {
  const Analysis& analysis = launch.analysis;
  const Strategy chosen = choice.schedule.arrays[array].strategy;
  if (chosen == Strategy::ordered && analysis.orders_tickets())
    return "old values must go by index";
  if (analysis.options.strategy == chosen || launch.request.strategy_for(analysis, array) == chosen)
    return "it was asked for";
  if (chosen != Strategy::serial) {
    return "the cheapest legal strategy, at " + describe(analysis.kernel,
                                                         choice.estimates[array][chosen],
                                                         launch.sizes.arrays[array].updates);
  }
  return is_small(analysis, launch.sizes)
             ? "the launch is so small that a second work-item or step would cost more than it "
               "saves"
             : "what other cores would save is less than what sharing the array would cost";
}

/// A line for each strategy that the array has not got.
std::string explain_others(const Launch& launch, const Choice& choice, SymbolId array) {
  const Analysis& analysis = launch.analysis;
  const Strategy chosen = choice.schedule.arrays[array].strategy;
  const bool costs_matter = chosen != Strategy::serial || !(is_small(analysis, launch.sizes) ||
                                                            analysis.options.strategy == chosen);
  std::string text;
  for (const StrategyInfo& row : all_strategies()) {
    Estimate rejected = choice.estimates[array][row.strategy];
    const bool is_relevant = row.suits(analysis) || analysis.options.strategy == row.strategy;
    if (row.strategy == chosen || !is_relevant || (!costs_matter && rejected.is_legal())) continue;
    if (row.strategy == Strategy::serial && rejected.is_legal()) {
      rejected =
          Estimate::refused(launch.sizes.predictable ? "there is enough work for several cores"
                                                     : "a loop's length depends on the data");
    }
    text += fmt::format("  not {}: {}\n", name_of(row.strategy),
                        describe(analysis.kernel, rejected, launch.sizes.arrays[array].updates));
  }
  return text;
}

/// A line for each atomic as the user wrote it, however often it has been unrolled.
std::string list_atomics(const Analysis& analysis, SymbolId array, Strategy chosen) {
  const KernelData& kernel = analysis.kernel;
  std::string text;
  std::set<std::pair<std::string, u32>> listed;
  for (const Id access : analysis.effects[array].accesses) {
    if (kernel[access].op != Op::atomic && kernel[access].op != Op::update) continue;
    const Location where = kernel.locate(access);
    const std::string line = fmt::format(
        "  {}: {}: {}{}\n", line_of(where), operation_name(kernel, access), info(chosen).title,
        chosen == Strategy::direct ? ", as " + instruction(analysis, access) : "");
    if (listed.emplace(line, where.column).second) text += line;
  }
  return text;
}

std::string explain_array(const Launch& launch, const Choice& choice, SymbolId id) {
  const Analysis& analysis = launch.analysis;
  const KernelData& kernel = analysis.kernel;
  const Schedule::Array& array = choice.schedule.arrays[id];
  const i64 cells = kernel[id].is_global() ? launch.sizes.arrays[id].cells : kernel.fixed_size(id);
  const auto shadow = std::ranges::find(analysis.shadows, id, &Shadow::stand_in);
  const bool is_widened = shadow != analysis.shadows.end() && (shadow->kind == Shadowing::singles ||
                                                               shadow->kind == Shadowing::doubles);
  const Symbol& shown = kernel[is_widened ? shadow->array : id];

  std::string text =
      fmt::format("\n{}: {} of {}\n", shown.name, counted(cells, "cell"),
                  to_string(shown.monoid ? shown.monoid->type : Type{shown.type.scalar}));
  text += list_atomics(analysis, id, array.strategy);
  text += fmt::format("  how: {}\n", info(array.strategy).summary);
  if (is_widened) {
    text +=
        fmt::format("  accuracy: it is summed in a temporary array of {}, and rounded at the end\n",
                    name_of(kernel[id].type.scalar));
  }
  if (array.summation != Summation::plain)
    text += fmt::format("  accuracy: {}\n", describe(array.summation));
  text += fmt::format("  why: {}\n", reason_for(launch, choice, id));
  if (const i64 scratch = choice.estimates[id][array.strategy].scratch_bytes; scratch > 0)
    text += fmt::format("  scratch: {}\n", counted(scratch, "byte"));
  return text + explain_others(launch, choice, id);
}

}  // namespace

std::string explain_choice(const Launch& launch, const Choice& choice) {
  const Analysis& analysis = launch.analysis;
  const Target& target = analysis.target;
  std::string arrays;
  for (const SymbolId id : analysis.kernel.symbols.keys()) {
    if (analysis.effects[id].atomic != Id::none) arrays += explain_array(launch, choice, id);
  }
  std::string text = fmt::format("kernel {} for target {}, with {}\n", analysis.kernel.name,
                                 name_of(target.architecture), counted(launch.sizes.items, "item"));
  text += arrays.empty() ? "\nit has no atomics\n" : arrays;
  if (target.architecture > Architecture::gpu) {
    text += fmt::format("\nsubgroups: {}\nf32 add: {}\nf64 add: {}\n", describe(target.subgroups),
                        describe(target.f32_add), describe(target.f64_add));
  }
  return text;
}

}  // namespace fetchop
