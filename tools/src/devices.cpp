// `devices` and `selftest`.

#include <fmt/format.h>

#include <ostream>

#include "fetchop/tools/conformance.hpp"
#include "inputs.hpp"

namespace fetchop::tools {
namespace {

/// How a target does each atomic of one type.
std::string support_text(const Target& target, Scalar type) {
  if (const std::string_view extension = target.missing_extension(type); !extension.empty())
    return fmt::format("lacks all (no {})", extension);
  std::vector<std::string_view> native;
  std::vector<std::string_view> emulated;
  for (const AtomicInfo& row : atomic_table) {
    if (includes(row.kinds, type))
      (target.support(row.op, type) == Support::native ? native : emulated)
          .push_back(row.name.substr(row.name.find('_') + 1));
  }
  if (native.empty()) return "emulates all";
  return fmt::format("native: {}; emulates: {} update if", fmt::join(native, " "),
                     fmt::join(emulated, " "));
}

}  // namespace

void devices(std::ostream& out) {
  const std::vector<Device> all = Device::all();
  const cl_device_id best = Device::best().handle();
  for (std::size_t at = 0; at < all.size(); ++at) {
    const Device& device = all[at];
    const Target& target = device.target();
    out << fmt::format("{}: {} ({}){}\n", at, device.name(), device.platform(),
                       device.handle() == best ? ", the default" : "");
    out << fmt::format(
        "   target {}, {} compute units, {} lanes, {} KiB of local memory, {} MiB in all\n",
        name_of(target.architecture), target.compute_units, target.max_lanes,
        target.local_bytes >> 10, target.memory_bytes >> 20);
    std::map<std::string, std::vector<std::string_view>, std::greater<>> types_by_support;
    for (const Scalar type : numeric_scalars)
      types_by_support[support_text(target, type)].push_back(name_of(type));
    for (const auto& [support, types] : types_by_support)
      out << fmt::format("   {}: {}\n", fmt::join(types, " "), support);
  }
}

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
