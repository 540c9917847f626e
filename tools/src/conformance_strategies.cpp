// A strategy gets one kernel, since compiling takes far longer than running. That holds a few
// types and operations, and reaches its cells in the way that the strategy is for.

#include <fmt/format.h>

#include <algorithm>
#include <random>

#include "conformance_cases.hpp"
#include "conformance_device.hpp"
#include "fetchop/expr/text.hpp"
#include "fetchop/tools/conformance.hpp"

namespace fetchop::tools {
namespace {

constexpr std::size_t sample_size = 5;
/// Wide enough for several cores to get a share under `columns`.
constexpr std::size_t row_width = 64;

/// Which cell an item updates.
enum class Pattern : u8 { scattered, own_cell, one_cell, rows };

Pattern pattern_for(Strategy strategy) {
  switch (strategy) {
    case Strategy::owned: return Pattern::own_cell;
    case Strategy::registers:
    case Strategy::ordered: return Pattern::one_cell;
    case Strategy::columns: return Pattern::rows;
    default: return Pattern::scattered;
  }
}

bool gives_tickets(Strategy strategy) {
  return strategy == Strategy::tickets || strategy == Strategy::ordered;
}

bool has_strategy(const Target& target, Strategy strategy) {
  switch (strategy) {
    case Strategy::serial:
    case Strategy::columns:
    case Strategy::private_copies:
    case Strategy::partitioned: return target.is_cpu();
    case Strategy::local_copies: return !target.is_cpu();
    case Strategy::combined: return !target.is_cpu() && target.subgroups != Extension::none;
    default: return true;
  }
}

/// What the manual promises, stated apart from the generator so as to check it.
bool is_meant_for(Strategy strategy, const Target& target, AtomicOp op, Scalar type) {
  if (!target.missing_extension(type).empty()) return false;
  const std::optional<AtomicOp> combiner = info(op).combiner;
  const bool is_extreme = combiner == AtomicOp::min || combiner == AtomicOp::max;
  if (gives_tickets(strategy)) return combiner == AtomicOp::add && is_integer(type);
  if (strategy == Strategy::combined) return combiner == AtomicOp::add || is_extreme;
  if (strategy != Strategy::filtered) return true;
  return (is_extreme || combiner == AtomicOp::bit_and || combiner == AtomicOp::bit_or) &&
         target.support(op, type) == Support::native;
}

struct Reduction {
  Trial trial;
  Scalar type;
};

/// The commonest reduction that the strategy is meant for, and others that differ by strategy.
std::vector<Reduction> sample_for(Strategy strategy, const Target& target) {
  std::vector<Reduction> all;
  for (const Scalar type : numeric_scalars) {
    for (const Trial& trial : trials_for(type, true)) {
      if (is_meant_for(strategy, target, trial.op, type)) all.push_back({trial, type});
    }
  }
  const auto is_common = [&](const Reduction& each) {
    return each.trial.op == AtomicOp::add &&
           each.type == (gives_tickets(strategy) ? Scalar::u32 : Scalar::f32);
  };
  // `columns` allows only one array with atomics.
  const std::size_t count = std::min(strategy == Strategy::columns ? 1 : sample_size, all.size());
  std::mt19937_64 random{static_cast<u64>(strategy)};
  std::vector<Reduction> sample;
  std::ranges::copy_if(all, std::back_inserter(sample), is_common);
  std::erase_if(all, is_common);
  // One from each stretch of the list, which spreads them over the types.
  for (std::size_t at = 0, left = count - sample.size(); at < left; ++at)
    sample.push_back(all[(at * all.size() + random() % all.size()) / left]);
  return sample;
}

Scenario scenario_for(const Reduction& reduction, Strategy strategy, std::size_t items) {
  const AtomicOp op = reduction.trial.op;
  std::vector<std::size_t> cells(items);
  switch (pattern_for(strategy)) {
    case Pattern::scattered: {
      Scenario scenario = make_scenario(op, reduction.type, items, 64, true);
      // Lanes combine only where they all have one cell.
      if (strategy == Strategy::combined) std::ranges::sort(scenario.updates, {}, &Update::cell);
      return scenario;
    }
    case Pattern::own_cell: return make_scenario(op, reduction.type, 0, 64, true);
    case Pattern::rows:
      for (std::size_t at = 0; at < items; ++at) cells[at] = at % (3 * row_width);
      [[fallthrough]];
    default: return make_contention(op, reduction.type, cells);
  }
}

std::string kernel_text(const std::vector<Reduction>& sample, Strategy strategy) {
  const Pattern pattern = pattern_for(strategy);
  std::string parameters;
  std::string body;
  for (std::size_t at = 0; at < sample.size(); ++at) {
    const auto& [trial, type] = sample[at];
    const std::string extents = pattern == Pattern::rows ? fmt::format("m, {}", row_width) : "m";
    parameters += fmt::format(
        "in cell{0}: u8[n], in values{0}: {1}[n], inout returned{0}: {1}[n], inout cells{0}: "
        "{1}[{2}],\n",
        at, name_of(type), extents);
    const std::array<std::string, 4> indices{fmt::format("cell{}[i]", at), "i", "0",
                                             fmt::format("cell{}[i - j] / {}, j", at, row_width)};
    if (gives_tickets(strategy)) body += fmt::format("returned{}[i] = ", at);
    body += fmt::format("{}(&cells{}[{}]{});\n", trial.name, at, indices[static_cast<u8>(pattern)],
                        info(trial.op).arity == 1 ? "" : fmt::format(", values{}[i]", at));
  }
  const std::string domain =
      pattern == Pattern::rows
          ? fmt::format("r < n / {0}, j < {0} {{\nlet i = r * {0} + j;", row_width)
          : "i < n {";
  return fmt::format("kernel selftest({}) {{\nparallel {}\n{}}}\n}}", parameters, domain, body);
}

}  // namespace

std::vector<Strategy> other_strategies(const Target& target) {
  std::vector<Strategy> strategies;
  for (const std::string_view name : strategy_names) {
    const Strategy strategy = strategy_named(name).value();
    if (has_strategy(target, strategy) && strategy != usual_strategy(target))
      strategies.push_back(strategy);
  }
  return strategies;
}

Conformance check_strategy(Queue& queue, const Target& target, Strategy strategy) {
  struct Run {
    Scenario scenario;
    AnyArray returned;
    AnyArray cells;
  };
  const std::vector<Reduction> sample = sample_for(strategy, target);
  std::vector<Run> runs;
  std::vector<Argument> arguments;
  for (const Reduction& reduction : sample) {
    const Scenario scenario = scenario_for(reduction, strategy, contenders_on(target));
    std::vector<u8> cell_of_item;
    std::vector<Constant> values;
    for (const Update& update : scenario.updates) {
      cell_of_item.push_back(static_cast<u8>(update.cell));
      values.push_back(update.value);
    }
    const Shape shape = pattern_for(strategy) == Pattern::rows
                            ? Shape{std::ssize(scenario.cells) / i64{row_width}, i64{row_width}}
                            : Shape{};
    runs.push_back({scenario, queue.allocate(Type{reduction.type}, {std::ssize(values)}),
                    upload(queue, scenario.cells, shape)});
    arguments.insert(arguments.end(), {queue.upload(cell_of_item), upload(queue, values),
                                       runs.back().returned, runs.back().cells});
  }

  const Kernel kernel = parse_kernel(kernel_text(sample, strategy), "<selftest>");
  const LaunchOptions options{.strategy = strategy, .target = target};
  const std::string explanation = queue.explain(kernel, arguments, options);
  queue.launch(kernel, arguments, options);
  Conformance result{.operations = sample.size()};
  for (std::size_t at = 0; at < sample.size(); ++at) {
    const auto old_values =
        gives_tickets(strategy) ? download(queue, runs[at].returned) : std::vector<Constant>{};
    std::string fault = judge(sample[at].trial, runs[at].scenario, old_values,
                              download(queue, runs[at].cells), target.rounds_f32_division);
    if (fault.empty()) fault = why_not_used(explanation, fmt::format("cells{}", at), strategy);
    if (!fault.empty())
      result.failures.push_back(
          fmt::format("{} of {}: {}", sample[at].trial.name, name_of(sample[at].type), fault));
  }
  return result;
}

}  // namespace fetchop::tools
