// Fit a small model by gradient descent through a scatter. Each receipt's total is the sum of its
// lines' prices times their quantities, and the prices are to be found from the totals alone.

#include <algorithm>
#include <cmath>
#include <random>

#include "lesson.hpp"

using namespace fetchop;

int main() {
  return run_lesson([](Queue& queue) {
    // Working with logarithms keeps the prices positive.
    const Kernel model = parse_kernel(R"(
      kernel totals(in receipt: i32[n], in product: i32[n], in quantity: f32[n],
                    in log_price: f32[products], out total: f32[receipts]) {
        parallel i < n { total[receipt[i]] += exp(log_price[product[i]]) * quantity[i]; }
      })");
    // The gradient of half the mean squared error.
    const Kernel compare = parse_kernel(R"(
      kernel compare(in total: f32[m], in paid: f32[m], out error: f32[m]) {
        parallel r < m { error[r] = (total[r] - paid[r]) / f32(m); }
      })");
    const Kernel descend = parse_kernel(R"(
      kernel descend(inout x: f32[n], inout slope: f32[n]) {
        parallel i < n { x[i] -= 0.02 * slope[i]; slope[i] = 0; }
      })");

    const std::vector<f32> prices{0.5F, 0.8F, 1.2F, 1.5F, 2.0F, 2.5F};
    std::vector<i32> receipts;
    std::vector<i32> products;
    std::vector<f32> quantities;
    std::vector<f32> sums(500);
    std::mt19937 random{1};
    for (std::size_t line = 0; line < 3 * sums.size(); ++line) {
      const std::size_t product = random() % prices.size();
      receipts.push_back(static_cast<i32>(line % sums.size()));
      products.push_back(static_cast<i32>(product));
      quantities.push_back(static_cast<f32>(1 + random() % 3));
      sums[line % sums.size()] += prices[product] * quantities.back();
    }

    const auto paid = queue.upload(sums);
    const auto log_price = queue.allocate<f32>(prices.size());
    const auto slope = queue.allocate_like(log_price);
    const auto total = queue.allocate_like(paid);
    const auto error = queue.allocate_like(paid);
    Tape tape{queue,
              grad(model, {"log_price"}),
              {queue.upload(receipts), queue.upload(products), queue.upload(quantities), log_price,
               total}};
    for (int step = 0; step < 1000; ++step) {
      tape.forward();
      queue.launch(compare, total, paid, error);
      tape.backward({named("total", error)}, {named("log_price", slope)});
      queue.launch(descend, log_price, slope);
    }
    return std::ranges::equal(queue.download(log_price), prices, [](f32 found, f32 price) {
      return std::abs(std::exp(found) - price) < 0.01F;
    });
  });
}
