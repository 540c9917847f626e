// An operator inside a program that has its own OpenCL context, here through Boost.Compute. Both
// work on one queue and on the same buffers.

#include <boost/compute/algorithm/accumulate.hpp>
#include <boost/compute/algorithm/copy.hpp>
#include <boost/compute/algorithm/iota.hpp>
#include <boost/compute/container/vector.hpp>

#include "fetchop/operators.hpp"
#include "lesson.hpp"

namespace compute = boost::compute;

int main() {
  return run_lesson([](fetchop::Queue& first) {
    const compute::device device{first.device().handle()};
    const compute::context context{device};
    compute::command_queue commands{context, device};
    compute::vector<float> samples(1000, context);
    compute::vector<unsigned> counts(4, context);
    compute::iota(samples.begin(), samples.end(), 0.0F, commands);

    fetchop::Queue queue{commands.get()};
    fetchop::operators::histogram<float>(fetchop::operators::EvenBins{4, 0, 400})
        .launch(queue, {queue.adopt<float>(samples.get_buffer().get(), {1000}),
                        queue.adopt<unsigned>(counts.get_buffer().get(), {4})});

    // The queue is in order, so this needs no wait.
    const unsigned inside = compute::accumulate(counts.begin(), counts.end(), 0U, commands);
    queue.wait();
    return inside == 401;
  });
}
