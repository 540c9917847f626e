#include "openmp.hpp"

#include <omp.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <vector>

namespace fetchop::bench::openmp {
namespace {

template <class T, class Value, class Combine>
void by_key(std::span<const i32> keys, std::span<T> cells, Value value, Combine combine) {
  const std::size_t pitch = cells.size() + 32;
  const auto threads = static_cast<std::size_t>(omp_get_max_threads());
  // Kept between calls, as fetchop keeps its scratch.
  static std::vector<T> copies;
  copies.resize(std::max(copies.size(), pitch * threads));
#pragma omp parallel
  {
    T* const own = copies.data() + pitch * static_cast<std::size_t>(omp_get_thread_num());
    std::fill_n(own, cells.size(), T{});
#pragma omp for schedule(static)
    for (std::size_t i = 0; i < keys.size(); ++i) own[keys[i]] = combine(own[keys[i]], value(i));
#pragma omp for schedule(static)
    for (std::size_t cell = 0; cell < cells.size(); ++cell) {
      T total = copies[cell];
      for (std::size_t thread = 1; thread < threads; ++thread)
        total = combine(total, copies[thread * pitch + cell]);
      cells[cell] = total;
    }
  }
}

}  // namespace

void count_by_key(std::span<const i32> keys, std::span<u32> cells) {
  by_key(keys, cells, [](std::size_t) { return 1U; }, std::plus{});
}

template <class T>
void sum_by_key(std::span<const i32> keys, std::span<const T> values, std::span<T> cells) {
  by_key(keys, cells, [values](std::size_t i) { return values[i]; }, std::plus{});
}

template <class T>
void max_by_key(std::span<const i32> keys, std::span<const T> values, std::span<T> cells) {
  by_key(
      keys, cells, [values](std::size_t i) { return values[i]; },
      [](T a, T b) { return std::max(a, b); });
}

template void sum_by_key(std::span<const i32>, std::span<const f32>, std::span<f32>);
template void sum_by_key(std::span<const i32>, std::span<const f64>, std::span<f64>);
template void max_by_key(std::span<const i32>, std::span<const f32>, std::span<f32>);
template void max_by_key(std::span<const i32>, std::span<const f64>, std::span<f64>);

f32 sum(std::span<const f32> values) {
  constexpr std::size_t width = 32;
  const std::size_t blocks = values.size() / width;
  f32 total =
      std::reduce(values.begin() + static_cast<std::ptrdiff_t>(blocks * width), values.end());
#pragma omp parallel reduction(+ : total)
  {
    std::array<f32, width> lanes{};
#pragma omp for schedule(static)
    for (std::size_t block = 0; block < blocks; ++block) {
      for (std::size_t lane = 0; lane < width; ++lane) lanes[lane] += values[block * width + lane];
    }
    total += std::reduce(lanes.begin(), lanes.end());
  }
  return total;
}

}  // namespace fetchop::bench::openmp
