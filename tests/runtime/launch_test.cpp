#include <CL/cl.h>

#include <filesystem>
#include <thread>

#include "support/modes.hpp"

namespace fetchop::test {
namespace {

const std::string weigh =
    over_n("in keys: i32[n], in weights: f32[n], scale: f32, out sums: f32[bins]",
           "sums[keys[i]] += scale * weights[i];");

using Launches = OnDevice;

TEST_F(Launches, BindByPositionOrName) {
  const auto sums = queue.allocate<f32>(2);
  const auto keys = queue.upload({1, 1, 0});
  const auto weights = queue.upload({1.0F, 2.0F, 4.0F});
  const Kernel kernel = parse_kernel(weigh);
  queue.launch(kernel, named("sums", sums), keys, named("scale", 2), weights);
  EXPECT_THAT(queue.download(sums), ElementsAre(8, 6));
  queue.launch(kernel, keys, weights, 0.5, sums, LaunchOptions{.keep_outputs = true});
  EXPECT_THAT(queue.download(sums), ElementsAre(10, 7.5));
}

TEST_F(Launches, WrongArgumentsAreRefusedBeforeAnythingRuns) {
  const auto sums = queue.upload({7.0F});
  const auto keys = queue.allocate<i32>(3);
  const auto weights = queue.allocate<f32>(3);
  const auto refused = [&](const std::vector<Argument>& arguments,
                           const std::string& text = weigh) {
    return message_of<ArgumentError>([&] { queue.launch(parse_kernel(text), arguments); });
  };
  EXPECT_EQ(refused({keys, weights.slice(0, 0, 2), 1, sums}),
            "kernel 'k': the extent 'n' is 3 in 'keys', but 2 in 'weights'");
  EXPECT_EQ(refused({weights, weights, 1, sums}),
            "kernel 'k': 'keys' holds i32, but is given an array of f32");
  EXPECT_THAT(refused({keys.reshaped({3, 1}), weights, 1, sums}),
              HasSubstr("'keys' has 1 dimension, but is given an array of shape [3, 1]"));
  EXPECT_THAT(refused({keys, weights, 1}), HasSubstr("no argument is given for 'sums'"));
  EXPECT_THAT(refused({keys, weights, 1, sums, 4}), HasSubstr("more arguments are given"));
  EXPECT_THAT(refused({keys, weights, sums, sums}),
              HasSubstr("'scale' is a single f32, but is given an array"));
  EXPECT_THAT(refused({keys, weights, named("scal", 1), sums}), HasSubstr("did you mean 'scale'?"));
  EXPECT_THAT(refused({keys, weights, 1, sums, named("n", 4)}),
              HasSubstr("'n' is 3 in 'keys', but 4 as given"));
  EXPECT_THAT(refused({sums, 300}, over_n("out a: f32[n], s: u8", "")),
              HasSubstr("300 does not fit in u8"));
  EXPECT_THAT(refused({keys, sums}, over_n("in k: i32[n], out a: f32[n + 1]", "")),
              HasSubstr("'a' must have the shape [4], but is given [1]"));
  EXPECT_THAT(refused({sums}, over_n("out a: f32[n * n]", "")),
              HasSubstr("no array gives the extent 'n'"));
  EXPECT_THAT(refused({sums, -1}, over_n("out a: f32[1], n: i32", "")),
              HasSubstr("is -1 with these arguments, but cannot be negative"));
  EXPECT_THAT(
      refused({sums, i64{1} << 32}, "kernel k(out a: f32[1], s: i64) { parallel i < s * s { } }"),
      HasSubstr("overflows"));
  EXPECT_THAT(refused({sums, 0}, "kernel k(out a: f32[1], s: i64) { parallel i < 8 / s { } }"),
              HasSubstr("divides by zero"));
  EXPECT_THAT(queue.download(sums), ElementsAre(7));
}

TEST_F(Launches, NewSizesNeedNoNewCompileOrScratch) {
  const Kernel kernel = parse_kernel(weigh);
  const LaunchOptions tuned{.strategy = Strategy::private_copies,
                            .target = queue.device().target().as(Architecture::cpu)};
  for (const i64 size : {900, 500, 31})
    queue.launch(kernel, queue.allocate<i32>(size), queue.allocate<f32>(size), 1,
                 queue.allocate<f32>(size), tuned);
  queue.launch(parse_kernel(weigh), queue.allocate<i32>(9), queue.allocate<f32>(9), 1,
               queue.allocate<f32>(9), tuned);
  EXPECT_EQ(queue.statistics().compiles, 1);
  EXPECT_EQ(queue.statistics().scratch_allocations, 1);
}

TEST(Timings, CoverAllStagesOnAProfilingQueue) {
  const Kernel kernel =
      parse_kernel(over_n("in keys: i32[n], out counts: u32[m]", "counts[keys[i]] += 1;"));
  const auto count_on = [&](Queue queue) {
    return queue.launch(kernel, queue.allocate<i32>(1000), queue.allocate<u32>(4),
                        LaunchOptions{.strategy = Strategy::direct});
  };
  const Event timed = count_on(Queue{Device::best(), Profiling::on});
  const double whole = timed.milliseconds();
  std::array<cl_ulong, 2> last_stage{};
  clGetEventProfilingInfo(timed, CL_PROFILING_COMMAND_START, sizeof(cl_ulong), &last_stage[0],
                          nullptr);
  clGetEventProfilingInfo(timed, CL_PROFILING_COMMAND_END, sizeof(cl_ulong), &last_stage[1],
                          nullptr);
  EXPECT_GT(whole, static_cast<double>(last_stage[1] - last_stage[0]) / 1e6);
  EXPECT_THAT(message_of<ArgumentError>([&] { std::ignore = count_on(Queue{}).milliseconds(); }),
              HasSubstr("Profiling::on"));
}

TEST_F(Launches, PrepareCompilesAhead) {
  const Kernel kernel = parse_kernel(weigh);
  const std::vector<Argument> arguments{queue.allocate<i32>(3), queue.allocate<f32>(3), 1,
                                        queue.allocate<f32>(3)};
  queue.prepare(kernel, arguments);
  EXPECT_EQ(queue.statistics().compiles, 1);
  queue.launch(kernel, arguments).wait();
  EXPECT_EQ(queue.statistics().compiles, 1);
}

TEST_F(Launches, GroupsShareMemoryAcrossBarriers) {
  const auto sums = queue.allocate<i32>(3);
  queue.launch(parse_kernel(R"(kernel k(in a: i32[n], out sums: i32[(n + 15) / 16]) {
    groups g < (n + 15) / 16 lanes y < 4, x < 4 {
      local tile: i32[16];
      let t = y * 4 + x;
      if g * 16 + t < n { tile[t] = a[g * 16 + t]; }
      var reach: i64 = 8;
      while reach > 0 {
        barrier;
        if t < reach { tile[t] = tile[t] + tile[t + reach]; }
        reach /= 2;
      }
      if t == 0 { sums[g] = tile[0]; }
    } })"),
               queue.upload(counting<i32>(35)), sums);
  EXPECT_THAT(queue.download(sums), ElementsAre(120, 376, 99));
}

TEST_F(Launches, LanesKeepTheirOwnBranchesAfterAConditionalBarrier) {
  for (const std::string body :
       {"if g >= limit { return; } barrier; for j in t..3 step 8 { a[g, j] += 1; }",
        "if g < limit { barrier; for j in t..3 step 8 { a[g, j] += 1; } }",
        "let x = 1 / i32(limit); barrier; if t >= 3 || g >= limit { return; } a[g, t] += 1;"}) {
    const auto a = queue.allocate<i32>({2, 8});
    queue.launch(
        parse_kernel("kernel k(inout a: i32[2, 8], limit: i64) { groups g < 2 lanes t < 8 { " +
                     body + " } }"),
        a, 1);
    EXPECT_THAT(queue.download(a), ElementsAre(1, 1, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0))
        << body;
  }
}

/// A context and queue of the test's own making.
class Embedding : public testing::Test {
 protected:
  ~Embedding() override { clReleaseContext(context); }

  Queue adopt_queue(cl_command_queue_properties properties) {
    cl_command_queue handle = clCreateCommandQueue(context, device, properties, nullptr);
    const Queue queue{handle};
    clReleaseCommandQueue(handle);
    return queue;
  }

  template <class T>
  Array<T> adopt_buffer(Queue& queue, std::vector<T> values, i64 skipped = 0) {
    cl_mem buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, values.size() * sizeof(T),
                                   values.data(), nullptr);
    const auto array = queue.adopt<T>(buffer, {std::ssize(values) - skipped},
                                      skipped * static_cast<i64>(sizeof(T)));
    clReleaseMemObject(buffer);
    return array;
  }

  static cl_int status_of(cl_event event) {
    cl_int status = 0;
    clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, nullptr);
    return status;
  }

  cl_device_id device = Device::best().handle();
  cl_context context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
};

TEST_F(Embedding, WorksOnTheCallersHandles) {
  Queue queue = adopt_queue(0);
  EXPECT_EQ(queue.context(), context);
  const auto sums = adopt_buffer<f32>(queue, {9, 9, 9}, 1);
  const Event done = queue.launch(parse_kernel(weigh), adopt_buffer<i32>(queue, {5, 1, 1}, 1),
                                  queue.upload({1.0F, 2.0F}), 1, sums);
  std::vector<f32> whole(3);
  cl_event handle = done;
  ASSERT_EQ(clEnqueueReadBuffer(queue.handle(), sums.handle(), CL_TRUE, 0, 12, whole.data(), 1,
                                &handle, nullptr),
            CL_SUCCESS);
  EXPECT_THAT(whole, ElementsAre(9, 0, 3));
}

TEST_F(Embedding, RefusesBuffersThatDoNotFit) {
  Queue queue = adopt_queue(0);
  const Kernel bump = parse_kernel(over_n("inout a: u8[n]", "a[0] += 1;"));
  EXPECT_THAT(
      message_of<ArgumentError>([&] { queue.launch(bump, adopt_buffer<u8>(queue, {1, 2, 3})); }),
      HasSubstr("must start on one and be padded to one"));
  EXPECT_THAT(message_of<ArgumentError>([&] { queue.launch(bump, Queue{}.allocate<u8>(4)); }),
              HasSubstr("belongs to another OpenCL context"));
  EXPECT_THAT(message_of<ArgumentError>(
                  [&] { queue.adopt<i32>(adopt_buffer<i32>(queue, {1}).handle(), {2}); }),
              HasSubstr("its buffer has 4 bytes"));
}

TEST_F(Embedding, AFaultLeavesTheEventComplete) {
  Queue queue = adopt_queue(0);
  const Event done = queue.launch(parse_kernel(weigh), queue.upload({5}), queue.upload({1.0F}), 1,
                                  queue.allocate<f32>(1));
  EXPECT_THAT(message_of<Fault>([&] { done.wait(); }), HasSubstr("index 5"));
  EXPECT_EQ(status_of(done), CL_COMPLETE);
}

using RealDriverEmbedding = Embedding;

// Pitfall: an empty launch.
TEST_F(RealDriverEmbedding, AnEmptyLaunchSetsOutputsAndStillWaits) {
  Queue queue = adopt_queue(0);
  for (const Mode& mode : reduction_modes) {
    const auto fresh = queue.upload({1, 2});
    const auto kept = queue.upload({3, 4});
    cl_event gate = clCreateUserEvent(context, nullptr);
    const LaunchOptions options{.strategy = mode.strategy,
                                .target = queue.device().target().as(mode.architecture),
                                .wait_for = {gate}};
    const Event idle =
        queue.launch(parse_kernel(over_n("in k: i32[n], inout b: i32[2]", "b[0] = k[i];")),
                     queue.allocate<i32>(0), kept, options);
    queue.launch(parse_kernel(over_n("in k: i32[n], out a: i32[2] = 7, inout b: i32[2]",
                                     "a[k[i]] += 1; b[k[i]] += 1;")),
                 queue.allocate<i32>(0), fresh, kept, options);
    EXPECT_GT(status_of(idle), CL_COMPLETE);
    clSetUserEventStatus(gate, CL_COMPLETE);
    clReleaseEvent(gate);
    EXPECT_THAT(queue.download(fresh), ElementsAre(7, 7));
    EXPECT_THAT(queue.download(kept), ElementsAre(3, 4));
  }
}

TEST_F(RealDriverEmbedding, OutOfOrderLaunchesKeepTheirScratchApart) {
  Queue queue = adopt_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
  const Kernel kernel = parse_kernel(weigh);
  const auto keys = queue.allocate<i32>(50'000);
  const auto weights = queue.upload(std::vector<f32>(50'000, 1));
  cl_event gate = clCreateUserEvent(context, nullptr);
  std::vector<Array<f32>> sums;
  std::vector<Event> launches;
  for (int scale = 0; scale < 6; ++scale) {
    const LaunchOptions options{
        .strategy = Strategy::private_copies,
        .wait_for = scale < 5 ? std::vector{gate} : std::vector<cl_event>{}};
    launches.push_back(queue.launch(kernel, keys, weights, scale,
                                    sums.emplace_back(queue.allocate<f32>(1)), options));
  }
  EXPECT_EQ(queue.statistics().scratch_allocations, 6);
  clSetUserEventStatus(gate, CL_COMPLETE);
  clReleaseEvent(gate);
  for (std::size_t scale = 0; scale < sums.size(); ++scale)
    EXPECT_THAT(queue.download(sums[scale]), ElementsAre(50'000 * scale));
}

using RealDriver = OnDevice;

// Pitfall: 32-bit indices overflow.
TEST_F(RealDriver, ADomainMayPass32Bits) {
  const auto largest = queue.allocate<i64>(1);
  queue.launch(parse_kernel(over_n("out largest: i64[1], n: i64", "atomic_max(&largest[0], i);")),
               largest, (i64{1} << 32) + 5);
  EXPECT_THAT(queue.download(largest), ElementsAre((i64{1} << 32) + 4));
}

// Pitfall: threads share a cl_kernel.
TEST_F(RealDriver, ThreadsShareOneColdKernel) {
  const Kernel kernel = parse_kernel(over_n("inout a: i32[n], v: i32", "a[i / 2] += v;"));
  std::vector<std::jthread> threads;
  for (i32 thread = 1; thread <= 8; ++thread) {
    threads.emplace_back([&, thread] {
      const auto cells = queue.allocate<i32>(2);
      for (int launch = 0; launch < 1000; ++launch) queue.launch(kernel, cells, thread);
      EXPECT_THAT(queue.download(cells), ElementsAre(2000 * thread, 0));
    });
  }
  threads.clear();
  EXPECT_EQ(queue.statistics().compiles, 1);
}

TEST_F(Launches, RowStartsBindTheNumberOfRows) {
  const auto total = queue.allocate<i64>(1);
  const Kernel kernel = parse_kernel(
      over_n("in row: i32[n + 1], out total: i64[1]", "total[0] += i64(row[i + 1] - row[i]) * n;"));
  queue.launch(kernel, queue.upload({0, 2, 5}), total);
  EXPECT_THAT(queue.download(total), ElementsAre(10));
}

// Pitfall: size decides whether a kernel runs.
TEST_F(RealDriver, SeventyReductionsRunAtAnySize) {
  std::string parameters = "in keys: i32[n]";
  std::string body;
  for (int at = 0; at < 70; ++at) {
    parameters += ", out a" + std::to_string(at) + ": i32[4]";
    body += "a" + std::to_string(at) + "[keys[i] & 3] += " + std::to_string(at) + ";";
  }
  const Kernel kernel = parse_kernel(over_n(parameters, body));
  for (const auto& [architecture, items] : {std::pair{Architecture::cpu, 100},
                                            {Architecture::cpu, 100'000},
                                            {Architecture::gpu, 100'000}}) {
    std::vector<Argument> arguments{queue.allocate<i32>(items)};
    for (int at = 0; at < 70; ++at) arguments.emplace_back(queue.allocate<i32>(4));
    queue.launch(kernel, arguments, {.target = queue.device().target(architecture)});
    EXPECT_THAT(queue.download(Array<i32>{std::get<AnyArray>(arguments.back().value)}),
                ElementsAre(69 * items, 0, 0, 0));
  }
}

TEST_F(OnDevice, AWriteOnlyBufferTakesStoresAlone) {
  cl_mem buffer = clCreateBuffer(queue.context(), CL_MEM_WRITE_ONLY, 8, nullptr, nullptr);
  const auto array = queue.adopt<i32>(buffer, {2});
  clReleaseMemObject(buffer);
  queue.launch(parse_kernel(over_n("out a: i32[n]", "a[i] = 7;")), array);
  EXPECT_THAT(queue.download(array), ElementsAre(7, 7));
  EXPECT_THAT(message_of<ArgumentError>([&] {
                queue.launch(parse_kernel(over_n("out a: i32[n]", "a[0] += 7;")), array);
              }),
              HasSubstr("'a' is read or updated, but its buffer is write-only"));
}

}  // namespace
}  // namespace fetchop::test
