#include "fetchop/tbb.hpp"

#include <CL/cl.h>
#include <oneapi/tbb/task_arena.h>

#include "fetchop/operators.hpp"
#include "support/modes.hpp"

namespace fetchop::test {
namespace {

namespace flow = tbb::flow;
using Tbb = OnDevice;
using Arguments = std::vector<Argument>;

TEST_F(Tbb, NoWorkerWaitsForTheDevice) {
  // The launch cannot start until a later node has run on the arena's only thread.
  cl_event gate = clCreateUserEvent(queue.context(), nullptr);
  const auto counts = queue.allocate<u32>(2);
  int finished = 0;
  tbb::task_arena{1}.execute([&] {
    flow::graph graph;
    flow::function_node<int> opener{graph, flow::serial,
                                    [&](int) { clSetUserEventStatus(gate, CL_COMPLETE); }};
    const auto arguments_of = [&](int key) {
      opener.try_put(0);
      return Arguments{queue.upload({key, key}), counts};
    };
    OperatorNode<int> node{graph, queue, operators::bincount(), arguments_of, {.wait_for = {gate}}};
    flow::function_node<int> after{graph, flow::serial, [&](int key) { finished += key; }};
    flow::make_edge(node, after);
    flow::input_port<0>(node).try_put(1);
    graph.wait_for_all();
  });
  clReleaseEvent(gate);
  EXPECT_EQ(finished, 1);
  EXPECT_THAT(queue.download(counts), ElementsAre(0, 2));
}

TEST_F(Tbb, FaultsAndBadArgumentsAreThrownByWaitForAll) {
  const auto run = [&](const Arguments& arguments) {
    flow::graph graph;
    OperatorNode<> node{graph, queue, operators::bincount()};
    flow::input_port<0>(node).try_put(arguments);
    graph.wait_for_all();
  };
  EXPECT_THAT(message_of<ArgumentError>([&] { run({queue.upload({5})}); }),
              HasSubstr("no argument is given for 'counts'"));
  EXPECT_THAT(message_of<Fault>([&] { run({queue.upload({5}), queue.allocate<u32>(2)}); }),
              HasSubstr("index 5 is out of range for 'counts'"));
}

}  // namespace
}  // namespace fetchop::test
