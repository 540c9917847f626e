#include "fault_reports.hpp"

#include "fetchop/compiler/evaluate.hpp"

namespace fetchop::detail {
namespace {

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

Fault describe_fault(const FaultRecord& record, const Plan& plan, const KernelData& kernel,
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

}  // namespace fetchop::detail
