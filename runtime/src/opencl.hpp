#pragma once

#define CL_HPP_TARGET_OPENCL_VERSION 120
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
// A host program may include the bindings with other settings, such as exceptions. Under one name,
// the linker would take its inline functions for ours.
#define cl fetchop_cl
#include <CL/opencl.hpp>
#undef cl
#include <string_view>

#include "fetchop/runtime/errors.hpp"

namespace fetchop {
namespace cl = fetchop_cl;
}

namespace fetchop::detail {

/// Throws a `DeviceError` that reads "OpenCL failed to `action`: CL_...".
[[noreturn]] void fail(cl_int status, std::string_view action);

inline void check(cl_int status, std::string_view action) {
  if (status != CL_SUCCESS) fail(status, action);
}

/// Makes an object of the bindings, whose constructors take a place for the status last.
template <class Object, class... Arguments>
Object create(std::string_view action, Arguments&&... arguments) {
  cl_int status = CL_SUCCESS;
  Object object{std::forward<Arguments>(arguments)..., &status};
  check(status, action);
  return object;
}

template <cl_uint Name, class Object>
auto query(const Object& object) {
  cl_int status = CL_SUCCESS;
  auto value = object.template getInfo<Name>(&status);
  check(status, "answer a query");
  return value;
}

/// Complete or cancelled. If the driver cannot say, the command counts as running, which is safe:
/// the caller then waits for it, or asks again later.
inline bool has_ended(const cl::Event& event) {
  cl_int status = CL_QUEUED;
  clGetEventInfo(event(), CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, nullptr);
  return status <= CL_COMPLETE;
}

/// A command that the caller has cancelled through its wait list has ended too.
inline void wait_until_ended(const cl::Event& event) {
  const cl_int status = event.wait();
  if (status != CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST) check(status, "run a launch");
}

/// Prints an error to standard error, where there is nobody left to throw it to.
void print_unheard(const Error& error, std::string_view circumstance);

}  // namespace fetchop::detail
