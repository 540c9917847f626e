#pragma once

#include "workload.hpp"

namespace fetchop::bench {

/// The peers that run on the queue's device: the kernels of `by_hand.cl`, and Boost.Compute.
inline constexpr std::array opencl_peers{"global", "local", "Boost"};

/// Empty if that peer has no code for the workload. `arrays` are the workload's inputs and outputs;
/// those in `cleared` must be zeroed by each run.
Run opencl_peer(std::string_view name, Queue& queue, const Workload& workload,
                const std::vector<AnyArray>& arrays, const std::vector<AnyArray>& cleared);

/// Copies one buffer to another, as the bandwidth yardstick of a GPU.
Run device_copy(Queue& queue, const AnyArray& from, const AnyArray& to);

/// A raw `clEnqueueNDRangeKernel` of `y[i] += 3 * x[i]`, with its arguments set and no wait.
Run raw_launch(Queue& queue, const AnyArray& x, const AnyArray& y);

}  // namespace fetchop::bench
