#include <future>
#include <set>

#include "failing_opencl.hpp"
#include "fetchop/operators.hpp"
#include "support/expect.hpp"

namespace fetchop::test {
namespace {

/// Goes through allocation, both kinds of transfer, a build, scratch, two steps and a callback.
std::vector<u32> busy_program(Queue& queue, const Operator& op) {
  std::vector<u32> counts(4);
  const auto borrowed = queue.borrow(counts);
  const Event cleared =
      queue.enqueue([](cl_command_queue) {}, {queue.enqueue([](cl_command_queue) {})});
  const Event done = op.launch(queue, {queue.upload({0, 3, 3}), borrowed},
                               {.strategy = Strategy::private_copies,
                                .target = queue.device().target(Architecture::cpu),
                                .wait_for = {cleared}});
  const auto outcome = std::make_shared<std::promise<void>>();
  done.on_completion([outcome](const std::exception_ptr& error) {
    error ? outcome->set_exception(error) : outcome->set_value();
  });
  outcome->get_future().get();
  done.wait();
  queue.publish(borrowed);
  return queue.download(borrowed);
}

Operator doubled_counts() {
  Graph g{"doubled_counts"};
  const Wire counts = g.apply(operators::bincount(), {g.in<i32>("keys", {"n"}), named("bins", 4)});
  g.output("doubled",
           g.apply(operators::map<u32>([](const auto& count) { return 2 * count; }), {counts}));
  return g.finish();
}

TEST(MachineFaults, EachFailedCallGivesATypedErrorAndLeavesTheQueueUsable) {
  const Device device = Device::best();
  const long before = opencl::live_references();
  std::set<std::string> failed;
  for (int calls = 0;; ++calls) {
    std::string function;
    {
      const Operator op = doubled_counts();
      std::optional<Queue> queue;
      opencl::fail_after(calls);
      testing::internal::CaptureStderr();
      std::string message = message_of<DeviceError>(
          [&] { EXPECT_THAT(busy_program(queue.emplace(device), op), ElementsAre(2, 0, 0, 4)); });
      // A destructor cannot throw, and prints its error.
      message += testing::internal::GetCapturedStderr();
      function = opencl::failed_function();
      opencl::fail_after(-1);
      if (function.empty()) break;
      SCOPED_TRACE(function + ", call " + std::to_string(calls) + ": " + message);
      // An event whose status cannot be had counts as running, and is waited for or asked again.
      const bool may_recover = function == "clGetEventInfo" && message == "(nothing was thrown)";
      const char* const cause =
          function == "clBuildProgram" ? "could not build" : "CL_OUT_OF_HOST_MEMORY";
      EXPECT_TRUE(may_recover || message.contains(cause));
      if (queue) {
        EXPECT_THAT(busy_program(*queue, op), ElementsAre(2, 0, 0, 4));
      }
    }
    ASSERT_EQ(opencl::live_references(), before) << function << ", call " << calls;
    failed.insert(function);
  }
  EXPECT_THAT(failed, testing::IsSupersetOf({"clCreateBuffer", "clBuildProgram",
                                             "clEnqueueNDRangeKernel", "clSetEventCallback"}));
}

// Pitfall: a device that cannot do the job.
TEST(Devices, OfOpenCl11AreNeverChosen) {
  opencl::pretend_version("OpenCL 1.1 Mesa 22.3.6");
  const std::string message = message_of<DeviceError>([] { Device::best(); });
  opencl::pretend_version(nullptr);
  EXPECT_THAT(message, HasSubstr("cannot be used, since its driver is older than OpenCL 1.2"));
}

}  // namespace
}  // namespace fetchop::test
