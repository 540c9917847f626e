#pragma once

#include <span>

#include "fetchop/expr/type.hpp"

/// The yardsticks: what a careful person writes for a CPU, with a private copy for each thread
/// and no bounds checks.
namespace fetchop::bench::openmp {

void count_by_key(std::span<const i32> keys, std::span<u32> cells);
template <class T>
void sum_by_key(std::span<const i32> keys, std::span<const T> values, std::span<T> cells);
template <class T>
void max_by_key(std::span<const i32> keys, std::span<const T> values, std::span<T> cells);
f32 sum(std::span<const f32> values);

}  // namespace fetchop::bench::openmp
