#include <fmt/format.h>
#include <fmt/ranges.h>

#include <ostream>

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

}  // namespace fetchop::tools
