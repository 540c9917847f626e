#include "fetchop/runtime/device.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <locale>
#include <mutex>

#include "opencl.hpp"
#include "probes.hpp"
#include "process.hpp"

namespace fetchop {

using detail::query;

namespace {

constexpr std::string_view what_to_install =
    "Install your GPU vendor's OpenCL driver, or PoCL to run on the CPU (on Debian and Ubuntu: "
    "sudo apt-get install pocl-opencl-icd). A driver needs an .icd file in /etc/OpenCL/vendors, or "
    "in the folder that OCL_ICD_VENDORS names.";

std::string lowercase(std::string_view text) {
  std::string result{text};
  std::ranges::transform(result, result.begin(),
                         [](char c) { return std::tolower(c, std::locale::classic()); });
  return result;
}

bool is_llvmpipe(const cl::Device& device) {
  return query<CL_DEVICE_NAME>(device).contains("llvmpipe");
}

Architecture architecture_of(const cl::Device& device) {
  // Mesa's software device runs lanes as a GPU does, and cuts long loops short.
  if (is_llvmpipe(device)) return Architecture::gpu;
  const cl_device_type type = query<CL_DEVICE_TYPE>(device);
  if ((type & CL_DEVICE_TYPE_GPU) == 0)
    return (type & CL_DEVICE_TYPE_CPU) != 0 ? Architecture::cpu : Architecture::gpu;
  switch (query<CL_DEVICE_VENDOR_ID>(device)) {
    case 0x10de: return Architecture::nvidia;
    case 0x1002: return Architecture::amd;
    case 0x8086: return Architecture::intel;
    default: return Architecture::gpu;
  }
}

/// The defaults, overlaid with what the device reports, and then with `FETCHOP_MODEL`.
MachineModel model_of(const cl::Device& device) {
  MachineModel model;
  // Simulators report zeros, and GPUs a vector of one scalar.
  const cl_uint line = query<CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE>(device);
  if (line >= 16) model.cache_line_bytes = std::bit_floor(std::min(line, 1024U));
  const cl_ulong cache = query<CL_DEVICE_GLOBAL_MEM_CACHE_SIZE>(device);
  if (cache > 0) model.last_level_cache_bytes = static_cast<i64>(cache);
  const cl_uint floats = query<CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT>(device);
  if (floats > 1)
    model.vector_bytes = i64{std::bit_floor(std::min(floats, 64U))} * bytes_of(Scalar::f32);

  try {
    if (const char* const knobs = std::getenv("FETCHOP_MODEL")) model.set(knobs);
  } catch (const ArgumentError& error) {
    throw ArgumentError{fmt::format("FETCHOP_MODEL: {}", error.what())};
  }
  return model;
}

Target target_of(const cl::Device& device, std::string_view platform) {
  const std::string extensions = query<CL_DEVICE_EXTENSIONS>(device);
  const auto size = [](auto value) { return static_cast<i64>(value); };
  return {.architecture = architecture_of(device),
          .compute_units = query<CL_DEVICE_MAX_COMPUTE_UNITS>(device),
          .max_lanes = size(std::min(query<CL_DEVICE_MAX_WORK_GROUP_SIZE>(device),
                                     query<CL_DEVICE_MAX_WORK_ITEM_SIZES>(device).front())),
          .local_bytes = size(query<CL_DEVICE_LOCAL_MEM_SIZE>(device)),
          .constant_bytes = size(query<CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE>(device)),
          .argument_bytes = size(query<CL_DEVICE_MAX_PARAMETER_SIZE>(device)),
          .memory_bytes = size(query<CL_DEVICE_GLOBAL_MEM_SIZE>(device)),
          .buffer_bytes = size(query<CL_DEVICE_MAX_MEM_ALLOC_SIZE>(device)),
          .has_f64 = extensions.contains("cl_khr_fp64"),
          .has_int64_base_atomics = extensions.contains("cl_khr_int64_base_atomics"),
          .has_int64_extended_atomics = extensions.contains("cl_khr_int64_extended_atomics"),
          .rounds_f32_division = (query<CL_DEVICE_SINGLE_FP_CONFIG>(device) &
                                  CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0,
          .is_simulator = platform == "Oclgrind",
          .nests_exits = is_llvmpipe(device),
          .cuts_loops_short = is_llvmpipe(device),
          .multiplies_out_sums =
              platform == "Intel(R) OpenCL" && architecture_of(device) == Architecture::cpu,
          .model = model_of(device)};
}

cl::Platform platform_of(const cl::Device& device) {
  return cl::Platform{query<CL_DEVICE_PLATFORM>(device)};
}

/// Why fetchop cannot run on the device; empty if it can.
std::string_view shortcoming(const cl::Device& device) {
  if (query<CL_DEVICE_AVAILABLE>(device) == 0) return "it is not available";
  const auto is_too_old = [](std::string_view version) {
    return version.contains("OpenCL 1.0") || version.contains("OpenCL 1.1") ||
           version.contains("OpenCL C 1.0") || version.contains("OpenCL C 1.1");
  };
  if (is_too_old(query<CL_DEVICE_VERSION>(device)) ||
      is_too_old(query<CL_DEVICE_OPENCL_C_VERSION>(device)))
    return "its driver is older than OpenCL 1.2";
  if (query<CL_DEVICE_COMPILER_AVAILABLE>(device) == 0) return "it has no compiler";
  // Short atomics and host copies both take the device to be little-endian.
  return query<CL_DEVICE_ENDIAN_LITTLE>(device) == 0 ? "it is big-endian" : "";
}

std::string refusal_of(const cl::Device& device) {
  return fmt::format("{} cannot be used, since {}", query<CL_DEVICE_NAME>(device),
                     shortcoming(device));
}

cl::Device usable(cl::Device device) {
  if (!shortcoming(device).empty()) throw DeviceError{refusal_of(device)};
  return device;
}

}  // namespace

struct Device::Facts {
  explicit Facts(cl::Device handle)
      : device{std::move(handle)},
        name{query<CL_DEVICE_NAME>(device)},
        platform{query<CL_PLATFORM_NAME>(platform_of(device))},
        driver{fmt::format("{}; {}; {}", query<CL_PLATFORM_VERSION>(platform_of(device)),
                           query<CL_DEVICE_VERSION>(device), query<CL_DRIVER_VERSION>(device))},
        target{target_of(device, platform)},
        shares_host_memory{query<CL_DEVICE_HOST_UNIFIED_MEMORY>(device) != 0} {}

  cl::Device device;
  std::string name;
  std::string platform;
  std::string driver;
  Target target;
  bool shares_host_memory;
  mutable std::array<std::once_flag, architecture_names.size()> probed{};
  mutable std::array<Target, architecture_names.size()> shaped{};
};

Device::Device(cl_device_id handle)
    : facts_{std::make_shared<const Facts>(usable(cl::Device{handle, true}))} {}

std::vector<Device> Device::all() {
  detail::require_own_driver();
  // Some drivers fail when two threads start them at once.
  static std::mutex starting;
  const std::scoped_lock lock{starting};
  std::vector<cl::Platform> platforms;
  if (cl::Platform::get(&platforms) != CL_SUCCESS || platforms.empty())
    throw DeviceError{fmt::format("no OpenCL platform was found. {}", what_to_install)};
  std::vector<Device> devices;
  std::vector<std::string> names;
  std::string refusals;
  for (const cl::Platform& platform : platforms) {
    names.push_back(query<CL_PLATFORM_NAME>(platform));
    std::vector<cl::Device> found;
    // A platform without its hardware reports an error, and the others may still serve.
    if (platform.getDevices(CL_DEVICE_TYPE_ALL, &found) != CL_SUCCESS) continue;
    for (const cl::Device& device : found) {
      if (shortcoming(device).empty()) {
        devices.emplace_back(device());
      } else {
        refusals += refusal_of(device) + ". ";
      }
    }
  }
  if (devices.empty())
    throw DeviceError{fmt::format("no OpenCL device was found on the platforms {}. {}{}",
                                  fmt::join(names, ", "), refusals, what_to_install)};
  return devices;
}

Device Device::best() {
  if (const char* const wanted = std::getenv("FETCHOP_DEVICE");
      wanted != nullptr && *wanted != '\0')
    return find(wanted);
  const auto rank = [](const Device& device) {
    const bool is_gpu = !device.limits().is_cpu() && !is_llvmpipe(device.facts_->device) &&
                        device.platform() != "Oclgrind";
    return std::tuple{is_gpu, is_gpu ? !device.shares_host_memory() : device.limits().is_cpu(),
                      device.limits().compute_units};
  };
  return std::ranges::max(all(), {}, rank);
}

Device Device::find(std::string_view number_or_name) {
  const std::vector<Device> devices = all();
  const bool is_number =
      number_or_name.size() <= 2 &&
      std::ranges::all_of(number_or_name, [](char c) { return c >= '0' && c <= '9'; });
  std::string known;
  for (std::size_t at = 0; at < devices.size(); ++at) {
    const std::string title = fmt::format("{} ({})", devices[at].name(), devices[at].platform());
    if (is_number ? number_or_name == std::to_string(at)
                  : lowercase(title).contains(lowercase(number_or_name)))
      return devices[at];
    known += fmt::format("\n  {}: {}", at, title);
  }
  throw DeviceError{
      fmt::format("no OpenCL device matches '{}'. The devices are:{}", number_or_name, known)};
}

const std::string& Device::name() const { return facts_->name; }
const std::string& Device::platform() const { return facts_->platform; }
const std::string& Device::driver() const { return facts_->driver; }
const Target& Device::limits() const { return facts_->target; }

const Target& Device::target(Architecture architecture) const {
  const auto at = static_cast<std::size_t>(architecture);
  std::call_once(facts_->probed[at], [&] {
    facts_->shaped[at] = detail::with_probed_paths(*this, limits().as(architecture));
  });
  return facts_->shaped[at];
}

bool Device::shares_host_memory() const { return facts_->shares_host_memory; }
cl_device_id Device::handle() const { return facts_->device(); }

}  // namespace fetchop
