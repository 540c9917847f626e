// Single cells, tickets, particles, rows and graphs.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "data.hpp"
#include "openmp.hpp"
#include "workload.hpp"

namespace fetchop::bench {
namespace {

constexpr Goal few_cells{3, 0.8};
constexpr Goal many_cells{2};

std::size_t at(i64 index) { return static_cast<std::size_t>(index); }

Workload single_sum(i64 items) {
  std::vector<f32> values = make_weights(items);
  Workload workload{"total",
                    "kernel total(in values: f32[n], out sum: f32[1]) { parallel i < n { sum[0] += "
                    "values[i]; } }",
                    items,
                    {host_array(values)},
                    {{Scalar::f32, {1}}},
                    close_to({{std::accumulate(values.begin(), values.end(), 0.0)}})};
  workload.openmp = [values = std::move(values)](void* output) {
    *static_cast<f32*>(output) = openmp::sum(values);
  };
  workload.goal = {3, 0.8, 1};
  return workload;
}

Workload single_statistics(i64 items) {
  const std::vector<f32> values = make_weights(items);
  const auto [least, most] = std::ranges::minmax(values);
  return {
      .family = "statistics",
      .kernel =
          R"(kernel statistics(in values: f32[n], out sum: f32[1], out least: f32[1], out most: f32[1]) {
            parallel i < n { let v = values[i]; sum[0] += v; atomic_min(&least[0], v); atomic_max(&most[0], v); } })",
      .items = items,
      .inputs = {host_array(values)},
      .outputs = {3, {Scalar::f32, {1}}},
      .is_right = close_to({{std::accumulate(values.begin(), values.end(), 0.0)}, {least}, {most}}),
      .goal = few_cells};
}

/// Accepts results that end in the count and the list of the values below `limit`, in any order.
std::function<bool(Results&)> keeps_below(f32 limit, const std::vector<f32>& values) {
  // Sums of bits tell two multisets apart well enough, and need no sort.
  const auto fingerprint = [](auto first, auto last) {
    return std::accumulate(first, last, u64{0}, [](u64 sum, double value) {
      return sum + (std::bit_cast<u64>(value) >> 29) * (std::bit_cast<u64>(value) >> 29);
    });
  };
  std::vector<f32> kept;
  std::ranges::copy_if(values, std::back_inserter(kept), [=](f32 value) { return value < limit; });
  return [fingerprint, count = std::ssize(kept),
          wanted = fingerprint(kept.begin(), kept.end())](Results& results) {
    const std::vector<double>& list = results.back();
    return results[results.size() - 2][0] == static_cast<double>(count) &&
           fingerprint(list.begin(), list.begin() + count) == wanted;
  };
}

/// Keeps the values below 1.
Workload compaction(i64 items, int percent) {
  std::vector<f32> values = make_fractions(items);
  for (f32& value : values) value *= 100.0F / static_cast<f32>(percent);
  return {.family = "compact",
          .kernel = R"(kernel compact(in values: f32[n], out count: u32[1], inout kept: f32[n]) {
            parallel i < n { let v = values[i]; if v < 1.0 { kept[atomic_inc(&count[0])] = v; } } })",
          .items = items,
          .inputs = {host_array(values)},
          .outputs = {{Scalar::u32, {1}}, {Scalar::f32, {items}}},
          .is_right = keeps_below(1, values),
          .goal = few_cells,
          .touched_share = percent / 100.0};
}

/// The placing step of a counting sort.
Workload counting_sort(i64 items, i64 bins) {
  const std::vector<i32> keys = make_keys("uniform", items, bins);
  std::vector<u32> starts(at(bins));
  for (const i32 key : keys) ++starts[at(key)];
  std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), 0U);
  return {
      .family = "place",
      .kernel =
          R"(kernel place(in keys: i32[n], in starts: u32[m], out filled: u32[m], inout order: i32[n]) {
            parallel i < n { let k = keys[i]; order[starts[k] + atomic_inc(&filled[k])] = i32(i); } })",
      .items = items,
      .inputs = {host_array(keys), host_array(starts)},
      .outputs = {{Scalar::u32, {bins}}, {Scalar::i32, {items}}},
      .is_right =
          [keys](Results& results) {
            std::vector<bool> seen(keys.size());
            i32 last = 0;
            return std::ranges::all_of(results[1], [&](double entry) {
              const auto item = static_cast<std::size_t>(entry);
              const bool is_right = !seen[item] && std::exchange(last, keys[item]) <= keys[item];
              seen[item] = true;
              return is_right;
            });
          },
      .goal = few_cells};
}

/// Cloud-in-cell: each particle spreads over the eight nodes around it.
Workload deposit(i64 items, i64 side, bool sorted) {
  const std::vector<i32> homes =
      make_keys(sorted ? "sorted" : "uniform", items, (side - 1) * (side - 1) * (side - 1));
  std::vector<f32> positions = make_fractions(3 * items);
  std::vector<double> expected(at(side * side * side));
  for (i64 i = 0; i < items; ++i) {
    const i64 home = homes[at(i)];
    const std::array<i64, 3> low{home / (side - 1) / (side - 1), home / (side - 1) % (side - 1),
                                 home % (side - 1)};
    std::array<double, 3> part{};
    for (std::size_t axis = 0; axis < 3; ++axis) {
      part[axis] = std::floor(positions[at(3 * i) + axis] * 1024) / 1024;
      positions[at(3 * i) + axis] = static_cast<f32>(static_cast<double>(low[axis]) + part[axis]);
    }
    for (i64 corner = 0; corner < 8; ++corner) {
      const std::array<i64, 3> step{corner / 4, corner / 2 % 2, corner % 2};
      double weight = 1;
      for (std::size_t axis = 0; axis < 3; ++axis)
        weight *= step[axis] == 1 ? part[axis] : 1 - part[axis];
      expected[at(((low[0] + step[0]) * side + low[1] + step[1]) * side + low[2] + step[2])] +=
          weight;
    }
  }
  return {.family = "deposit",
          .kernel = R"(kernel deposit(in positions: vec3<f32>[n], out grid: f32[m, m, m]) {
            parallel i < n {
              let p = positions[i];
              let low = i32(p);
              let part = p - f32(low);
              for a in 0..2 { for b in 0..2 { for c in 0..2 {
                grid[low.x + a, low.y + b, low.z + c] +=
                    (a == 1 ? part.x : 1 - part.x) * (b == 1 ? part.y : 1 - part.y) * (c == 1 ? part.z : 1 - part.z);
              } } }
            } })",
          .items = items,
          .inputs = {host_array(positions, {items, 3})},
          .outputs = {{Scalar::f32, {side, side, side}}},
          .is_right = close_to({expected}, 1e-3),
          .goal = side <= 32 ? few_cells : Goal{sorted ? 1.5 : 2}};
}

/// With `counts`, the update step of k-means. There are as many values as other workloads have
/// items.
Workload scatter_rows(i64 values_in_all, i64 rows, i64 width, bool counts) {
  const i64 items = std::max<i64>(values_in_all / width, 1);
  const std::vector<i32> keys = make_keys("uniform", items, rows);
  const std::vector<f32> values = make_weights(items * width);
  Results expected{std::vector<double>(at(rows * width)), std::vector<double>(at(rows))};
  for (i64 i = 0; i < items; ++i) {
    for (i64 j = 0; j < width; ++j)
      expected[0][at(keys[at(i)] * width + j)] += values[at(i * width + j)];
    ++expected[1][at(keys[at(i)])];
  }
  Workload workload{.family = "rows",
                    .kernel =
                        "kernel rows(in keys: i32[n], in values: f32[n, d], out sums: f32[m, d]) { "
                        "parallel i < n, j < d { sums[keys[i], j] += values[i, j]; } }",
                    .items = items * width,
                    .inputs = {host_array(keys), host_array(values, {items, width})},
                    .outputs = {{Scalar::f32, {rows, width}}},
                    .goal = rows * width <= 1 << 16 ? few_cells : many_cells};
  if (counts) {
    workload.family = "kmeans";
    workload.items = items;
    workload.kernel =
        R"(kernel kmeans(in keys: i32[n], in values: f32[n, d], out sums: f32[m, d], out counts: u32[m]) {
      parallel i < n { let k = keys[i]; for j in 0..d { sums[k, j] += values[i, j]; } counts[k] += 1; } })";
    workload.outputs.push_back({Scalar::u32, {rows}});
  }
  expected.resize(workload.outputs.size());
  workload.is_right = close_to(std::move(expected));
  return workload;
}

/// The edges of a power-law graph, sorted by source.
Workload page_rank(i64 items) {
  constexpr i64 nodes = 1 << 20;
  const std::vector<i32> sources = make_keys("sorted", items, nodes);
  const std::vector<i32> targets = make_keys("zipf", items, nodes);
  const std::vector<f32> shares = make_weights(nodes);
  std::vector<double> expected(nodes);
  for (std::size_t edge = 0; edge < sources.size(); ++edge)
    expected[at(targets[edge])] += shares[at(sources[edge])];
  return {.family = "push",
          .kernel =
              "kernel push(in sources: i32[n], in targets: i32[n], in shares: f32[m], out ranks: "
              "f32[m]) { parallel e < n { ranks[targets[e]] += shares[sources[e]]; } }",
          .items = items,
          .inputs = {host_array(sources), host_array(targets), host_array(shares)},
          .outputs = {{Scalar::f32, {nodes}}},
          .is_right = close_to({expected}),
          .goal = many_cells};
}

Workload bit_set(i64 items) {
  constexpr i64 words = 1 << 15;
  const std::vector<i32> keys = make_keys("zipf", items, 32 * words);
  std::vector<u32> bits(words);
  for (const i32 key : keys) bits[at(key / 32)] |= 1U << key % 32;
  return {.family = "mark",
          .kernel =
              "kernel mark(in keys: i32[n], out bits: u32[m]) { parallel i < n { let k = keys[i]; "
              "bits[k >> 5] |= 1 << k; } }",
          .items = items,
          .inputs = {host_array(keys)},
          .outputs = {{Scalar::u32, {words}}},
          .is_right = close_to({{bits.begin(), bits.end()}}),
          .goal = few_cells};
}

Workload no_contention(i64 items) {
  const std::vector<f32> values = make_weights(items);
  std::vector<double> expected(values.size());
  std::ranges::transform(values, expected.begin(), [](f32 value) { return 3.0 * value; });
  return {
      .family = "axpy",
      .kernel =
          "kernel axpy(in x: f32[n], inout y: f32[n]) { parallel i < n { y[i] += 3.0 * x[i]; } }",
      .items = items,
      .inputs = {host_array(values)},
      .outputs = {{Scalar::f32, {items}}},
      .is_right = close_to({expected})};
}

struct Parts {
  bool sum = false;
  bool keep = false;
};

/// A sum by key and a compaction of 1% in one kernel, or either of them alone on the same data.
Workload sum_and_keep(i64 items, i64 bins, std::string_view spread, Parts parts) {
  const std::vector<i32> keys = make_keys(spread, items, bins);
  const std::vector<f32> values = make_fractions(items);
  std::vector<double> sums(at(bins));
  for (std::size_t i = 0; i < keys.size(); ++i) sums[at(keys[i])] += values[i];
  Workload workload{
      .kernel = fmt::format(
          "kernel sum_and_keep({}in x: f32[n]{}{}) {{ parallel i < n {{ {} {} }} }}",
          parts.sum ? "in keys: i32[n], " : "", parts.sum ? ", out sums: f32[bins]" : "",
          parts.keep ? ", out count: u32[1], inout kept: f32[n]" : "",
          parts.sum ? "sums[keys[i]] += x[i];" : "",
          parts.keep ? "if x[i] < 0.01 { kept[atomic_inc(&count[0])] = x[i]; }" : ""),
      .items = items,
      .is_right =
          [=, has_sums = close_to({sums}, 1e-3),
           has_list = keeps_below(0.01F, values)](Results& results) {
            Results first{results.front()};
            return (!parts.sum || has_sums(first)) && (!parts.keep || has_list(results));
          },
      .touched_share = 0.01};
  if (parts.sum) {
    workload.inputs = {host_array(keys)};
    workload.outputs = {{Scalar::f32, {bins}}};
  }
  workload.inputs.push_back(host_array(values));
  if (parts.keep)
    workload.outputs.insert(workload.outputs.end(), {{Scalar::u32, {1}}, {Scalar::f32, {items}}});
  return workload;
}

/// The statements in `square` multiply `p`, which starts as 1, by `x[i]` twice.
Workload sum_of_squares(i64 items, std::string_view spread, std::string_view square) {
  constexpr i64 bins = 4096;
  const std::vector<i32> keys = make_keys(spread, items, bins);
  const std::vector<f32> values = make_weights(items);
  std::vector<double> expected(bins);
  for (std::size_t i = 0; i < keys.size(); ++i) expected[at(keys[i])] += values[i] * values[i];
  return {
      .kernel = fmt::format("kernel squares(in keys: i32[n], in x: f32[n], out sums: f32[m]) {{ "
                            "parallel i < n {{ var p: f32 = 1; {} sums[keys[i]] += p; }} }}",
                            square),
      .items = items,
      .inputs = {host_array(keys), host_array(values)},
      .outputs = {{Scalar::f32, {bins}}},
      .is_right = close_to({expected})};
}

}  // namespace

std::vector<Entry> spelling_workloads() {
  std::vector<Entry> entries;
  for (const std::string_view spread : {"uniform", "sorted"}) {
    const auto add_parts = [&](std::string_view title, Parts parts) {
      entries.push_back({fmt::format("sum and keep, {}: {}", spread, title),
                         [=](i64 items) { return sum_and_keep(items, 4096, spread, parts); }});
    };
    add_parts("one kernel", {.sum = true, .keep = true});
    add_parts("the sum alone", {.sum = true});
    add_parts("the compaction alone", {.keep = true});
    const auto add_squares = [&](std::string_view title, std::string_view square) {
      entries.push_back({fmt::format("sum of squares, {}: {}", spread, title),
                         [=](i64 items) { return sum_of_squares(items, spread, square); }});
    };
    add_squares("a two-trip for", "for j in 0..2 { p *= x[i]; }");
    add_squares("written out", "p *= x[i]; p *= x[i];");
  }
  return entries;
}

std::vector<Entry> other_workloads() {
  std::vector<Entry> entries{{"one cell: sum f32", single_sum},
                             {"one cell: sum, min and max", single_statistics}};
  for (const int percent : {1, 50, 99})
    entries.push_back({fmt::format("compaction, {}% kept", percent),
                       [=](i64 items) { return compaction(items, percent); }});
  for (const i64 bins : {256, 4096})
    entries.push_back({fmt::format("counting sort, {} bins", bins),
                       [=](i64 items) { return counting_sort(items, bins); }});
  for (const i64 side : {32, 256}) {
    for (const bool sorted : {false, true}) {
      entries.push_back(
          {fmt::format("deposit, {}^3 grid, {}", side, sorted ? "sorted" : "shuffled"),
           [=](i64 items) { return deposit(items, side, sorted); }});
    }
  }
  for (const i64 width : {4, 128}) {
    entries.push_back({fmt::format("k-means, 64 x {}", width),
                       [=](i64 items) { return scatter_rows(items, 64, width, true); }});
    entries.push_back({fmt::format("rows, 8192 x {}", width),
                       [=](i64 items) { return scatter_rows(items, 8192, width, false); }});
  }
  entries.push_back(
      {"rows, 2^18 x 64", [](i64 items) { return scatter_rows(items, 1 << 18, 64, false); }});
  entries.insert(entries.end(), {{"PageRank push, 2^20 nodes", page_rank},
                                 {"bit set, 2^20 bits", bit_set},
                                 {"no contention", no_contention}});
  return entries;
}

}  // namespace fetchop::bench
