// Whom a fault belongs to, and how arrays keep their order and their memory.

#include <CL/cl.h>

#include <atomic>
#include <thread>

#include "support/modes.hpp"

namespace fetchop::test {
namespace {

constexpr std::string_view no_fault = "(nothing was thrown)";

class Ownership : public OnDevice {
 protected:
  /// Counts one key into four new cells, so that a key of 4 or more faults.
  std::pair<Event, Array<i32>> count_one(i32 key) {
    const auto counts = queue.allocate<i32>(4);
    return {queue.launch(count, queue.upload({key}), counts), counts};
  }

  static std::string fault_in(Queue& through, const Array<i32>& array) {
    return message_of<Fault>([&] { through.download(array); });
  }

  Kernel count =
      parse_kernel(over_n("in keys: i32[n], out counts: i32[m]", "counts[keys[i]] += 1;"));
  Kernel twice = parse_kernel(over_n("in x: i32[n], out y: i32[n]", "y[i] = 2 * x[i];"));
};

/// Holds launches back until another thread opens it, a moment after it is made.
class Gate {
 public:
  explicit Gate(const Queue& queue)
      : event_{clCreateUserEvent(queue.context(), nullptr), clReleaseEvent},
        opener_{[event = event_] {
          std::this_thread::sleep_for(std::chrono::milliseconds{200});
          clSetUserEventStatus(event.get(), CL_COMPLETE);
        }} {}

  [[nodiscard]] LaunchOptions options() const { return {.wait_for = {event_.get()}}; }

 private:
  std::shared_ptr<_cl_event> event_;
  std::jthread opener_;
};

using RealDriverOwnership = Ownership;

// Pitfall: a fault is erased or misplaced.
TEST_F(Ownership, ClearingOneFaultLeavesTheNext) {
  const Event first = count_one(7).first;
  const Event second = count_one(8).first;
  EXPECT_THAT(message_of<Fault>([&] { first.wait(); }), HasSubstr("index 7"));
  queue.clear_fault();
  EXPECT_THAT(message_of<Fault>([&] { queue.wait(); }), HasSubstr("index 8"));
  EXPECT_THAT(message_of<Fault>([&] { second.wait(); }), HasSubstr("index 8"));
  queue.clear_fault();
  EXPECT_EQ(message_of<Fault>([&] { queue.wait(); }), no_fault);
  EXPECT_THAT(message_of<Fault>([&] { first.wait(); }), HasSubstr("index 7"));
}

TEST_F(Ownership, AFaultSpoilsWhatIsComputedFromItsArraysAndNothingElse) {
  const auto spoilt = count_one(9).second;
  const auto [good, sound] = count_one(1);
  const auto derived = queue.allocate<i32>(4);
  const Event later = queue.launch(twice, spoilt, derived);
  EXPECT_FALSE(good.fault());
  EXPECT_THAT(queue.download(sound), ElementsAre(0, 1, 0, 0));
  for (int again = 0; again < 2; ++again) {
    EXPECT_THAT(fault_in(queue, spoilt), HasSubstr("index 9"));
    EXPECT_THAT(fault_in(queue, derived), HasSubstr("index 9"));
    EXPECT_THAT(message_of<Fault>([&] { later.wait(); }), HasSubstr("index 9"));
  }
  queue.launch(twice, sound, derived);
  EXPECT_THAT(queue.download(derived), ElementsAre(0, 2, 0, 0));
  queue.write(spoilt, std::vector{1, 2, 3, 4});
  EXPECT_THAT(queue.download(spoilt), ElementsAre(1, 2, 3, 4));
}

TEST_F(Ownership, OneThreadsClearingHidesNothingFromAnother) {
  const auto spoilt = count_one(9).second;
  std::jthread{[&] {
    EXPECT_THAT(message_of<Fault>([&] { queue.wait(); }), HasSubstr("index 9"));
    queue.clear_fault();
    EXPECT_EQ(fault_in(queue, spoilt), no_fault);
  }}.join();
  EXPECT_THAT(fault_in(queue, spoilt), HasSubstr("index 9"));
}

TEST_F(Ownership, AnAdoptedBufferKeepsItsFaultAndItsSuccessorHasNone) {
  for (int round = 0; round < 5; ++round) {
    std::array<i32, 4> zeros{};
    const std::shared_ptr<_cl_mem> buffer{
        clCreateBuffer(queue.context(), CL_MEM_COPY_HOST_PTR, sizeof zeros, zeros.data(), nullptr),
        clReleaseMemObject};
    const auto adopted = [&] { return queue.adopt<i32>(buffer.get(), {4}); };
    EXPECT_EQ(fault_in(queue, adopted()), no_fault);
    std::jthread{[&] {
      EXPECT_TRUE(queue.launch(count, queue.upload({9}), adopted()).fault());
      queue.clear_fault();
    }}.join();
    EXPECT_THAT(fault_in(queue, adopted()), HasSubstr("index 9"));
  }
}

TEST_F(RealDriverOwnership, ThreadsOnOneQueueGetTheirOwnFaults) {
  std::atomic<int> mistaken = 0;
  std::vector<std::jthread> threads;
  for (int thread = 0; thread < 8; ++thread) {
    threads.emplace_back([&, thread] {
      const bool is_bad = thread < 2;
      for (int round = 0; round < 100; ++round) {
        const std::string message = fault_in(queue, count_one(is_bad ? 10 + thread : 1).second);
        const std::string expected =
            is_bad ? "index " + std::to_string(10 + thread) : std::string{no_fault};
        mistaken += !message.contains(expected) ? 1 : 0;
        if (is_bad) queue.clear_fault();
      }
    });
  }
  threads.clear();
  EXPECT_EQ(mistaken, 0);
}

TEST_F(Ownership, AFaultThatNobodySawIsPrintedWhenItsQueueEnds) {
  testing::internal::CaptureStderr();
  {
    Queue brief;
    EXPECT_TRUE(brief.launch(count, brief.upload({5}), brief.allocate<i32>(4)).fault());
    brief.launch(count, brief.upload({6}), brief.allocate<i32>(4));
  }
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              AllOf(HasSubstr("fetchop: nobody waited for this fault"), HasSubstr("index 6"),
                    Not(HasSubstr("index 5"))));
}

// Pitfall: two queues, one array.
TEST_F(RealDriverOwnership, AnotherQueueComesAfterEarlierWritesAndGetsTheirFault) {
  Queue other;
  const auto keys = queue.upload({2, 2});
  const auto counts = queue.allocate<i32>(4);
  const auto doubled = other.allocate<i32>(4);
  queue.prepare(count, {keys, counts});
  other.prepare(twice, {counts, doubled});
  const Gate gate{queue};
  queue.launch(count, keys, counts, gate.options());
  other.launch(twice, counts, doubled);
  EXPECT_THAT(other.download(doubled), ElementsAre(0, 0, 4, 0));
  EXPECT_THAT(fault_in(other, count_one(9).second), HasSubstr("index 9"));
}

TEST_F(RealDriverOwnership, AnotherQueueWritesOnlyAfterEarlierReads) {
  Queue other;
  const auto x = queue.upload({1, 2});
  const auto y = queue.allocate<i32>(2);
  const auto later = other.upload({50, 60});
  queue.prepare(twice, {x, y});
  const Gate gate{queue};
  queue.launch(twice, x, y, gate.options());
  other.launch(twice, later, x).wait();
  EXPECT_THAT(queue.download(y), ElementsAre(2, 4));
}

// Pitfall: borrowed memory dies first.
TEST_F(RealDriverOwnership, DroppingABorrowedArrayWaitsForItsLaunches) {
  const auto counts = queue.allocate<i32>(4);
  std::vector<i32> keys(1000, 3);
  queue.prepare(count, {queue.borrow(keys), counts});
  const Gate gate{queue};
  queue.launch(count, queue.borrow(keys), counts, gate.options());
  std::ranges::fill(keys, 0);
  EXPECT_THAT(queue.download(counts), ElementsAre(0, 0, 0, 1000));
}

TEST_F(Ownership, DroppingABorrowedArrayLeavesItsResults) {
  std::vector<i32> counts(5, -1);
  queue.launch(count, queue.upload({1, 1}), queue.borrow(std::span{counts}.first(4)));
  EXPECT_THAT(counts, ElementsAre(0, 2, 0, 0, -1));
}

}  // namespace
}  // namespace fetchop::test
