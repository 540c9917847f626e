// A transpose through a tile in local memory, with the work-group in your own hands. Lanes past
// the edge skip the work, but never the barrier: a kernel where they might is refused.

#include <numeric>

#include "lesson.hpp"

using namespace fetchop;

int main() {
  return run_lesson([](Queue& queue) {
    constexpr int side = 16;
    Builder k{"tiled_transpose"};
    auto from = k.in<i32>("from", {"h", "w"});
    auto to = k.out<i32>("to", {"w", "h"});
    const Index h = from.extent(0);
    const Index w = from.extent(1);
    k.groups({(h + side - 1) / side, (w + side - 1) / side}, {side, side},
             [&](const Index& gy, const Index& gx, const Index& y, const Index& x) {
               // The spare column keeps the lanes of one column on different banks.
               auto tile = k.local<i32>("tile", {side, side + 1});
               const Index top = gy * side;
               const Index left = gx * side;
               k.if_((top + y < h) & (left + x < w), [&] { tile(y, x) = from(top + y, left + x); });
               k.barrier();
               k.if_((left + y < w) & (top + x < h), [&] { to(left + y, top + x) = tile(x, y); });
             });

    std::vector<i32> values(37 * 50);
    std::iota(values.begin(), values.end(), 0);
    const auto matrix = queue.upload(values, {37, 50});
    const auto result = queue.allocate<i32>({50, 37});
    queue.launch(k.finish(), matrix, result);
    // A transposed view copies nothing, and is often all that is needed.
    return queue.download(result) == queue.download(matrix.transposed());
  });
}
