#pragma once

#include <string>

/// The test program defines OpenCL's functions itself, and passes them on to the real ones.
namespace fetchop::test::opencl {

/// Has the call after the next `calls` fail, once. A negative count lets all succeed.
void fail_after(int calls);
/// The function that has failed since then, or nothing.
std::string failed_function();
/// References that have been made or retained, and not released.
long live_references();

/// Has every device state this version, or with null its own.
void pretend_version(const char* version);

}  // namespace fetchop::test::opencl
