// What an engine adds to an operator that takes about a millisecond.

#include <fmt/format.h>

#include "data.hpp"
#include "fetchop/operators.hpp"
#include "fetchop/starpu.hpp"
#include "fetchop/tbb.hpp"
#include "timing.hpp"
#include "workload.hpp"

namespace fetchop::bench {
namespace {

constexpr i64 items = 1 << 22;
constexpr i64 bins = 4096;
/// Engines are given many tasks, and then waited for.
constexpr int batch = 50;

struct Problem {
  std::vector<i32> keys = make_keys("uniform", items, bins);
  std::vector<f32> values = make_weights(items);
  Operator op = operators::index_add<f32>();
};

void report(std::string_view engine, const Run& bare, const Run& adapted) {
  bare();
  adapted();
  const std::vector<double> times = median_milliseconds({bare, adapted});
  fmt::print("| {} around an operator of {:.1f} ms | {:+.0f}% | under 10% |\n", engine,
             times[0] / batch, 100 * (times[1] / times[0] - 1));
}

void under_tbb(Queue& queue, const Problem& problem, const std::vector<Argument>& arguments,
               const Run& bare) {
  tbb::flow::graph graph;
  OperatorNode<> node{graph, queue, problem.op};
  report("oneTBB", bare, [&] {
    for (int done = 0; done < batch; ++done) tbb::flow::input_port<0>(node).try_put(arguments);
    graph.wait_for_all();
  });
}

void under_starpu(Problem& problem, bool on_cpu, const Run& bare) {
  if (on_cpu) setenv("STARPU_OPENCL_ONLY_ON_CPUS", "1", 0);
  setenv("STARPU_NCPU", "0", 0);
  setenv("STARPU_SILENT", "1", 0);
  setenv("STARPU_WORKERS_NOBIND", "1", 0);
  if (starpu_init(nullptr) != 0) throw Error{"StarPU did not start"};
  {
    Codelet codelet{problem.op};
    std::vector<f32> sums(bins);
    const auto share = []<class T>(std::vector<T>& elements) {
      StarpuData data{};
      starpu_vector_data_register(&data.handle, STARPU_MAIN_RAM,
                                  reinterpret_cast<std::uintptr_t>(elements.data()),
                                  static_cast<u32>(elements.size()), sizeof(T));
      return data;
    };
    const std::vector arrays{share(problem.keys), share(problem.values), share(sums)};
    // An idle worker spins, which would slow the launches that it is compared with.
    starpu_pause();
    report("StarPU", bare, [&] {
      starpu_resume();
      for (int done = 0; done < batch; ++done) codelet.submit(arrays);
      codelet.wait();
      starpu_pause();
    });
    starpu_resume();
    for (const StarpuData& data : arrays) starpu_data_unregister(data.handle);
  }
  starpu_shutdown();
}

}  // namespace

void measure_engines(const Device& device) {
  Queue queue{device};
  Problem problem;
  const std::vector<Argument> arguments{queue.upload(problem.keys), queue.upload(problem.values),
                                        queue.allocate<f32>(bins)};
  const Run bare = [&] {
    for (int done = 0; done < batch; ++done) problem.op.launch(queue, arguments).wait();
  };
  under_tbb(queue, problem, arguments, bare);
  under_starpu(problem, device.target().is_cpu(), bare);
}

}  // namespace fetchop::bench
