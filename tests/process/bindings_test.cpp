// Pitfall: the host program's state. This program has the Khronos bindings too, and they throw.

#define CL_HPP_ENABLE_EXCEPTIONS
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#define CL_HPP_TARGET_OPENCL_VERSION 120
#include <CL/opencl.hpp>

#include <cstdlib>
#include <iostream>

#include "support/modes.hpp"

namespace fetchop::test {
namespace {

TEST(BindingsDeathTest, TheProgramsOwnLeaveFetchopsErrorsAlone) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto without_platforms = [] {
    setenv("OCL_ICD_VENDORS", FETCHOP_SOURCE_DIR "/tests/process", 1);
    std::vector<cl::Platform> platforms;
    std::cerr << message_of<cl::Error>([&] { cl::Platform::get(&platforms); }) << ' '
              << message_of<DeviceError>([] { Device::best(); });
    std::exit(0);
  };
  EXPECT_EXIT(without_platforms(), testing::ExitedWithCode(0),
              "clGetPlatformIDs no OpenCL platform was found");
}

}  // namespace
}  // namespace fetchop::test
