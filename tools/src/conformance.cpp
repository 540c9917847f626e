// One kernel holds all the operations of a type, since compiling takes far longer than running.

#include "fetchop/tools/conformance.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "conformance_cases.hpp"
#include "conformance_device.hpp"
#include "fetchop/expr/text.hpp"

namespace fetchop::tools {
namespace {

std::string call_text(const Trial& trial, Scalar type, std::size_t row, std::string_view array) {
  const std::string place = fmt::format("&{}{}[cell[{}, i]]", array, row, row);
  const std::string value = fmt::format("values[{}, i]", row);
  switch (trial.form) {
    case Trial::Form::update:
      return fmt::format("atomic_update({}, old => old + {})", place, value);
    case Trial::Form::conditional:
      return fmt::format("{}(atomic_if({}, old => old + {}, next => next < 100))", name_of(type),
                         place, value);
    default: {
      const std::array<std::string, 3> operands{place, value,
                                                fmt::format("replacements[{}, i]", row)};
      return fmt::format("{}({})", trial.name,
                         fmt::join(std::span{operands}.first(info(trial.op).arity), ", "));
    }
  }
}

std::string kernel_text(const std::vector<Trial>& trials, Scalar type, Setting setting,
                        std::size_t lanes) {
  const auto for_each = [&](auto line) {
    std::string text;
    for (std::size_t row = 0; row < trials.size(); ++row) text += line(row) + "\n";
    return text;
  };
  const std::string_view name = name_of(type);
  const std::string body = for_each([&](std::size_t row) {
    const std::string call =
        call_text(trials[row], type, row, setting == Setting::local ? "tile" : "cells");
    return setting == Setting::reduction ? call + ";"
                                         : fmt::format("returned[{}, i] = {};", row, call);
  });
  std::string launch = fmt::format("parallel i < n {{\n{}}}", body);
  if (setting == Setting::local) {
    launch = fmt::format(
        "groups g < n / {0} lanes t < {0} {{\n{1}let i = g * {0} + "
        "t;\n{2}barrier;\n{3}barrier;\n{4}}}",
        lanes, for_each([&](std::size_t row) {
          return fmt::format("local tile{}: {}[{}];", row, name, lanes);
        }),
        for_each([](std::size_t row) { return fmt::format("tile{0}[t] = cells{0}[i];", row); }),
        body,
        for_each([](std::size_t row) { return fmt::format("cells{0}[i] = tile{0}[t];", row); }));
  }
  return fmt::format(
      "kernel selftest(in cell: u8[{1}, n], in values: {0}[{1}, n], in replacements: {0}[{1}, n], "
      "inout returned: {0}[{1}, n],\n{2}) {{\n{3}\n}}",
      name, trials.size(), for_each([&](std::size_t row) {
        return fmt::format("inout cells{}: {}[{}],", row, name,
                           setting == Setting::local ? "n" : "256");
      }),
      launch);
}

}  // namespace

Conformance check_atomics(Queue& queue, const Target& target, Scalar type, Setting setting) {
  const std::vector<Trial> trials = trials_for(type, setting == Setting::reduction);
  Conformance result{.operations = trials.size(), .lacks = target.missing_extension(type)};
  if (!result.lacks.empty()) return result;

  const bool is_local = setting == Setting::local;
  const std::size_t contenders = is_local ? 256 : contenders_on(target);
  const std::size_t lanes =
      is_local ? std::bit_floor(static_cast<std::size_t>(std::min<i64>(target.max_lanes, 64))) : 64;
  std::vector<Scenario> scenarios;
  std::vector<u8> cells;
  std::vector<Constant> values;
  std::vector<Constant> replacements;
  for (const Trial& trial : trials) {
    for (const Update& update :
         scenarios.emplace_back(make_scenario(trial.op, type, contenders, lanes, !is_local))
             .updates) {
      cells.push_back(static_cast<u8>(is_local ? update.cell % lanes : update.cell));
      values.push_back(update.value);
      replacements.push_back(update.replacement);
    }
  }
  const Shape shape{std::ssize(trials), std::ssize(scenarios.front().updates)};
  const AnyArray returned = queue.allocate(Type{type}, shape);
  std::vector<Argument> arguments{queue.upload(cells, shape), upload(queue, values, shape),
                                  upload(queue, replacements, shape), returned};
  std::vector<AnyArray> targets;
  for (const Scenario& scenario : scenarios)
    arguments.emplace_back(targets.emplace_back(upload(queue, scenario.cells)));

  const Strategy strategy =
      setting == Setting::reduction ? usual_strategy(target) : Strategy::direct;
  const Kernel kernel = parse_kernel(kernel_text(trials, type, setting, lanes), "<selftest>");
  const LaunchOptions options{.strategy = strategy, .target = target};
  const std::string explanation = queue.explain(kernel, arguments, options);
  queue.launch(kernel, arguments, options);
  for (std::size_t row = 0; row < trials.size(); ++row) {
    const auto old_values = setting == Setting::reduction
                                ? std::vector<Constant>{}
                                : download(queue, returned.select(0, static_cast<i64>(row)));
    std::string fault = judge(trials[row], scenarios[row], old_values,
                              download(queue, targets[row]), target.rounds_f32_division);
    if (fault.empty() && setting == Setting::reduction)
      fault = why_not_used(explanation, fmt::format("cells{}", row), strategy);
    if (!fault.empty()) result.failures.push_back(fmt::format("{}: {}", trials[row].name, fault));
  }
  return result;
}

}  // namespace fetchop::tools
