// A probe that fails by mistake only makes code slower, so no other test would notice.

#include "support/modes.hpp"

namespace fetchop::test {
namespace {

struct ProbedPaths {
  /// Part of the device's platform and driver.
  std::string_view driver;
  Extension subgroups;
  Extension float_add;
};

constexpr auto known_drivers = std::to_array<ProbedPaths>({
    {"PoCL 3.1", Extension::none, Extension::none},
    {"PoCL 6.0", Extension::intel, Extension::khronos},
    {"PoCL 7.1", Extension::intel, Extension::khronos},
    {"Intel(R) OpenCL:", Extension::intel, Extension::khronos},
    {"Oclgrind", Extension::none, Extension::none},
    {"rusticl: OpenCL 3.0 ; OpenCL 3.0 ; 22.3", Extension::none, Extension::none},
    {"rusticl: OpenCL 3.0 ; OpenCL 3.0 ; 25.0", Extension::none, Extension::none},
});

TEST(Probes, FindThePathsThatEachDriverIsKnownToHave) {
  const Device device = Device::best();
  const std::string driver = device.platform() + ": " + device.driver();
  const auto* const known = std::ranges::find_if(
      known_drivers, [&](const ProbedPaths& paths) { return driver.contains(paths.driver); });
  if (known == known_drivers.end()) GTEST_SKIP() << "there is no row for " << driver;
  const Target& target = device.target(Architecture::intel);
  EXPECT_EQ(target.subgroups, known->subgroups);
  EXPECT_EQ(target.f32_add, known->float_add);
  EXPECT_EQ(target.f64_add, known->float_add);
}

}  // namespace
}  // namespace fetchop::test
