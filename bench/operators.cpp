// The ready-made operators on the suite's own problems, and a chain with and without fusion.

#include "fetchop/operators.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <numeric>

#include "data.hpp"
#include "workload.hpp"

namespace fetchop::bench {
namespace {

using namespace operators;
using Arrays = std::vector<AnyArray>;
using Arrange = std::function<std::vector<Argument>(Queue&, const Arrays&)>;

std::vector<Argument> as_they_are(Queue& /*queue*/, const Arrays& arrays) {
  return {arrays.begin(), arrays.end()};
}

/// Has `op` solve the workload. `arrange` makes its arguments from the workload's arrays.
Workload through(Workload workload, const Operator& op, const Arrange& arrange = as_they_are) {
  // The suite's maxima start at zero, and an operator's empty bins at minus infinity.
  workload.is_right = [is_right = workload.is_right](Results& results) {
    std::ranges::replace(results.front(), -std::numeric_limits<double>::infinity(), 0);
    return is_right(results);
  };
  workload.launcher = [=](Queue& queue, const Arrays& arrays, const LaunchOptions& options) {
    return [=, arguments = arrange(queue, arrays)]() mutable {
      op.launch(queue, arguments, options).wait();
    };
  };
  return workload;
}

Workload even_histogram(i64 items, i64 bins) {
  const std::vector<f32> samples = make_fractions(items);
  std::vector<double> expected(static_cast<std::size_t>(bins));
  for (const f32 sample : samples)
    ++expected[static_cast<std::size_t>(sample * static_cast<f32>(bins))];
  return through(
      {.family = "histogram",
       .kernel = "kernel arrays(in samples: f32[n], out counts: u32[m]) { parallel i < n {} }",
       .items = items,
       .inputs = {host_array(samples)},
       .outputs = {{Scalar::u32, {bins}}},
       .is_right = close_to({expected}),
       .goal = {3, 0.8}},
      histogram<f32>(EvenBins{bins, 0, 1}));
}

Workload running_sums(i64 items) {
  const std::vector<i32> values = make_keys("uniform", items, 8);
  std::vector<double> expected(values.size());
  std::inclusive_scan(values.begin(), values.end(), expected.begin());
  return through({.family = "scan",
                  .kernel = "kernel arrays(in x: i32[n], inout sums: i32[n]) { parallel i < n {} }",
                  .items = items,
                  .inputs = {host_array(values)},
                  .outputs = {{Scalar::i32, {items}}},
                  .is_right = close_to({expected})},
                 scan<i32>(), [](Queue& queue, const Arrays& arrays) {
                   return std::vector<Argument>{arrays[0], arrays[1], queue.allocate<i32>(1)};
                 });
}

Workload sparse_groups(i64 items, i64 distinct) {
  std::vector<i32> keys = make_keys("uniform", items, distinct);
  std::vector<double> numbers(static_cast<std::size_t>(distinct), -1);
  std::vector<double> expected;
  double count = 0;
  for (i32& key : keys) {
    double& number = numbers[static_cast<std::size_t>(key)];
    expected.push_back(number = number < 0 ? count++ : number);
    key *= 1021;
  }
  return through(
      {.kernel = "kernel arrays(in keys: i32[n], inout group: u32[n]) { parallel i < n {} }",
       .items = items,
       .inputs = {host_array(keys)},
       .outputs = {{Scalar::u32, {items}}},
       .is_right = close_to({expected})},
      group_by<i32>(), [](Queue& queue, const Arrays& arrays) {
        return std::vector<Argument>{arrays[0], queue.allocate<u32>(1),
                                     queue.allocate<i32>(arrays[0].size()), arrays[1]};
      });
}

template <class T>
Workload first_maxima(i64 items, i64 bins) {
  const std::vector<i32> keys = make_keys("uniform", items, bins);
  const std::vector<f32> fractions = make_fractions(items);
  const std::vector<T> values{fractions.begin(), fractions.end()};
  std::vector<double> expected(static_cast<std::size_t>(bins), -1);
  for (std::size_t i = 0; i < keys.size(); ++i) {
    double& winner = expected[static_cast<std::size_t>(keys[i])];
    if (winner < 0 || values[i] > values[static_cast<std::size_t>(winner)])
      winner = static_cast<double>(i);
  }
  return through({.kernel = fmt::format("kernel arrays(in keys: i32[n], in values: {}[n], out "
                                        "result: i64[m]) {{ parallel i < n {{}} }}",
                                        name_of(scalar_of<T>)),
                  .items = items,
                  .inputs = {host_array(keys), host_array(values)},
                  .outputs = {{Scalar::i64, {bins}}},
                  .is_right = close_to({expected})},
                 scatter_reduce<T, Reduce::argmax>());
}

Operator push() {
  Graph g{"push"};
  const Wire sources = g.in<i32>("sources", {"n"});
  const Wire targets = g.in<i32>("targets", {"n"});
  const Wire shares = g.in<f32>("shares", {"m"});
  const Wire sent = g.apply(gather<f32>(), {shares, sources});
  g.output("ranks",
           g.apply(scatter_reduce<f32>(), {targets, sent, named("bins", shares.extent(0))}));
  return g.finish();
}

}  // namespace

Operator map_map_scatter(bool fuse) {
  Graph g{"chain"};
  const Wire keys = g.in<i32>("keys", {"n"});
  const Wire x = g.in<f32>("x", {"n"});
  const Wire shifted = g.apply(map<f32>([](const auto& v) { return 2 * v + 1; }), {x});
  const Wire back = g.apply(map<f32>([](const auto& v) { return (v - 1) * 0.5; }), {shifted});
  g.output("sums", g.apply(scatter_reduce<f32>(), {keys, back, named("bins", g.extent("m"))}));
  return g.finish({.fuse = fuse});
}

std::vector<Entry> operator_workloads(const std::vector<Entry>& suite) {
  std::vector<Entry> entries;
  const auto add = [&](std::string_view title, std::string_view problem, const Operator& op,
                       const Arrange& arrange = as_they_are) {
    const auto make = std::ranges::find(suite, problem, &Entry::name)->make;
    entries.push_back({fmt::format("operator {}: {}", title, problem),
                       [=](i64 items) { return through(make(items), op, arrange); }});
  };
  add("bincount", "count, 4096 cells, uniform", bincount());
  add("scatter_reduce", "sum f32, 2^16 cells, zipf", scatter_reduce<f32>());
  add("scatter_reduce", "max f32, 2^20 cells, uniform", scatter_reduce<f32, Reduce::max>());
  add("scatter_reduce", "rows, 8192 x 128", scatter_reduce<f32, Reduce::sum, 2>());
  add("index_add", "sum f32, 2^20 cells, uniform", index_add<f32>());
  add("reduce", "one cell: sum f32", reduce<f32>());
  add("compact", "compaction, 50% kept", compact<f32>([](const auto& x) { return x < 1; }));
  add("counting_sort", "counting sort, 4096 bins", counting_sort(),
      [](Queue& queue, const Arrays& arrays) {
        const AnyArray order = arrays[3].view(type_of<u32>, arrays[3].shape(), {sizeof(u32)});
        return std::vector<Argument>{arrays[0], queue.allocate<u32>(arrays[1].size() + 1), order,
                                     named("bins", arrays[1].size())};
      });
  add("deposit", "deposit, 32^3 grid, shuffled", deposit<f32>(),
      [](Queue& queue, const Arrays& arrays) {
        const std::vector<f32> ones(static_cast<std::size_t>(arrays[0].size()), 1);
        return std::vector<Argument>{arrays[0], queue.upload(ones), arrays[1]};
      });
  add("gather + scatter_reduce", "PageRank push, 2^20 nodes", push());
  add("map + map + scatter_reduce", "sum f32, 4096 cells, uniform", map_map_scatter(true));
  const auto add_argmax = [&]<class T>(T, std::initializer_list<i64> sizes) {
    for (const i64 bins : sizes) {
      entries.push_back(
          {fmt::format("operator argmax, {}, {} cells", name_of(scalar_of<T>), size_name(bins)),
           [=](i64 items) { return first_maxima<T>(items, bins); }});
    }
  };
  add_argmax(f32{}, {1, 4096, 1 << 20});
  add_argmax(f64{}, {4096});
  entries.insert(
      entries.end(),
      {{"operator histogram, 256 bins", [](i64 items) { return even_histogram(items, 256); }},
       {"operator scan, i32", running_sums},
       {"operator group_by, 2^16 keys", [](i64 items) { return sparse_groups(items, 1 << 16); }}});
  return entries;
}

}  // namespace fetchop::bench
