// A streaming histogram in a oneTBB flow graph: batches are made, counted on the device, and
// summed, with several under way at once.

#include <numeric>

#include "fetchop/operators.hpp"
#include "fetchop/tbb.hpp"
#include "lesson.hpp"

using namespace fetchop;
namespace flow = tbb::flow;

int main() {
  return run_lesson([](Queue& queue) {
    constexpr int batches = 20;
    constexpr i64 bins = 10;
    struct Batch {
      std::optional<Array<f32>> samples;
      std::optional<Array<u32>> counts;
    };

    flow::graph graph;
    int made = 0;
    flow::input_node<Batch> source{graph, [&](tbb::flow_control& control) {
                                     if (made++ == batches) {
                                       control.stop();
                                       return Batch{};
                                     }
                                     std::vector<f32> samples(1000);
                                     std::iota(samples.begin(), samples.end(), 0.0F);
                                     return Batch{queue.upload(samples), queue.allocate<u32>(bins)};
                                   }};
    flow::limiter_node<Batch> at_most_four{graph, 4};
    OperatorNode<Batch> count{
        graph, queue, operators::histogram<f32>(operators::EvenBins{bins, 0, 1000}),
        [](const Batch& batch) { return std::vector<Argument>{*batch.samples, *batch.counts}; }};
    const auto totals = queue.allocate<u32>(bins);
    const Operator add = merge_operator(type_of<u32>, 1, AtomicOp::add);
    flow::function_node<Batch> sum{graph, flow::serial, [&](const Batch& batch) {
                                     add.launch(queue, {totals, *batch.counts});
                                   }};

    flow::make_edge(source, at_most_four);
    flow::make_edge(at_most_four, count);
    flow::make_edge(count, sum);
    flow::make_edge(sum, at_most_four.decrementer());
    source.activate();
    graph.wait_for_all();
    return queue.download(totals) == std::vector<u32>(bins, 100 * batches);
  });
}
