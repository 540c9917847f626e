// Sum weights by key: build a kernel, look at its code, and run it.

#include <fetchop/fetchop.hpp>
#include <iostream>

using namespace fetchop;

int main() try {
  Builder k{"tally"};
  auto keys = k.in<i32>("keys", {"n"});
  auto weights = k.in<f32>("weights", {"n"});
  auto sums = k.out<f32>("sums", {"bins"});
  k.parallel(keys.size(), [&](const Index& i) {
    atomic_add(&sums[keys[i]], weights[i]);  // or: sums[keys[i]] += weights[i];
  });
  const Kernel tally = k.finish();

  std::cout << generate(tally, Target::nvidia()).source();  // needs no device

  Queue queue{Device::best()};
  auto totals = queue.allocate<f32>(3);
  queue.launch(tally, queue.upload({0, 2, 2}), queue.upload({1.5F, 2.0F, 4.0F}), totals);
  const std::vector<f32> result = queue.download(totals);

  std::cout << "\nsums = " << result[0] << ", " << result[1] << ", " << result[2] << '\n';
  return result == std::vector<f32>{1.5, 0, 6} ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
