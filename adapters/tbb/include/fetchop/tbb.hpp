#pragma once

#include <oneapi/tbb/flow_graph.h>

#include "fetchop/operators/operator.hpp"

namespace fetchop {

/// An operator as a node of a oneTBB flow graph. It launches for each message, and passes the
/// message on once the device has finished; no worker waits meanwhile. An error or a `Fault`
/// cancels the graph, and `wait_for_all` throws it.
template <class Message = std::vector<Argument>>
class OperatorNode : public tbb::flow::composite_node<std::tuple<Message>, std::tuple<Message>> {
 public:
  using ArgumentsOf = std::function<std::vector<Argument>(const Message&)>;

  OperatorNode(tbb::flow::graph& graph, const Queue& queue, const Operator& op,
               const ArgumentsOf& arguments_of = std::identity{}, const LaunchOptions& options = {},
               Here where = Here::current())
      : Composite{graph},
        launcher_{graph, tbb::flow::unlimited, Launcher{queue, op, arguments_of, options, where}},
        finisher_{graph, tbb::flow::unlimited, pass_on} {
    tbb::flow::make_edge(launcher_, finisher_);
    this->set_external_ports(typename Composite::input_ports_type{launcher_},
                             typename Composite::output_ports_type{finisher_});
  }

 private:
  using Composite = tbb::flow::composite_node<std::tuple<Message>, std::tuple<Message>>;
  using Outcome = std::pair<Message, std::exception_ptr>;
  using Async = tbb::flow::async_node<Message, Outcome>;

  struct Launcher {
    Queue queue;
    Operator op;
    ArgumentsOf arguments_of;
    LaunchOptions options;
    Here where;

    void operator()(const Message& message, typename Async::gateway_type& gateway) {
      const Event done = op.launch(queue, arguments_of(message), options, where);
      gateway.reserve_wait();
      try {
        done.on_completion([message, &gateway](const std::exception_ptr& error) {
          gateway.try_put({message, error});
          gateway.release_wait();
        });
      } catch (...) {
        gateway.release_wait();
        throw;
      }
    }
  };

  /// A callback must not throw, so a worker does.
  static Message pass_on(const Outcome& outcome) {
    if (outcome.second) std::rethrow_exception(outcome.second);
    return outcome.first;
  }

  Async launcher_;
  tbb::flow::function_node<Outcome, Message> finisher_;
};

}  // namespace fetchop
