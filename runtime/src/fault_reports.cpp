#include "fault_reports.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "fetchop/compiler/evaluate.hpp"

namespace fetchop {
namespace {

std::string describe(const FaultSite& site, i64 index, i64 extent) {
  const std::string value =
      site.index_is_signed ? fmt::to_string(index) : fmt::to_string(static_cast<u64>(index));
  switch (site.kind) {
    case FaultKind::index:
      return fmt::format("index {} is out of range for '{}', whose extent in dimension {} is {}",
                         value, site.array, site.dimension, extent);
    case FaultKind::row_index:
      return fmt::format("index {} is out of range for a row of '{}', whose length is {}", value,
                         site.array, extent);
    case FaultKind::list_entry:
      return fmt::format(
          "the index list of '{}' in dimension {} holds {}, but the extent under it is {}",
          site.array, site.dimension, value, extent);
    case FaultKind::component:
      return fmt::format("index {} is out of range for {} components{}", value, extent,
                         site.array.empty() ? "" : fmt::format(" of '{}'", site.array));
    case FaultKind::zero_divisor: return "integer division by zero";
    case FaultKind::nan_to_integer: return "NaN cannot be converted to an integer";
    case FaultKind::zero_step: return "a loop's step is zero";
    case FaultKind::index_overflow:
      return fmt::format(
          "the arithmetic of an index of '{}' overflows in dimension {}; convert its operands to "
          "i64 first, or check them",
          site.array, site.dimension);
    case FaultKind::record_overwritten:
      return "its fault record was overwritten; an unchecked kernel has probably written out of "
             "bounds";
    case FaultKind::loops_cut_short:
      return "this driver ends a work-item's loops after 65535 trips, and has cut the launch "
             "short; "
             "launch fewer items at a time, or use another device";
    default: return fmt::format("a launch bound is {}, but cannot be negative", value);
  }
}

std::string describe(const std::vector<Fault::Coordinate>& item) {
  std::vector<std::string> parts;
  for (const auto& [axis, index] : item) {
    const std::string name = !axis.empty()      ? axis
                             : item.size() == 1 ? "i"
                                                : fmt::format("i{}", parts.size());
    parts.push_back(fmt::format("{} = {}", name, index));
  }
  return parts.empty() ? "" : fmt::format(" (at {})", fmt::join(parts, ", "));
}

std::vector<Fault::Coordinate> item_numbered(i64 number, const KernelData& kernel,
                                             std::vector<Constant> scalars) {
  if (number < 0) return {};
  const HostValues values{kernel, scalars};
  std::vector<Fault::Coordinate> item(kernel.axes.size());
  for (std::size_t at = item.size(); at-- > 0;) {
    const Node& axis = kernel[kernel.axes[at]];
    const i64 bound = std::max<i64>(values[axis[1]], 1);
    item[at] = {kernel.names[axis.name], number % bound};
    number /= bound;
  }
  return item;
}

}  // namespace

Fault::Fault(const std::string& kernel_name, const FaultSite& site, i64 bad_index, i64 bad_extent,
             std::vector<Coordinate> bad_item)
    : Error{{site.file, site.line, site.column},
            fmt::format("fault in kernel '{}': {}{}", kernel_name,
                        describe(site, bad_index, bad_extent), describe(bad_item))},
      kind{site.kind},
      kernel{kernel_name},
      array{site.array},
      dimension{site.dimension},
      index{bad_index},
      extent{bad_extent},
      item{std::move(bad_item)} {}

Fault detail::describe_fault(const FaultRecord& record, const Plan& plan, const KernelData& kernel,
                             const std::vector<Constant>& scalars, Location call) {
  // Only a kernel without checks can have written anything else there.
  FaultSite site = record.site <= plan.sites.size()
                       ? plan.sites[record.site - 1]
                       : FaultSite{FaultKind::record_overwritten, {}, 0, 0, {}, 0, false};
  if (site.line == 0)
    site = {site.kind,  std::string{call.file}, call.line,           call.column,
            site.array, site.dimension,         site.index_is_signed};
  return {kernel.name, site, record.index, record.extent,
          item_numbered(record.item, kernel, scalars)};
}

}  // namespace fetchop
