// One step of message passing on a graph, forwards and back.

#include <fmt/format.h>

#include "data.hpp"
#include "fetchop/fetchop.hpp"
#include "workload.hpp"

namespace fetchop::bench {
namespace {

Workload gather_scatter(i64 edges, i64 nodes) {
  const std::vector<i32> sources = make_keys("uniform", edges, nodes);
  const std::vector<i32> targets = make_keys("zipf", edges, nodes);
  const std::vector<f32> weights = make_weights(edges);
  const std::vector<f32> x = make_weights(nodes);
  const std::vector<f32> seed{x.rbegin(), x.rend()};
  Results expected{std::vector<double>(x.size()), std::vector<double>(weights.size()),
                   std::vector<double>(x.size())};
  for (std::size_t edge = 0; edge < weights.size(); ++edge) {
    const auto source = static_cast<std::size_t>(sources[edge]);
    const auto target = static_cast<std::size_t>(targets[edge]);
    expected[0][target] += weights[edge] * x[source];
    expected[1][edge] = seed[target] * x[source];
    expected[2][source] += seed[target] * weights[edge];
  }
  const auto launcher = [](Queue& queue, const std::vector<AnyArray>& arrays,
                           const LaunchOptions& options) {
    const Kernel step = parse_kernel(R"(
      kernel step(in sources: i32[n], in targets: i32[n], in w: f32[n], in x: f32[m], out y: f32[m]) {
        parallel e < n { y[targets[e]] += w[e] * x[sources[e]]; }
      })");
    Tape tape{queue, grad(step), {arrays[0], arrays[1], arrays[2], arrays[3], arrays[5]}};
    return [=]() mutable {
      tape.forward(options);
      tape.backward({named("y", arrays[4])}, {named("w", arrays[6]), named("x", arrays[7])},
                    options)
          .wait();
    };
  };
  return {.family = "gradient",
          .kernel =
              "kernel arrays(in sources: i32[n], in targets: i32[n], in w: f32[n], in x: "
              "f32[m], in seed: f32[m], out y: f32[m], inout dw: f32[n], inout dx: f32[m]) { "
              "parallel e < n {} }",
          .items = edges,
          .inputs = {host_array(sources), host_array(targets), host_array(weights), host_array(x),
                     host_array(seed)},
          .outputs = {{Scalar::f32, {nodes}}, {Scalar::f32, {edges}}, {Scalar::f32, {nodes}}},
          .is_right = close_to(expected),
          .launcher = launcher,
          .goal = {2}};
}

}  // namespace

std::vector<Entry> gradient_workloads() {
  std::vector<Entry> entries;
  for (const int power : {12, 20}) {
    entries.push_back({fmt::format("gather-scatter and its adjoint, 2^{} nodes", power),
                       [=](i64 items) { return gather_scatter(items, i64{1} << power); }});
  }
  return entries;
}

}  // namespace fetchop::bench
