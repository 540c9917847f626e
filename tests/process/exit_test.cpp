// Pitfall: exit and fork. Each test runs in a process of its own, which a hang or a crash ends.

#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <iostream>
#include <thread>

#include "support/modes.hpp"

namespace fetchop::test {
namespace {

class ExitDeathTest : public testing::Test {
 protected:
  static void expect_clean_exit(const std::function<void()>& program, const char* output = "") {
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    const auto with_time_limit = [&] {
      alarm(120);
      program();
      std::exit(0);
    };
    EXPECT_EXIT(with_time_limit(), testing::ExitedWithCode(0), output);
  }
};

Event start_launch(Queue& queue, const std::string& function = "sin") {
  return queue.launch(
      parse_kernel(over_n("inout a: f32[n]", "a[i / 3] += " + function + "(f32(i));")),
      queue.allocate<f32>(1 << 20));
}

/// Whether a forked child that runs `action` and then calls `exit` ends with status 0.
bool child_succeeds(const std::function<void()>& action) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(20);
    action();
    std::exit(0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status == 0;
}

TEST_F(ExitDeathTest, AStaticQueueMayHaveWorkInFlight) {
  expect_clean_exit([] {
    static Queue queue;
    start_launch(queue);
  });
}

TEST_F(ExitDeathTest, AnotherThreadMayCallExit) {
  expect_clean_exit([] {
    std::jthread{[] {
      static Queue queue;
      start_launch(queue);
      std::exit(0);
    }}.join();
  });
}

TEST_F(ExitDeathTest, ACallbackMayLaunchWhileTheProgramEnds) {
  expect_clean_exit(
      [] {
        static Queue queue;
        start_launch(queue).on_completion([](const std::exception_ptr&) {
          start_launch(queue, "cos");
          std::cerr << "launched";
        });
      },
      "launched");
}

TEST_F(ExitDeathTest, AForkedChildExitsAndIsToldThatItCannotLaunch) {
  expect_clean_exit(
      [] {
        static Queue queue;
        start_launch(queue);
        const auto launch = [] {
          std::cerr << message_of<DeviceError>([] { start_launch(queue); });
        };
        if (!child_succeeds([] {}) || !child_succeeds(launch)) std::abort();
      },
      "OpenCL cannot be used in a process that was forked");
}

}  // namespace
}  // namespace fetchop::test
