#include "fetchop/runtime/errors.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstdio>

#include "opencl.hpp"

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

std::string status_name(cl_int status) {
#define FETCHOP_STATUS(name) \
  case name: return #name;
  switch (status) {
    FETCHOP_STATUS(CL_DEVICE_NOT_AVAILABLE)
    FETCHOP_STATUS(CL_COMPILER_NOT_AVAILABLE)
    FETCHOP_STATUS(CL_MEM_OBJECT_ALLOCATION_FAILURE)
    FETCHOP_STATUS(CL_OUT_OF_RESOURCES)
    FETCHOP_STATUS(CL_OUT_OF_HOST_MEMORY)
    FETCHOP_STATUS(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST)
    FETCHOP_STATUS(CL_INVALID_VALUE)
    FETCHOP_STATUS(CL_INVALID_DEVICE)
    FETCHOP_STATUS(CL_INVALID_CONTEXT)
    FETCHOP_STATUS(CL_INVALID_COMMAND_QUEUE)
    FETCHOP_STATUS(CL_INVALID_MEM_OBJECT)
    FETCHOP_STATUS(CL_INVALID_WORK_GROUP_SIZE)
    FETCHOP_STATUS(CL_INVALID_GLOBAL_WORK_SIZE)
    FETCHOP_STATUS(CL_INVALID_EVENT_WAIT_LIST)
    FETCHOP_STATUS(CL_INVALID_EVENT)
    FETCHOP_STATUS(CL_INVALID_OPERATION)
    FETCHOP_STATUS(CL_INVALID_BUFFER_SIZE)
    default: return fmt::format("error {}", status);
  }
#undef FETCHOP_STATUS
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

void detail::fail(cl_int status, std::string_view action) {
  throw DeviceError{fmt::format("OpenCL failed to {}: {}", action, status_name(status)), status};
}

void detail::print_unheard(const Error& error, std::string_view circumstance) {
  std::fputs(fmt::format("fetchop: {}: {}\n", circumstance, error.what()).c_str(), stderr);
}

}  // namespace fetchop
