#include <fmt/format.h>

#include <ostream>

#include "fetchop/tools/conformance.hpp"
#include "inputs.hpp"

namespace fetchop::tools {

bool selftest(const Request& request, std::ostream& out) {
  Queue queue{device_of(request)};
  const Target target = target_of(request, queue.device());
  out << fmt::format("{} ({}), target {}\n", queue.device().name(), queue.device().platform(),
                     name_of(target.architecture));
  std::size_t step = 0;
  std::size_t passed = 0;
  std::size_t failed = 0;
  std::size_t lacking = 0;
  for (const Scalar type : numeric_scalars) {
    for (const Setting setting : {Setting::global, Setting::local, Setting::reduction}) {
      out << fmt::format("[{:2}/{}] {:4} {:9} ", ++step,
                         numeric_scalars.size() * setting_names.size(), name_of(type),
                         setting_names[static_cast<u8>(setting)])
          << std::flush;
      const Conformance result = check_atomics(queue, target, type, setting);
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
  }
  out << fmt::format("{} passed, {} failed, {} lacking on this device\n", passed, failed, lacking);
  return failed == 0;
}

}  // namespace fetchop::tools
