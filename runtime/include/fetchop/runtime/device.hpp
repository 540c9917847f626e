#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "fetchop/codegen/target.hpp"
#include "fetchop/runtime/errors.hpp"
#include "fetchop/runtime/handles.hpp"

namespace fetchop {

/// An OpenCL device. Copies are cheap.
class Device {
 public:
  explicit Device(cl_device_id handle);

  /// Every usable device. If there is none, throws a `DeviceError` that says what to install.
  static std::vector<Device> all();
  /// The device that `FETCHOP_DEVICE` names; else the best GPU; else a CPU device.
  static Device best();
  /// By its number in `all()`, or by a part of its name or its platform's, in any case.
  static Device find(std::string_view number_or_name);

  [[nodiscard]] const std::string& name() const;
  [[nodiscard]] const std::string& platform() const;
  /// The versions of the platform, the device and the driver.
  [[nodiscard]] const std::string& driver() const;
  /// What launches generate for. On a GPU, the first call tries the vendor's paths with small
  /// kernels, unless the disk cache knows the answers.
  [[nodiscard]] const Target& target() const { return target(limits().architecture); }
  /// The same with code shaped for any architecture. `cpu` and `gpu` are portable OpenCL 1.2.
  [[nodiscard]] const Target& target(Architecture architecture) const;
  /// What the driver states, with no vendor's path.
  [[nodiscard]] const Target& limits() const;
  [[nodiscard]] bool shares_host_memory() const;
  [[nodiscard]] cl_device_id handle() const;

 private:
  struct Facts;
  std::shared_ptr<const Facts> facts_;
};

}  // namespace fetchop
