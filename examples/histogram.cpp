// A histogram of floats. Nobody uses the old values of `counts`, so the compiler may give each
// core or work-group a copy of its own; `explain` says what it did.

#include <random>

#include "lesson.hpp"

using namespace fetchop;

int main() {
  return run_lesson([](Queue& queue) {
    Builder k{"histogram"};
    auto samples = k.in<f32>("samples", {"n"});
    auto low = k.scalar<f32>("low");
    auto width = k.scalar<f32>("width");
    auto counts = k.out<u32>("counts", {"bins"});
    k.parallel(samples.size(), [&](const Index& i) {
      const auto position = k.let("position", (samples[i] - low) / width);
      // An index out of range would be a fault, so leave out what falls outside. NaN fails both
      // tests.
      k.if_((position >= 0) & (position < cast<f32>(counts.size())),
            [&] { counts[cast<i32>(position)] += 1; });
    });
    const Kernel histogram = k.finish();

    std::vector<f32> data(1 << 20);
    std::vector<u32> wanted(16);
    std::mt19937 random{1};
    std::normal_distribution<f32> normal;
    for (f32& sample : data) {
      sample = normal(random);
      const f32 position = (sample + 2) / 0.25F;
      if (position >= 0 && position < 16) ++wanted[static_cast<std::size_t>(position)];
    }
    const auto result = queue.allocate<u32>(16);
    const std::vector<Argument> arguments{queue.upload(data), -2, 0.25, result};
    std::cout << queue.explain(histogram, arguments);
    queue.launch(histogram, arguments);
    return queue.download(result) == wanted;
  });
}
