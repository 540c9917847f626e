#pragma once

#include <cstdlib>
#include <functional>

#include "fetchop/operators/operator.hpp"
#include "fetchop/tools/host_array.hpp"

namespace fetchop::bench {

using tools::HostArray;

/// One way to solve a workload. It returns when the result is complete.
using Run = std::function<void()>;

/// The outputs of one run, as numbers.
using Results = std::vector<std::vector<double>>;

/// What a workload must reach at full size on a CPU device.
struct Goal {
  /// Times the fastest peer, or 0.
  double over_peers = 0;
  /// Reaching this share of memory bandwidth meets `over_peers` too.
  double of_bandwidth = 0;
  /// Times the OpenMP yardstick, or 0.
  double over_openmp = 0;
  /// The one peer that `over_peers` speaks of, where that is not the fastest.
  std::string_view against{};
};

/// One problem, with its data and its right answer.
struct Workload {
  /// Names the peers' code for it, in the folder `peers`.
  std::string family{};
  /// The obvious kernel. Its parameters are the inputs, then the outputs, which start as zeros.
  std::string kernel{};
  i64 items = 0;
  std::vector<HostArray> inputs{};
  /// Types and shapes only.
  std::vector<HostArray> outputs{};
  std::function<bool(Results&)> is_right{};
  /// Writes the first output.
  std::function<void(void*)> openmp{};
  /// Runs it in another way than by launching `kernel`, which then only gives the arrays' types.
  std::function<Run(Queue&, const std::vector<AnyArray>&, const LaunchOptions&)> launcher{};
  /// Whether it runs in reproducible mode. `direct` and the peers do not.
  bool reproducible = false;
  /// Replaces each array by a view with the same elements. Such a workload has no peers.
  std::function<AnyArray(Queue&, const AnyArray&)> view{};
  Goal goal{};
  /// How much of its `inout` arrays a run touches.
  double touched_share = 1;
};

struct Entry {
  std::string name;
  /// Data is made only for the workloads that run.
  std::function<Workload(i64 items)> make;
};

/// `key_file` is a `.npy` of `i32` keys, or empty.
std::vector<Entry> by_key_workloads(const std::string& key_file);
std::vector<Entry> other_workloads();
/// Reductions of the user's own, each after the built-in one that does the like on the same data.
std::vector<Entry> reduction_workloads();
/// Kernels that should cost the same as the other spellings that follow them.
std::vector<Entry> spelling_workloads();
std::vector<Entry> gradient_workloads();

/// Most are workloads of `suite`, run through an operator.
std::vector<Entry> operator_workloads(const std::vector<Entry>& suite);
/// `(keys, x, out sums)`
Operator map_map_scatter(bool fuse);
/// Only where the benchmark is built with oneTBB and StarPU.
void measure_engines(const Device& device);
/// Launch cost, generation time and the disk cache.
void measure_overheads(const Device& device);
/// A table of graphs, each fused and unfused.
void measure_random_graphs(const Device& device);
/// The cold first launch of a kernel with this many checked loads, as a row under that heading.
void print_compile_heading();
void measure_compile_time(const Device& device, int loads);

template <class T>
HostArray host_array(const std::vector<T>& values, Shape shape = {}) {
  if (shape.empty()) shape = {std::ssize(values)};
  return {scalar_of<T>,
          std::move(shape),
          {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)}};
}

std::vector<double> numbers_of(const HostArray& array);

/// The folder `bench/peers`, or `$FETCHOP_PEERS` in a bundle.
inline std::string peers_folder() {
  const char* const moved = std::getenv("FETCHOP_PEERS");
  return moved != nullptr ? moved : FETCHOP_PEERS;
}

/// Accepts results within `tolerance` of `expected`, relative to 1 or more.
std::function<bool(Results&)> close_to(Results expected, double tolerance = 0);

}  // namespace fetchop::bench
