// What a GPU would be spared, counted by a simulator.

#include <random>
#include <regex>

#include "workspace.hpp"

namespace fetchop::test {
namespace {

using AtomicCounts = Workspace;

TEST_F(AtomicCounts, AtMostOneGlobalAtomicFor32Items) {
  constexpr std::size_t items = 1 << 20;
  std::vector<u16> keys(items);
  std::ranges::generate(
      keys, [random = std::minstd_rand{}]() mutable { return static_cast<u16>(random() % 1024); });
  write("keys", {reinterpret_cast<const char*>(keys.data()), items * sizeof(u16)});
  const std::vector<std::pair<std::string, std::string>> kernels{
      {"out counts: u32[1024], out sums: f32[1024]", "counts[k] += 1; sums[k] += 0.5;"},
      {"out count: u32[1], out kept: u16[n]", "if k < 512 { kept[atomic_inc(&count[0])] = k; }"},
      {"out counts: u32[1024], out ranks: u32[n]", "ranks[i] = atomic_inc(&counts[k]);"},
  };
  for (const auto& [parameters, body] : kernels) {
    write("k.fop", over_n("in keys: u16[n], " + parameters, "let k = keys[i]; " + body));
    const Outcome outcome = shell("oclgrind --inst-counts fetchop run k.fop --raw keys=keys");
    ASSERT_EQ(outcome.status, 0) << outcome.err;
    // Address space 1 is global, and 3 is local.
    std::map<std::string, std::size_t> atomics;
    const std::regex line{R"((\d+) - call _Z\d+atom\w*?PU3AS(\d))"};
    for (std::sregex_iterator at{outcome.out.begin(), outcome.out.end(), line};
         at != std::sregex_iterator{}; ++at)
      atomics[(*at)[2]] += std::stoul((*at)[1]);
    std::cout << body << "\n  " << atomics["1"] << " global and " << atomics["3"]
              << " local atomics\n";
    EXPECT_LE(atomics["1"], items / 32);
    EXPECT_GE(atomics["3"], items / 2);
  }
}

}  // namespace
}  // namespace fetchop::test
