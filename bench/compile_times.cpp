// What checks and the disk cache add to the first launch of a long kernel.

#include <fmt/format.h>

#include "cache_setting.hpp"
#include "fetchop/expr/text.hpp"
#include "timing.hpp"
#include "workload.hpp"

namespace fetchop::bench {
namespace {

/// Enough for a launch on all cores.
constexpr i64 items = 4096;

/// Each has a constant of its own, so that the driver's cache has never seen it.
Kernel new_gathers(int loads) {
  std::string body = fmt::format("var sum: u32 = {};\n", std::random_device{}());
  for (int at = 0; at < loads; ++at) body += fmt::format("sum += x[keys[{}, i]];\n", at);
  return parse_kernel(fmt::format(
      "kernel gathers(in keys: i32[{}, n], in x: u32[m], out y: u32[n]) {{ parallel i < n {{\n{}"
      "y[i] = sum; }} }}",
      loads, body));
}

/// Up to the end of the queue, since a program may be saved only then.
double cold_seconds(const Device& device, int loads, DiskCache cache,
                    const LaunchOptions& options = {}) {
  const CacheSetting setting{cache};
  const Kernel kernel = new_gathers(loads);
  const auto launch = [&] {
    Queue queue{device};
    queue
        .launch(kernel, queue.allocate<i32>({loads, items}), queue.allocate<u32>(1),
                queue.allocate<u32>(items), options)
        .wait();
  };
  return milliseconds(launch) / 1000;
}

}  // namespace

void print_compile_heading() {
  fmt::print(
      "| First launch, all caches cold | Seconds | Unchecked | Over unchecked | Saving to the disk "
      "cache adds |\n|---|--:|--:|--:|--:|\n");
}

void measure_compile_time(const Device& device, int loads) {
  // The driver loads its compiler once.
  cold_seconds(device, 1, DiskCache::off);
  const double unchecked = cold_seconds(device, loads, DiskCache::off, {.unchecked = true});
  const double checked = cold_seconds(device, loads, DiskCache::off);
  const double saved = cold_seconds(device, loads, DiskCache::empty);
  fmt::print("| {} checked loads | {:.2f} | {:.2f} | {:.1f}x | {:+.0f}% |\n", loads, checked,
             unchecked, checked / unchecked, 100 * (saved / checked - 1));
}

}  // namespace fetchop::bench
