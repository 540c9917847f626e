// Counts, sums and maxima by key, and the same through each layout and element type.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "data.hpp"
#include "fetchop/tools/npy.hpp"
#include "openmp.hpp"
#include "workload.hpp"

namespace fetchop::bench {
namespace {

enum class Reduction : u8 { count, sum, max };

Goal goal_for(i64 cells, std::string_view spread, bool is_float_sum) {
  const bool repeats = spread == "sorted" || spread == "equal";
  if (cells > 1 << 16) return {.over_peers = spread == "sorted" ? 1.5 : 2};
  return {3, 0.8, spread == "uniform" ? 1.0 : repeats && is_float_sum ? 2.0 : 0.0};
}

template <class T>
Workload by_key(Reduction reduction, std::vector<i32> keys, i64 cells, std::string_view spread) {
  const i64 items = std::ssize(keys);
  const std::vector<f32> drawn =
      reduction == Reduction::max ? make_fractions(items) : make_weights(items);
  std::vector<T> values(drawn.size());
  std::ranges::transform(drawn, values.begin(), [&](f32 value) {
    return static_cast<T>(reduction == Reduction::count ? 1 : value);
  });
  std::vector<double> expected(static_cast<std::size_t>(cells));
  for (std::size_t i = 0; i < keys.size(); ++i) {
    double& cell = expected[static_cast<std::size_t>(keys[i])];
    const auto value = static_cast<double>(values[i]);
    cell = reduction == Reduction::max ? std::max(cell, value) : cell + value;
  }

  const std::string_view family = reduction == Reduction::count ? "count"
                                  : reduction == Reduction::sum ? "sum"
                                                                : "max";
  const std::string_view update = reduction == Reduction::count ? "cells[keys[i]] += 1"
                                  : reduction == Reduction::sum
                                      ? "cells[keys[i]] += values[i]"
                                      : "atomic_max(&cells[keys[i]], values[i])";
  const std::string_view type = name_of(scalar_of<T>);
  Workload workload{
      .family = std::string{family},
      .kernel = fmt::format(
          "kernel by_key(in keys: i32[n], {}out cells: {}[m]) {{ parallel i < n {{ {}; }} }}",
          reduction == Reduction::count ? "" : fmt::format("in values: {}[n], ", type), type,
          update),
      .items = items,
      .inputs = {host_array(keys)},
      .outputs = {{scalar_of<T>, {cells}}},
      // `direct` rounds a 16-bit sum at every step.
      .is_right = close_to({expected}, sizeof(T) == 2 ? 0.25 : 0),
      .goal = goal_for(cells, spread, reduction == Reduction::sum)};
  if (reduction != Reduction::count) workload.inputs.push_back(host_array(values));
  if constexpr (sizeof(T) == 2) {
    workload.family = {};
    workload.goal = {};
  } else {
    workload.openmp = [=, keys = std::move(keys), values = std::move(values)](void* output) {
      const std::span target{static_cast<T*>(output), static_cast<std::size_t>(cells)};
      if constexpr (std::integral<T>) {
        openmp::count_by_key(keys, target);
      } else {
        (reduction == Reduction::sum ? openmp::sum_by_key<T> : openmp::max_by_key<T>)(keys, values,
                                                                                      target);
      }
    };
  }
  return workload;
}

Workload vector_sum(i64 items, i64 cells) {
  const std::vector<i32> keys = make_keys("uniform", items, cells);
  const std::vector<f32> values = make_weights(3 * items);
  std::vector<double> expected(static_cast<std::size_t>(3 * cells));
  for (std::size_t at = 0; at < values.size(); ++at)
    expected[3 * static_cast<std::size_t>(keys[at / 3]) + at % 3] += values[at];
  return {.kernel =
              "kernel by_key(in keys: i32[n], in values: vec3<f32>[n], out cells: vec3<f32>[m]) { "
              "parallel i < n { cells[keys[i]] += values[i]; } }",
          .items = items,
          .inputs = {host_array(keys), host_array(values, {items, 3})},
          .outputs = {{Scalar::f32, {cells, 3}}},
          .is_right = close_to({expected})};
}

/// Its values have sizes over ten decades, as they would fill only one limb otherwise.
template <class T>
Workload exact_sum(i64 items, i64 cells, std::string_view spread) {
  const std::vector<i32> keys = make_keys(spread, items, cells);
  std::vector<T> values;
  std::vector<double> expected(static_cast<std::size_t>(cells));
  for (const f32 fraction : make_fractions(items)) {
    const T size = std::exp2(-32 * fraction);
    values.push_back(values.size() % 2 == 0 ? size : -size);
    expected[static_cast<std::size_t>(keys[values.size() - 1])] += values.back();
  }
  Workload workload = by_key<T>(Reduction::sum, keys, cells, spread);
  workload.inputs.back() = host_array(values);
  // The peers round at each step. The tests check that ours is exact.
  workload.is_right = close_to({expected}, 0.05);
  workload.openmp = {};
  workload.reproducible = true;
  workload.goal = cells <= 4096 ? Goal{.over_peers = 2, .against = "global"} : Goal{};
  return workload;
}

/// A view of new storage with the elements of `dense`.
AnyArray in_layout(std::string_view layout, Queue& queue, const AnyArray& dense) {
  constexpr i64 bucket_rows = 1000;
  const i64 size = dense.size();
  std::vector<u32> words(static_cast<std::size_t>(size));
  queue.download(dense, [&](std::size_t) { return words.data(); });
  const i64 stride = layout == "strided" ? 2 : 1;
  const i64 offset = layout == "contiguous" ? 16 : 0;
  std::vector<u32> spaced(static_cast<std::size_t>(offset + size * stride));
  for (i64 at = 0; at < size; ++at)
    spaced[static_cast<std::size_t>(offset + at * stride)] = words[static_cast<std::size_t>(at)];
  AnyArray view = queue.upload(dense.type(), std::as_bytes(std::span{spaced}))
                      .slice(0, offset, std::ssize(spaced), stride);
  if (layout.ends_with("bucketed")) {
    std::vector<Bucket> buckets;
    for (i64 first = 0; first < size; first += bucket_rows)
      buckets.push_back({first, std::min(bucket_rows, size - first)});
    view = queue.bucketed(view, buckets);
  }
  if (!layout.starts_with("indexed")) return view;
  std::vector<i32> list(words.size());
  std::iota(list.begin(), list.end(), 0);
  return view.indexed(queue.upload(list));
}

}  // namespace

std::vector<Entry> by_key_workloads(const std::string& key_file) {
  std::vector<Entry> entries;
  const auto add = [&]<class T>(T, std::string_view title, Reduction reduction,
                                std::string_view spread, std::initializer_list<i64> sizes) {
    for (const i64 cells : sizes) {
      entries.push_back(
          {fmt::format("{}, {} cells, {}", title, size_name(cells), spread), [=](i64 items) {
             return by_key<T>(reduction, make_keys(spread, items, cells), cells, spread);
           }});
    }
  };
  const auto add_spreads = [&](auto zero, std::string_view title, Reduction reduction) {
    add(zero, title, reduction, "uniform", {1, 256, 4096, 1 << 16, 1 << 20, 1 << 24});
    add(zero, title, reduction, "zipf", {256, 1 << 16, 1 << 24});
    add(zero, title, reduction, "sorted", {4096, 1 << 20, 1 << 24});
    add(zero, title, reduction, "equal", {4096});
    if (key_file.empty()) return;
    entries.push_back({fmt::format("{}, keys from a file", title), [=](i64 items) {
                         const HostArray file = tools::read_npy(key_file);
                         const std::size_t count = file.bytes.size() / sizeof(i32);
                         if (file.type != Scalar::i32 || count == 0)
                           throw ArgumentError{"--keys needs a .npy file of i32 keys"};
                         std::vector<i32> keys(static_cast<std::size_t>(items));
                         for (std::size_t at = 0; at < keys.size(); ++at)
                           keys[at] = file.at(at % count).as<i32>();
                         const auto [lowest, highest] = std::ranges::minmax(keys);
                         if (lowest < 0)
                           throw ArgumentError{"--keys needs keys that are not negative"};
                         return by_key<decltype(zero)>(reduction, std::move(keys), i64{highest} + 1,
                                                       "file");
                       }});
  };
  add_spreads(u32{}, "count", Reduction::count);
  add_spreads(f32{}, "sum f32", Reduction::sum);
  add(f64{}, "sum f64", Reduction::sum, "uniform", {256, 1 << 16, 1 << 20});
  add(f64{}, "sum f64", Reduction::sum, "sorted", {4096});
  add(f32{}, "max f32", Reduction::max, "uniform", {256, 4096, 1 << 20, 1 << 24});
  add(f32{}, "max f32", Reduction::max, "zipf", {1 << 16});
  add(f64{}, "max f64", Reduction::max, "uniform", {4096});
  add(f16{}, "sum f16", Reduction::sum, "uniform", {4096});
  add(bf16{}, "sum bf16", Reduction::sum, "uniform", {1 << 16});
  entries.push_back(
      {"sum vec3<f32>, 4096 cells, uniform", [](i64 items) { return vector_sum(items, 4096); }});
  const auto add_exact = [&]<class T>(T, std::string_view spread,
                                      std::initializer_list<i64> sizes) {
    for (const i64 cells : sizes) {
      entries.push_back(
          {fmt::format("exact {}, {} cells, {}", name_of(scalar_of<T>), size_name(cells), spread),
           [=](i64 items) { return exact_sum<T>(items, cells, spread); }});
    }
  };
  add_exact(f32{}, "uniform", {1, 256, 4096, 1 << 16, 1 << 20, 1 << 24});
  add_exact(f32{}, "sorted", {4096});
  add_exact(f64{}, "uniform", {256, 4096, 1 << 20});
  for (const std::string_view layout :
       {"contiguous", "strided", "indexed", "bucketed", "indexed bucketed"}) {
    entries.push_back({fmt::format("sum f32, 4096 cells, {} views", layout), [layout](i64 items) {
                         Workload workload = by_key<f32>(
                             Reduction::sum, make_keys("uniform", items, 4096), 4096, "uniform");
                         workload.view = [layout](Queue& queue, const AnyArray& dense) {
                           return in_layout(layout, queue, dense);
                         };
                         workload.family = {};
                         workload.openmp = {};
                         workload.goal = {};
                         return workload;
                       }});
  }
  return entries;
}

}  // namespace fetchop::bench
