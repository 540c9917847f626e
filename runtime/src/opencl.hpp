#pragma once

#define CL_HPP_TARGET_OPENCL_VERSION 120
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#include <CL/opencl.hpp>
#include <string_view>

#include "fetchop/runtime/errors.hpp"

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

inline bool has_ended(const cl::Event& event) {
  return query<CL_EVENT_COMMAND_EXECUTION_STATUS>(event) <= CL_COMPLETE;
}

}  // namespace fetchop::detail
