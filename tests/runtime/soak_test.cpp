// FETCHOP_SOAK sets the number of launches.

#include <sys/resource.h>

#include "fetchop/fetchop.hpp"
#include "support/modes.hpp"

namespace fetchop::test {
namespace {

long peak_kibibytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss;
}

TEST(RealDriverSoak, MixedLaunchesHoldMemoryFlat) {
  const char* const asked = std::getenv("FETCHOP_SOAK");
  const long launches = asked != nullptr ? std::stol(asked) : 20'000;
  const std::string text =
      over_n("in keys: i32[n], in x: f32[n], inout sums: f32[m]", "sums[keys[i]] += x[i];");
  const Kernel sum = parse_kernel(text);
  Queue queue;
  const auto keys = queue.allocate<i32>(500);
  const auto bad_keys = queue.upload({99});
  const auto x = queue.upload(std::vector<f32>(500, 1));
  const auto sums = queue.allocate<f32>(8);
  Tape tape{queue, grad(sum, {"x"}), {keys, x, sums}};
  const auto dx = queue.allocate_like(x);
  long settled = 0;
  // Each round makes ten launches.
  for (long round = 0; round < launches / 10; ++round) {
    const i64 n = 1 + round % 499;
    const auto some = [&](const Kernel& kernel, const AnyArray& into,
                          const LaunchOptions& options) {
      return queue.launch(kernel, keys.slice(0, 0, n), x.slice(0, 0, n), into, options);
    };
    some(sum, sums, {});
    some(sum, queue.allocate<f32>(n), {.strategy = Strategy::private_copies});
    some(sum, sums, {.reproducible = true}).on_completion([](const std::exception_ptr&) {});
    some(sum, sums.reversed(), {.strategy = Strategy::direct});
    some(round % 20 == 0 ? parse_kernel(text) : sum, sums, {});
    some(sum, sums, {.strategy = Strategy::partitioned});
    tape.forward();
    tape.backward({named("sums", sums)}, {named("x", dx)});
    ASSERT_THAT(queue.download(sums.slice(0, 2, 6, 2)), ElementsAre(0, 0));
    ASSERT_TRUE(queue.launch(sum, bad_keys, x.slice(0, 0, 1), sums).fault());
    queue.clear_fault();
    if (round == 600) settled = peak_kibibytes();
  }
  std::cout << "peak memory grew by " << peak_kibibytes() - settled << " KiB\n";
  EXPECT_LT(peak_kibibytes() - settled, 4096);
}

}  // namespace
}  // namespace fetchop::test
