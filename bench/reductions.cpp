// Reductions of the user's own by key, and the built-in ones that they should keep up with.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "data.hpp"
#include "workload.hpp"

namespace fetchop::bench {
namespace {

/// One reduction of scalars, for the device and for the host. Cells start as zeros.
struct Spelling {
  std::string_view title;
  std::string_view declaration;
  std::string_view update;
  double (*combine)(double cell, double value);
};

constexpr Spelling largest_magnitude{
    "largest magnitude f32", "reduction widest(a: f32, b: f32) -> f32 = 0 { return maxmag(a, b); }",
    "atomic_reduce(&cells[keys[i]], widest, values[i])", [](double cell, double value) {
      return std::max(std::pair{std::abs(cell), cell}, std::pair{std::abs(value), value}).second;
    }};
constexpr Spelling maximum{"built-in max f32", "", "atomic_max(&cells[keys[i]], values[i])",
                           [](double cell, double value) { return std::max(cell, value); }};

constexpr double u32_values = 0x1p32;
constexpr Spelling saturating_sum{
    "saturating sum u32", "reduction capped(a: u32, b: u32) -> u32 = 0 { return add_sat(a, b); }",
    "atomic_reduce(&cells[keys[i]], capped, values[i])",
    [](double cell, double value) { return std::min(cell + value, u32_values - 1); }};
constexpr Spelling wrapping_sum{
    "built-in sum u32", "", "cells[keys[i]] += values[i]",
    [](double cell, double value) { return std::fmod(cell + value, u32_values); }};

template <class T>
Workload by_key(const Spelling& spelling, const std::vector<i32>& keys,
                const std::vector<T>& values, i64 cells) {
  std::vector<double> expected(static_cast<std::size_t>(cells));
  for (std::size_t i = 0; i < keys.size(); ++i) {
    double& cell = expected[static_cast<std::size_t>(keys[i])];
    cell = spelling.combine(cell, values[i]);
  }
  return {.kernel = fmt::format("{0} kernel by_key(in keys: i32[n], in values: {1}[n], out cells: "
                                "{1}[m]) {{ parallel i < n {{ {2}; }} }}",
                                spelling.declaration, name_of(scalar_of<T>), spelling.update),
          .items = std::ssize(keys),
          .inputs = {host_array(keys), host_array(values)},
          .outputs = {{scalar_of<T>, {cells}}},
          .is_right = close_to({expected})};
}

Workload extremes(const Spelling& spelling, const std::vector<i32>& keys, i64 cells) {
  std::vector<f32> values = make_fractions(std::ssize(keys));
  for (f32& value : values) value = 2 * value - 1;
  return by_key(spelling, keys, values, cells);
}

/// The values are so large that about half of the sums pass 32 bits.
Workload sums(const Spelling& spelling, const std::vector<i32>& keys, i64 cells) {
  const double share = static_cast<double>(cells) / static_cast<double>(keys.size());
  const double limit = u32_values * std::min(2 * share, 1.0);
  std::vector<u32> values;
  for (const f32 fraction : make_fractions(std::ssize(keys)))
    values.push_back(static_cast<u32>(fraction * limit));
  return by_key(spelling, keys, values, cells);
}

/// A count, a mean and a sum of squared distances from it: 24 bytes, which no atomic is wide enough
/// for.
Workload variance(const std::vector<i32>& keys, i64 cells) {
  const std::vector<f32> values = make_fractions(std::ssize(keys));
  std::vector<double> expected(static_cast<std::size_t>(3 * cells));
  for (std::size_t i = 0; i < keys.size(); ++i) {
    const auto cell = std::span{expected}.subspan(3 * static_cast<std::size_t>(keys[i]));
    const double gap = values[i] - cell[1];
    cell[1] += gap / ++cell[0];
    cell[2] += gap * (values[i] - cell[1]);
  }
  return {.kernel = R"(
            reduction moments(a: vec3<f64>, b: vec3<f64>) -> vec3<f64> = vec3<f64>(0) {
              let count = a.x + b.x;
              let gap = b.y - a.y;
              let share = b.x / max(count, 1);
              return vec3<f64>(count, a.y + gap * share, a.z + b.z + gap * gap * a.x * share);
            }
            kernel variance(in keys: i32[n], in values: f32[n], out cells: vec3<f64>[m]) {
              parallel i < n { atomic_reduce(&cells[keys[i]], moments, vec3<f64>(1, f64(values[i]), 0)); } })",
          .items = std::ssize(keys),
          .inputs = {host_array(keys), host_array(values)},
          .outputs = {{Scalar::f64, {cells, 3}}},
          .is_right = close_to({expected}, 1e-9)};
}

}  // namespace

std::vector<Entry> reduction_workloads() {
  std::vector<Entry> entries;
  const auto add_rows = [&](i64 cells, std::string_view spread) {
    const auto add = [&](std::string_view title, auto make) {
      entries.push_back(
          {fmt::format("reduction, {} cells, {}: {}", size_name(cells), spread, title),
           [=](i64 items) { return make(make_keys(spread, items, cells), cells); }});
    };
    for (const Spelling& spelling : {maximum, largest_magnitude})
      add(spelling.title, std::bind_front(extremes, spelling));
    for (const Spelling& spelling : {wrapping_sum, saturating_sum})
      add(spelling.title, std::bind_front(sums, spelling));
    add("variance, 24 bytes", variance);
  };
  for (const i64 cells : {1, 4096, 1 << 20}) add_rows(cells, "uniform");
  add_rows(4096, "sorted");
  return entries;
}

}  // namespace fetchop::bench
