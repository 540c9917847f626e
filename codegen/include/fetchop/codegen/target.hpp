#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "fetchop/codegen/machine_model.hpp"
#include "fetchop/expr/atomic_operations.hpp"

namespace fetchop {

/// The kind of device that code is shaped for.
enum class Architecture : u8 { cpu, gpu, nvidia, amd, intel };

inline constexpr std::array<std::string_view, 5> architecture_names{"cpu", "gpu", "nvidia", "amd",
                                                                    "intel"};

constexpr std::string_view name_of(Architecture architecture) {
  return architecture_names[static_cast<u8>(architecture)];
}
std::optional<Architecture> architecture_named(std::string_view name);

/// Whose way of doing something that OpenCL 1.2 cannot.
enum class Extension : u8 { none, khronos, intel, ptx };

/// How a target performs an atomic.
enum class Support : u8 { native, emulated, missing };

/// What the generator knows of a device. It is plain data, so generating code needs no device.
struct Target {
  Architecture architecture = Architecture::gpu;

  // Limits. The defaults are the least that OpenCL 1.2 promises, or else typical.
  i64 compute_units = 32;
  i64 max_lanes = 256;
  i64 local_bytes = 32 << 10;
  i64 constant_bytes = 64 << 10;
  i64 argument_bytes = 1024;
  i64 memory_bytes = i64{4} << 30;
  i64 buffer_bytes = i64{1} << 30;

  // Capabilities.
  bool has_f64 = true;
  bool has_int64_base_atomics = true;
  bool has_int64_extended_atomics = true;
  bool rounds_f32_division = false;

  // Paths beyond OpenCL 1.2. A device has those that have passed a probe.
  Extension subgroups = Extension::none;
  Extension f32_add = Extension::none;
  Extension f64_add = Extension::none;
  /// The version of OpenCL C that the Khronos extensions are compiled as: 2 or 3.
  int extended_c_version = 3;

  // Drivers that need special care.
  /// Oclgrind: reads that race on purpose must be atomics, and optimised code may not run.
  bool is_simulator = false;
  /// The driver turns each early exit into one more level of nesting, and goes wrong past 80.
  bool nests_exits = false;
  /// The driver ends all loops of a work-item once they have made 65535 trips together.
  bool cuts_loops_short = false;
  /// The driver computes a float that a loop keeps adding to as `start + trips * step`.
  bool multiplies_out_sums = false;

  MachineModel model{};

  static Target preset(Architecture architecture);
  static Target cpu() { return preset(Architecture::cpu); }
  /// Portable OpenCL 1.2.
  static Target gpu() { return preset(Architecture::gpu); }
  static Target nvidia() { return preset(Architecture::nvidia); }
  static Target amd() { return preset(Architecture::amd); }
  static Target intel() { return preset(Architecture::intel); }

  /// This device, given portable code that is shaped for another architecture.
  [[nodiscard]] Target as(Architecture other) const;

  [[nodiscard]] bool is_cpu() const { return architecture == Architecture::cpu; }
  [[nodiscard]] i64 default_scratch_bytes() const { return memory_bytes / 4; }
  [[nodiscard]] Support support(AtomicOp op, Scalar type) const;
  /// The extension that atomics on `type` need and this target lacks; empty if there is none.
  [[nodiscard]] std::string_view missing_extension(Scalar type) const;

  bool operator==(const Target&) const = default;
};

}  // namespace fetchop
