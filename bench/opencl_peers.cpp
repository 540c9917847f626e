#include "opencl_peers.hpp"

#include <boost/compute/algorithm/copy_if.hpp>
#include <boost/compute/algorithm/inclusive_scan.hpp>
#include <boost/compute/algorithm/reduce.hpp>
#include <boost/compute/algorithm/transform.hpp>
#include <boost/compute/core.hpp>
#include <boost/compute/lambda.hpp>
#include <map>

#include "fetchop/tools/files.hpp"

namespace fetchop::bench {
namespace {

namespace compute = boost::compute;

constexpr std::size_t lanes = 256;

const compute::program& program_for(const compute::context& context, int real_bytes) {
  static std::map<int, compute::program> programs;
  if (!programs.contains(real_bytes) || programs[real_bytes].get_context() != context) {
    programs[real_bytes] =
        compute::program::build_with_source(tools::read_file(peers_folder() + "/by_hand.cl"),
                                            context, "-DREAL_BYTES=" + std::to_string(real_bytes));
  }
  return programs[real_bytes];
}

Run by_hand(compute::command_queue queue, const Workload& workload,
            const std::vector<AnyArray>& arrays, const std::vector<AnyArray>& cleared,
            bool is_local) {
  const AnyArray& first = arrays[workload.inputs.size()];
  const compute::program& program = program_for(queue.get_context(), bytes_of(first.type().scalar));
  const std::string name = workload.family + (is_local ? "_local" : "_global");
  const std::size_t tile_bytes = static_cast<std::size_t>(first.size()) * first.type().bytes();
  if (!program.get_info<std::string>(CL_PROGRAM_KERNEL_NAMES).contains(name) ||
      (is_local && tile_bytes + 64 > queue.get_device().local_memory_size()))
    return {};

  compute::kernel kernel{program, name};
  std::size_t position = 0;
  for (const AnyArray& array : arrays) kernel.set_arg(position++, array.handle());
  for (const i64 size : {workload.items, first.size(), first.shape().back()})
    kernel.set_arg(position++, static_cast<u32>(size));
  if (is_local) kernel.set_arg(position, tile_bytes, nullptr);
  std::size_t groups = (static_cast<std::size_t>(workload.items) + lanes - 1) / lanes;
  // A CPU runs a group's lanes one after another, so a long stride would walk memory badly.
  const std::size_t enough = queue.get_device().type() == CL_DEVICE_TYPE_CPU
                                 ? groups / std::max<std::size_t>(16, tile_bytes / 64)
                                 : 4 * queue.get_device().compute_units();
  if (is_local)
    groups = std::clamp<std::size_t>(
        enough, std::min<std::size_t>(groups, queue.get_device().compute_units()), groups);
  return [=]() mutable {
    const u32 zero = 0;
    for (const AnyArray& array : cleared)
      queue.enqueue_fill_buffer(compute::buffer{array.handle()}, &zero, sizeof zero, 0,
                                static_cast<std::size_t>(array.size()) * array.type().bytes());
    queue.enqueue_1d_range_kernel(kernel, 0, groups * lanes, lanes);
    queue.finish();
  };
}

/// It has no scatter that combines, so it enters only where it has an algorithm.
Run boost_compute(compute::command_queue queue, const Workload& workload,
                  const std::vector<AnyArray>& arrays) {
  const std::string& family = workload.family;
  if (family != "total" && family != "statistics" && family != "compact" && family != "axpy" &&
      family != "scan")
    return {};
  return [queue, family, arrays, items = workload.items]() mutable {
    using compute::lambda::_1;
    using compute::lambda::_2;
    const auto start = [&](std::size_t array) {
      return compute::make_buffer_iterator<f32>(compute::buffer{arrays[array].handle()});
    };
    const auto begin = start(0);
    const auto end = begin + items;
    if (family == "axpy") {
      compute::transform(begin, end, start(1), start(1), 3.0F * _1 + _2, queue);
    } else if (family == "scan") {
      const auto whole = [&](std::size_t array) {
        return compute::make_buffer_iterator<i32>(compute::buffer{arrays[array].handle()});
      };
      compute::inclusive_scan(whole(0), whole(0) + items, whole(1), queue);
    } else if (family == "compact") {
      const auto count =
          static_cast<u32>(compute::copy_if(begin, end, start(2), _1 < 1.0F, queue) - start(2));
      queue.enqueue_write_buffer(compute::buffer{arrays[1].handle()}, 0, sizeof count, &count);
    } else {
      compute::reduce(begin, end, start(1), queue);
    }
    if (family == "statistics") {
      compute::reduce(begin, end, start(2), compute::min<f32>{}, queue);
      compute::reduce(begin, end, start(3), compute::max<f32>{}, queue);
    }
    queue.finish();
  };
}

}  // namespace

Run opencl_peer(std::string_view name, Queue& queue, const Workload& workload,
                const std::vector<AnyArray>& arrays, const std::vector<AnyArray>& cleared) {
  if (workload.family.empty()) return {};
  const compute::command_queue shared{queue.handle()};
  return name == "Boost" ? boost_compute(shared, workload, arrays)
                         : by_hand(shared, workload, arrays, cleared, name == "local");
}

Run device_copy(Queue& queue, const AnyArray& from, const AnyArray& to) {
  return [shared = compute::command_queue{queue.handle()}, from, to]() mutable {
    shared.enqueue_copy_buffer(compute::buffer{from.handle()}, compute::buffer{to.handle()}, 0, 0,
                               static_cast<std::size_t>(from.size()) * from.type().bytes());
    shared.finish();
  };
}

Run raw_launch(Queue& queue, const AnyArray& x, const AnyArray& y) {
  const compute::command_queue shared{queue.handle()};
  const auto program = compute::program::build_with_source(
      "__kernel void axpy(__global const float *x, __global float *y) { y[get_global_id(0)] += 3 * "
      "x[get_global_id(0)]; }",
      shared.get_context());
  return [shared, kernel = compute::kernel{program, "axpy"}, x, y]() mutable {
    kernel.set_arg(0, x.handle());
    kernel.set_arg(1, y.handle());
    const auto items = static_cast<std::size_t>(x.size());
    if (clEnqueueNDRangeKernel(shared.get(), kernel.get(), 1, nullptr, &items, nullptr, 0, nullptr,
                               nullptr) != CL_SUCCESS)
      throw Error{"the raw launch failed"};
  };
}

}  // namespace fetchop::bench
