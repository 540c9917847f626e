#include "opencl.hpp"

#include <fmt/format.h>

#include <cstdio>

namespace fetchop::detail {
namespace {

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

void fail(cl_int status, std::string_view action) {
  throw DeviceError{fmt::format("OpenCL failed to {}: {}", action, status_name(status)), status};
}

void print_unheard(const Error& error, std::string_view circumstance) {
  std::fputs(fmt::format("fetchop: {}: {}\n", circumstance, error.what()).c_str(), stderr);
}

}  // namespace fetchop::detail
