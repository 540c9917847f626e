// One layer of a graph network as a graph of operators, and its gradient:
// transform each node's features, send them along the edges, sum them up, and squash.

#include <cmath>
#include <iostream>
#include <numeric>
#include <random>

#include "fetchop/operators.hpp"
#include "lesson.hpp"

using namespace fetchop;

namespace {

Operator make_layer() {
  const Operator scale{parse_kernel(R"(
    kernel scale(in x: f32[e, d], in factors: f32[e], out y: f32[e, d]) {
      parallel i < e, j < d { y[i, j] = x[i, j] * factors[i]; }
    })")};
  Graph g{"layer"};
  const Wire x = g.in<f32>("x", {"nodes", "features"});
  const Wire w = g.in<f32>("w", {"features", "width"});
  const Wire sources = g.in<i32>("sources", {"edges"});
  const Wire targets = g.in<i32>("targets", {"edges"});
  const Wire strengths = g.in<f32>("strengths", {"edges"});

  const Wire transformed = g.apply(operators::gemm<f32>(), {x, w});
  const Wire sent = g.apply(operators::gather<f32, 2>(), {transformed, sources});
  const Wire scaled = g.apply(scale, {sent, strengths});
  const Wire received = g.apply(operators::scatter_reduce<f32, operators::Reduce::sum, 2>(),
                                {targets, scaled, named("bins", x.extent(0))});
  g.output("y", g.apply(operators::map<f32, 2>([](const auto& v) { return tanh(v); }), {received}));
  return g.finish();
}

}  // namespace

int main() {
  return run_lesson([](Queue& queue) {
    const Operator layer = make_layer();
    std::cout << layer.dot();

    constexpr i64 nodes = 30;
    constexpr i64 features = 5;
    constexpr i64 width = 4;
    constexpr i64 edges = 100;
    std::mt19937 random{1};
    const auto reals = [&](const Shape& shape) {
      std::vector<f32> values(
          static_cast<std::size_t>(shape[0] * (shape.size() > 1 ? shape[1] : 1)));
      for (f32& value : values) value = static_cast<f32>(random() % 200) / 200 - 0.5F;
      return queue.upload(values, shape);
    };
    const auto ends = [&] {
      std::vector<i32> values(edges);
      for (i32& value : values) value = static_cast<i32>(random() % nodes);
      return queue.upload(values);
    };
    const auto w = reals({features, width});
    const auto y = queue.allocate<f32>({nodes, width});
    const std::vector<Argument> arguments{reals({nodes, features}), w, ends(), ends(),
                                          reals({edges}),           y};

    // The gradient of the sum of all outputs.
    const auto dw = queue.allocate_like(w);
    OperatorTape tape{queue, layer, arguments, {"w"}};
    tape.forward();
    tape.backward({named("y", queue.upload(std::vector<f32>(nodes * width, 1), {nodes, width}))},
                  {named("w", dw)});

    const std::vector<f32> weights = queue.download(w);
    const auto total_with = [&](std::size_t at, f32 change) {
      std::vector<f32> changed = weights;
      changed[at] += change;
      queue.write(w, changed);
      layer.launch(queue, arguments);
      const std::vector<f32> outputs = queue.download(y);
      return std::accumulate(outputs.begin(), outputs.end(), 0.0);
    };
    const std::vector<f32> gradient = queue.download(dw);
    for (std::size_t at = 0; at < weights.size(); ++at) {
      const double slope = (total_with(at, 0.01F) - total_with(at, -0.01F)) / 0.02;
      if (std::abs(slope - gradient[at]) > 1e-3) return false;
    }
    // The gather, the scaling and the scatter are one kernel.
    return layer.kernels().size() == 3;
  });
}
