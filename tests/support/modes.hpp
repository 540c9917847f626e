#pragma once

#include <numeric>

#include "expect.hpp"
#include "fetchop/runtime/queue.hpp"

namespace fetchop::test {

/// A target and a strategy. Test inputs are small, so the tuned strategies have to be forced.
struct Mode {
  std::string_view name;
  Architecture architecture;
  std::optional<Strategy> strategy;
};

inline void PrintTo(const Mode& mode, std::ostream* out) { *out << mode.name; }

inline const std::vector<Mode> automatic_modes{{"cpu", Architecture::cpu, {}},
                                               {"gpu", Architecture::gpu, {}}};

inline const std::vector<Mode> reduction_modes{
    {"cpu", Architecture::cpu, {}},
    {"cpu_private", Architecture::cpu, Strategy::private_copies},
    {"gpu_local", Architecture::gpu, Strategy::local_copies},
    {"direct", Architecture::gpu, Strategy::direct},
};

inline const std::vector<Mode> ticket_modes{
    {"cpu_tickets", Architecture::cpu, Strategy::tickets},
    {"gpu_tickets", Architecture::gpu, Strategy::tickets},
};

/// A queue of its own on the default device, so that one test's fault is not another's.
class OnDevice : public testing::Test {
 protected:
  Queue queue;
};

/// Whether a launch would give some array the strategy that its options force.
inline bool uses_forced_strategy(Queue& queue, const Kernel& kernel,
                                 const std::vector<Argument>& arguments,
                                 const LaunchOptions& options) {
  return queue.explain(kernel, arguments, options).contains("why: it was asked for");
}

/// Runs each test in some modes. It fails if none of its launches has used the mode's strategy.
class InModes : public OnDevice, public testing::WithParamInterface<Mode> {
 protected:
  void TearDown() override {
    EXPECT_TRUE(!GetParam().strategy || has_used_strategy_) << "the forced strategy was not used";
  }

  [[nodiscard]] LaunchOptions options() const {
    return {.strategy = GetParam().strategy,
            .target = queue.device().target(GetParam().architecture)};
  }

  Event launch(const Kernel& kernel, const std::vector<Argument>& arguments,
               const LaunchOptions& adjusted) {
    has_used_strategy_ =
        has_used_strategy_ || uses_forced_strategy(queue, kernel, arguments, adjusted);
    return queue.launch(kernel, arguments, adjusted);
  }
  template <class... Given>
  Event run(const Kernel& kernel, const Given&... given) {
    return launch(kernel, {Argument{given}...}, options());
  }
  template <class... Given>
  Event run(const std::string& text, const Given&... given) {
    return run(parse_kernel(text, "k.fop"), given...);
  }

  /// The message of the fault that the queue has, which is then cleared.
  std::string fault() {
    std::string message = message_of<Fault>([this] { queue.wait(); });
    queue.clear_fault();
    return message;
  }

 private:
  bool has_used_strategy_ = false;
};

#define FETCHOP_IN_MODES(Suite, kind)                                    \
  INSTANTIATE_TEST_SUITE_P(kind, Suite, testing::ValuesIn(kind##_modes), \
                           testing::PrintToStringParamName())

template <class T>
std::vector<T> counting(std::size_t size) {
  std::vector<T> values(size);
  std::iota(values.begin(), values.end(), T{});
  return values;
}

template <class T>
std::vector<T> sorted(std::vector<T> values) {
  std::ranges::sort(values);
  return values;
}

/// For comparisons that tell -0 from +0 and take NaN as equal to itself.
inline std::vector<u32> bit_patterns(const std::vector<f32>& values) {
  std::vector<u32> bits;
  for (const f32 value : values) bits.push_back(std::bit_cast<u32>(value));
  return bits;
}

}  // namespace fetchop::test
