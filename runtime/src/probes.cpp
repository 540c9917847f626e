#include "probes.hpp"

#include <fmt/format.h>

#include "disk_cache.hpp"
#include "fetchop/compiler/generator.hpp"
#include "fetchop/expr/text.hpp"
#include "fetchop/runtime/queue.hpp"
#include "opencl.hpp"

namespace fetchop::detail {
namespace {

constexpr i64 items = 1000;
constexpr i64 cells = 8;

/// Runs of equal keys, then mixed ones, with a last subgroup that is not full.
constexpr i64 key_of(i64 item) { return item < 512 ? item / 128 : item % cells; }

/// Sums and maxima by key in two types. It goes through the code that launches would get.
Kernel probe_kernel(Scalar sums, Scalar maxima) {
  return parse_kernel(
      fmt::format(R"(kernel probe(in keys: i64[n], out sums: {0}[m], out maxima: {1}[m]) {{
    parallel i < n {{ sums[keys[i]] += {0}(i); atomic_max(&maxima[keys[i]], {1}(i)); }} }})",
                  name_of(sums), name_of(maxima)),
      "<probe>");
}

template <class Sum, class Maximum>
bool gives_right_answer(const Device& device, const Target& target, Strategy strategy) {
  std::vector<i64> keys;
  std::vector<Sum> sums(cells);
  std::vector<Maximum> maxima(cells);
  for (i64 item = 0; item < items; ++item) {
    const auto key = static_cast<std::size_t>(keys.emplace_back(key_of(item)));
    sums[key] += static_cast<Sum>(item);
    maxima[key] = static_cast<Maximum>(item);
  }
  Queue queue{device};
  const auto got_sums = queue.allocate<Sum>(cells);
  const auto got_maxima = queue.allocate<Maximum>(cells);
  queue.launch(probe_kernel(scalar_of<Sum>, scalar_of<Maximum>), queue.upload(keys), got_sums,
               got_maxima, LaunchOptions{.strategy = strategy, .target = target});
  return queue.download(got_sums) == sums && queue.download(got_maxima) == maxima;
}

/// The answer is kept under the driver and the very source that was tried.
template <class Sum, class Maximum>
bool passes(const Device& device, const Target& target, Strategy strategy) {
  const std::string source =
      generate(probe_kernel(scalar_of<Sum>, scalar_of<Maximum>), target, {.strategy = strategy})
          .source();
  const std::string key = fmt::format("probe\n{}\n{}\n{}\n{}", device.platform(), device.name(),
                                      device.driver(), source);
  const auto disk = DiskCache::open();
  if (const auto known = disk ? disk->load(key) : std::nullopt)
    return *known == std::vector<unsigned char>{1};
  bool is_right = false;
  try {
    is_right = gives_right_answer<Sum, Maximum>(device, target, strategy);
  } catch (const BuildError&) {
    is_right = false;
  } catch (const DeviceError&) {
    // The device may only be short of memory just now, so this is not remembered.
    return false;
  }
  if (disk) disk->store(key, std::array{static_cast<unsigned char>(is_right)});
  return is_right;
}

template <class Sum, class Maximum>
bool all_pass(const Device& device, const Target& target, std::span<const Strategy> strategies) {
  return std::ranges::all_of(strategies, [&](Strategy strategy) {
    return passes<Sum, Maximum>(device, target, strategy);
  });
}

}  // namespace

Target with_probed_paths(const Device& device, Target portable) {
  if (portable.architecture <= Architecture::gpu) return portable;
  const cl::Device handle{device.handle(), true};
  const std::string stated = query<CL_DEVICE_EXTENSIONS>(handle) + ' ';
  const auto offered = [&](std::string_view name, Extension path) {
    return stated.contains(fmt::format("{} ", name)) ? path : Extension::none;
  };
  const bool is_nvidia = portable.architecture == Architecture::nvidia;
  const Extension ptx =
      device.limits().architecture == Architecture::nvidia ? Extension::ptx : Extension::none;
  const bool is_wide = portable.missing_extension(Scalar::f64).empty();
  portable.extended_c_version = query<CL_DEVICE_VERSION>(handle).starts_with("OpenCL 3") ? 3 : 2;

  Target proven = portable;
  const auto attempt = [&](Extension Target::* path, Extension candidate, auto probe) {
    Target trial = portable;
    trial.*path = candidate;
    if (proven.*path == Extension::none && candidate != Extension::none && probe(trial))
      proven.*path = candidate;
  };
  const auto combines = [&](const Target& trial) {
    return all_pass<f32, i32>(device, trial, strategies_with_subgroups()) &&
           (!is_wide || all_pass<f64, i64>(device, trial, strategies_with_subgroups()));
  };
  attempt(&Target::subgroups, is_nvidia ? ptx : offered("cl_intel_subgroups", Extension::intel),
          combines);
  if (!is_nvidia)
    attempt(&Target::subgroups, offered("cl_khr_subgroups", Extension::khronos), combines);

  const Extension adds = is_nvidia ? ptx : offered("cl_ext_float_atomics", Extension::khronos);
  const auto adds_in_both_spaces = [&]<class Sum>(Sum) {
    return [&](const Target& trial) {
      return all_pass<Sum, i32>(device, trial, strategies_with_float_atomics());
    };
  };
  attempt(&Target::f32_add, adds, adds_in_both_spaces(f32{}));
  if (is_wide) attempt(&Target::f64_add, adds, adds_in_both_spaces(f64{}));
  return proven;
}

}  // namespace fetchop::detail
