#include <fmt/format.h>

#include <ostream>

#include "fetchop/tools/conformance.hpp"
#include "inputs.hpp"

namespace fetchop::tools {
namespace {

struct Step {
  std::string title;
  std::function<Conformance(Queue&)> check;
};

std::vector<Step> steps_for(const Target& target) {
  std::vector<Step> steps;
  for (const Scalar type : numeric_scalars) {
    for (const Setting setting : {Setting::global, Setting::local, Setting::reduction}) {
      steps.push_back(
          {fmt::format("{:4} {}", name_of(type), setting_names[static_cast<u8>(setting)]),
           [=](Queue& queue) { return check_atomics(queue, target, type, setting); }});
    }
  }
  for (const Strategy strategy : other_strategies(target)) {
    steps.push_back({fmt::format("as {}", name_of(strategy)),
                     [=](Queue& queue) { return check_strategy(queue, target, strategy); }});
  }
  return steps;
}

}  // namespace

bool selftest(const Request& request, std::ostream& out) {
  Queue queue{device_of(request)};
  const Target target = target_of(request, queue.device());
  out << fmt::format("{} ({}), target {}\n", queue.device().name(), queue.device().platform(),
                     name_of(target.architecture));
  const std::vector<Step> steps = steps_for(target);
  std::size_t number = 0;
  std::size_t passed = 0;
  std::size_t failed = 0;
  std::size_t lacking = 0;
  for (const Step& step : steps) {
    out << fmt::format("[{:2}/{}] {:14} ", ++number, steps.size(), step.title) << std::flush;
    const Conformance result = step.check(queue);
    if (!result.lacks.empty()) {
      lacking += result.operations;
      out << fmt::format("not run: the device lacks {}\n", result.lacks);
      continue;
    }
    passed += result.operations - result.failures.size();
    failed += result.failures.size();
    out << fmt::format("{} of {} operations right\n", result.operations - result.failures.size(),
                       result.operations);
    for (const std::string& failure : result.failures) out << "  FAILED " << failure << '\n';
  }
  out << fmt::format("{} passed, {} failed, {} lacking on this device\n", passed, failed, lacking);
  return failed == 0;
}

}  // namespace fetchop::tools
