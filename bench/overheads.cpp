#include <fmt/format.h>

#include <random>

#include "cache_setting.hpp"
#include "data.hpp"
#include "fetchop/fetchop.hpp"
#include "opencl_peers.hpp"
#include "timing.hpp"

namespace fetchop::bench {
namespace {

void launch_cost(const Device& device) {
  constexpr int batch = 200;
  Queue queue{device};
  const auto x = queue.allocate<f32>(1000);
  const auto y = queue.allocate<f32>(1000);
  const auto keys = queue.allocate<i32>(1000);
  const Kernel axpy = parse_kernel(
      "kernel axpy(in x: f32[n], inout y: f32[n]) { parallel i < n { y[i] += 3.0 * x[i]; } }");
  const Kernel scatter = parse_kernel(
      "kernel scatter(in keys: i32[n], in x: f32[n], inout y: f32[m]) { parallel i < n { "
      "y[keys[i]] += x[i]; } }");
  std::vector<i32> spread(1000);
  std::ranges::generate(spread, std::minstd_rand{});
  for (i32& key : spread) key %= 1000;
  queue.write(keys, spread);
  const std::vector<Run> launches{raw_launch(queue, x, y), [&] { queue.launch(axpy, x, y); },
                                  [&] { queue.launch(scatter, keys, x, y); }};
  for (const int count : {1, batch}) {
    std::vector<Run> runs;
    for (const Run& launch : launches) {
      runs.emplace_back([&] {
        for (int done = 0; done < count; ++done) launch();
        queue.wait();
      })();
    }
    const std::vector<double> times = median_milliseconds(runs);
    fmt::print(
        "| launch of 10^3 items, {} | raw enqueue {:.1f} us; `y[i] += a * x[i]` {:.2f}x that; sum "
        "by key {:.2f}x | at most 1.5x |\n",
        count == 1 ? "each awaited" : "in batches", 1000 * times[0] / count, times[1] / times[0],
        times[2] / times[0]);
  }
}

Kernel chain_of(int nodes) {
  Builder k{"chain"};
  const auto x = k.in<f32>("x", {"n"});
  const auto keys = k.in<i32>("keys", {"n"});
  const auto sums = k.out<f32>("sums", {"m"});
  k.parallel(x.size(), [&](const Index& i) {
    const Value<f32> seed = x[i];
    std::optional<Value<f32>> value{seed};
    for (int made = 0; made < nodes; made += 2) value.emplace(*value * seed + 1);
    sums[keys[i]] += *value;
  });
  return k.finish();
}

void generation_time(const Target& target) {
  for (const int nodes : {10'000, 1'000'000}) {
    const Kernel kernel = chain_of(nodes);
    const double time = median_milliseconds({[&] { generate(kernel, target); }}).front();
    fmt::print("| generating {} nodes | {:.1f} ms | {} |\n", nodes, time,
               nodes == 10'000 ? "at most 20 ms" : "linear");
  }
}

/// Each queue has a new context, so nothing but the disk carries over.
void disk_cache(const Device& device) {
  const u32 salt = std::random_device{}() % 1'000'000;
  const CacheSetting setting{DiskCache::empty};
  const Kernel kernel =
      parse_kernel(fmt::format("kernel cached(in keys: i32[n], out cells: u32[m]) {{ parallel i < "
                               "n {{ cells[keys[i]] += {}; }} }}",
                               salt));
  const auto first_launch = [&] {
    Queue queue{device};
    const auto keys = queue.allocate<i32>(1 << 20);
    const auto cells = queue.allocate<u32>(256);
    return milliseconds([&] { queue.launch(kernel, keys, cells).wait(); });
  };
  const double cold = first_launch();
  const double warm = first_launch();
  fmt::print(
      "| first launch | {:.0f} ms cold, {:.1f} ms from the disk cache: {:.0f}x sooner | at least "
      "10x |\n",
      cold, warm, cold / warm);
}

void fusion(const Device& device) {
  constexpr i64 items = 1 << 24;
  Queue queue{device};
  const std::vector<Argument> arguments{queue.upload(make_keys("uniform", items, 4096)),
                                        queue.upload(make_weights(items)),
                                        queue.allocate<f32>(4096)};
  std::vector<Run> runs;
  for (const bool fuse : {true, false})
    runs.emplace_back([&, op = map_map_scatter(fuse)] { op.launch(queue, arguments).wait(); })();
  const std::vector<double> times = median_milliseconds(runs);
  fmt::print(
      "| map, map, scatter of 2^24 items | {:.1f} ms fused, {:.1f} ms unfused: {:.1f}x | at least "
      "2x |\n",
      times[0], times[1], times[1] / times[0]);
}

}  // namespace

void measure_overheads(const Device& device) {
  fmt::print("| Overhead | Measured | Goal |\n|---|---|---|\n");
  launch_cost(device);
  generation_time(device.target());
  fusion(device);
#ifdef FETCHOP_BENCH_ENGINES
  measure_engines(device);
#endif
  disk_cache(device);
}

}  // namespace fetchop::bench
