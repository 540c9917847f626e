// Cloud-in-cell: spread each particle's momentum over the eight nodes around it, on a periodic
// grid. An atomic on a vector is atomic per component, and a host loop unrolls.

#include <random>

#include "lesson.hpp"

using namespace fetchop;

int main() {
  return run_lesson([](Queue& queue) {
    Builder k{"deposit"};
    auto positions = k.in<vec3<f32>>("positions", {"n"});
    auto momentum = k.scalar<vec2<f32>>("momentum");
    auto grid = k.out<vec2<f32>>("grid", {"side", "side", "side"});
    k.parallel(positions.size(), [&](const Index& i) {
      const auto position = positions[i];
      const auto low = floor(position);
      for (i64 corner = 0; corner < 8; ++corner) {
        const auto node = cast<i64>(low) + vec3<i64>{corner / 4, corner / 2 % 2, corner % 2};
        const auto weight = 1 - abs(position - cast<f32>(node));
        const auto cell = mod(node, grid.extent(0));
        grid(cell.x(), cell.y(), cell.z()) += momentum * (weight.x() * weight.y() * weight.z());
      }
    });

    std::vector<vec3<f32>> particles(50'000);
    std::mt19937 random{1};
    std::uniform_real_distribution<f32> anywhere{-8, 8};
    for (vec3<f32>& particle : particles)
      particle = {anywhere(random), anywhere(random), anywhere(random)};
    const auto nodes = queue.allocate<vec2<f32>>({8, 8, 8});
    queue.launch(k.finish(), queue.upload(particles), vec2<f32>{1, -2}, nodes);

    // A particle's weights add up to one, so momentum is conserved.
    vec2<f64> total{};
    for (const vec2<f32>& node : queue.download(nodes))
      total = {total[0] + node[0], total[1] + node[1]};
    return std::abs(total[0] - 50'000) < 1 && std::abs(total[1] + 100'000) < 1;
  });
}
