// Fusion must never lose. Seeded graphs of the ready-made operators are timed with and without it.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <random>

#include "data.hpp"
#include "fetchop/operators.hpp"
#include "timing.hpp"
#include "workload.hpp"

namespace fetchop::bench {
namespace {

using namespace operators;

constexpr i64 items = 1 << 23;
constexpr int graphs = 24;

/// A few maps of `x`, and then a few operators that reduce or filter those.
class RandomGraph {
 public:
  explicit RandomGraph(u64 seed) : random_{seed} {
    for (u64 maps = random_() % 4; maps > 0; --maps) add_map();
    for (u64 ends = 1 + random_() % 3; ends > 0; --ends) add_end();
  }

  [[nodiscard]] Operator finish(bool fuse) const { return graph_.finish({.fuse = fuse}); }
  [[nodiscard]] std::string description() const { return fmt::to_string(fmt::join(parts_, ", ")); }

 private:
  /// Half of the time it is the newest, so that chains form.
  Wire any_values() {
    return random_() % 2 == 0 ? values_.back() : values_[random_() % values_.size()];
  }

  void add_map() {
    const auto add = [&](std::string_view name, const Operator& op,
                         const std::vector<Feed>& feeds) {
      parts_.push_back(name);
      values_.push_back(graph_.apply(op, feeds));
    };
    switch (random_() % 5) {
      case 0:
        return add("scale", map<f32>([](const auto& x) { return x * 0.5F + 0.25F; }),
                   {any_values()});
      case 1:
        return add("sqrt", map<f32>([](const auto& x) { return sqrt(abs(x)); }), {any_values()});
      case 2: return add("exp", map<f32>([](const auto& x) { return exp(-x); }), {any_values()});
      case 3: return add("gather", gather<f32>(), {any_values(), keys_});
      default:
        return add("product", map<f32, f32>([](const auto& a, const auto& b) { return a * b; }),
                   {any_values(), any_values()});
    }
  }

  void add_end() {
    const auto add = [&](std::string_view name, const Operator& op,
                         const std::vector<Feed>& feeds) {
      parts_.push_back(name);
      for (const Wire& result : graph_.add(op, feeds))
        graph_.output(fmt::format("out{}", outputs_++), result);
    };
    const Feed bins = named("bins", graph_.extent("m"));
    switch (random_() % 6) {
      case 0: return add("sum by key", scatter_reduce<f32>(), {keys_, any_values(), bins});
      case 1:
        return add("max by key", scatter_reduce<f32, Reduce::max>(), {keys_, any_values(), bins});
      case 2: return add("bincount", bincount(), {keys_, bins});
      case 3: return add("sum", reduce<f32>(), {any_values()});
      case 4:
        return add("compact", compact<f32>([](const auto& x) { return x > 0.5F; }), {any_values()});
      default: return add("scan", scan<i32>(), {keys_});
    }
  }

  std::mt19937_64 random_;
  Graph graph_{"random"};
  Wire keys_ = graph_.in<i32>("keys", {"n"});
  std::vector<Wire> values_{graph_.in<f32>("x", {"n"})};
  std::vector<std::string_view> parts_;
  int outputs_ = 0;
};

}  // namespace

void measure_random_graphs(const Device& device) {
  constexpr std::array<std::string_view, 3> spreads{"uniform", "sorted", "zipf"};
  constexpr std::array<i64, 4> sizes{256, 4096, 1 << 16, 1 << 20};
  Queue queue{device};
  const auto x = queue.upload(make_fractions(items));
  fmt::print(
      "| Random graph of 2^23 items | Keys | Fused | Unfused | Gain |\n|---|---|--:|--:|--:|\n");
  for (u64 seed = 0; seed < graphs; ++seed) {
    const RandomGraph graph{seed};
    const std::string_view spread = spreads[seed % spreads.size()];
    const i64 cells = sizes[seed % sizes.size()];
    const std::array ops{graph.finish(true), graph.finish(false)};
    std::vector<Argument> arguments{queue.upload(make_keys(spread, items, cells)), x,
                                    named("m", cells)};
    arguments.append_range(ops[0](queue, arguments));
    std::vector<Run> runs;
    for (const Operator& op : ops) runs.emplace_back([&] { op.launch(queue, arguments).wait(); })();
    const std::vector<double> times = median_milliseconds(runs);
    fmt::print("| {} | {}, {} | {:.2f} | {:.2f} | {:.2f}x |\n", graph.description(),
               size_name(cells), spread, times[0], times[1], times[1] / times[0]);
  }
}

}  // namespace fetchop::bench
