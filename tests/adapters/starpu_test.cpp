#include "fetchop/starpu.hpp"

#include <cmath>

#include "fetchop/operators.hpp"
#include "support/expect.hpp"

namespace fetchop::test {
namespace {

class Starpu : public testing::Test {
 protected:
  static void SetUpTestSuite() { ASSERT_EQ(starpu_init(nullptr), 0); }
  static void TearDownTestSuite() { starpu_shutdown(); }

  template <class T>
  starpu_data_handle_t share(std::vector<T>& elements) {
    starpu_vector_data_register(&handles_.emplace_back(), STARPU_MAIN_RAM,
                                reinterpret_cast<std::uintptr_t>(elements.data()),
                                static_cast<u32>(elements.size()), sizeof(T));
    return handles_.back();
  }

  void unregister_all() {
    for (starpu_data_handle_t handle : std::exchange(handles_, {})) starpu_data_unregister(handle);
  }

  /// Brings the results back, and throws what a task has had.
  void finish(Codelet& codelet) {
    unregister_all();
    codelet.wait();
  }

 private:
  std::vector<starpu_data_handle_t> handles_;
};

TEST_F(Starpu, TasksOnPartsOfAVectorReduceIntoOneArray) {
  std::vector<i32> keys{0, 0, 1, 0, 1, 1};
  std::vector<f32> values{-5, -3, -8, -4, -7, -9};
  std::vector<f32> largest{-10, -1, std::nanf("")};
  const std::array wholes{share(keys), share(values)};
  const StarpuData target{share(largest)};
  Codelet codelet{operators::scatter_reduce<f32, operators::Reduce::max>(), {.keep_outputs = true}};
  // Once a whole is on the device, its parts are offsets into one buffer.
  starpu_data_filter filter{};
  filter.filter_func = starpu_vector_filter_block;
  filter.nchildren = 3;
  for (starpu_data_handle_t whole : wholes) {
    starpu_data_prefetch_on_node(whole,
                                 starpu_worker_get_memory_node(static_cast<unsigned>(
                                     starpu_worker_get_by_type(STARPU_OPENCL_WORKER, 0))),
                                 0);
    starpu_data_partition(whole, &filter);
  }
  for (unsigned part = 0; part < 3; ++part)
    codelet.submit({{starpu_data_get_child(wholes[0], part)},
                    {starpu_data_get_child(wholes[1], part)},
                    target});
  for (starpu_data_handle_t whole : wholes) starpu_data_unpartition(whole, STARPU_MAIN_RAM);
  finish(codelet);
  EXPECT_THAT(largest, ElementsAre(-3, -1, testing::IsNan()));
}

TEST_F(Starpu, TakesMatricesScalarsAndWrittenArrays) {
  std::vector<i32> padded{1, 2, 99, 3, 4, 99};
  std::vector<i32> sums(2);
  starpu_data_handle_t matrix = nullptr;
  starpu_matrix_data_register(&matrix, STARPU_MAIN_RAM,
                              reinterpret_cast<std::uintptr_t>(padded.data()), 3, 2, 2,
                              sizeof(i32));
  Codelet codelet{Operator{parse_kernel(
      over_n("in a: i32[n, 2], s: i32, out y: i32[n]", "y[i] = s * (a[i, 0] + a[i, 1]);"))}};
  codelet.submit({{matrix}, {share(sums)}}, {named("s", 10)});
  starpu_data_unregister(matrix);
  finish(codelet);
  EXPECT_THAT(sums, ElementsAre(30, 70));
}

TEST_F(Starpu, WaitThrowsAFaultOnceAndSubmitThrowsAMisfit) {
  std::vector<i32> keys{5};
  std::vector<u32> counts(2);
  std::vector<u8> bytes(8);
  std::vector<f32> reals(1);
  Codelet codelet{operators::bincount()};
  EXPECT_THAT(message_of<ArgumentError>([&] { codelet.submit({{share(keys)}, {share(bytes)}}); }),
              HasSubstr("'counts' has elements of 1 bytes, but u32 has 4"));
  Codelet rounding{operators::reduce<f32>(), {.reproducible = true}};
  EXPECT_THAT(message_of<ArgumentError>([&] { rounding.submit({{share(reals)}, {share(reals)}}); }),
              HasSubstr("register an array of Exact accumulators"));
  codelet.submit({{share(keys)}, {share(counts)}});
  EXPECT_THAT(message_of<Fault>([&] { finish(codelet); }),
              HasSubstr("index 5 is out of range for 'counts'"));
  keys = {1};
  counts = {0, 3};
  codelet.submit({{share(keys)}, {share(counts)}});
  finish(codelet);
  EXPECT_THAT(counts, ElementsAre(0, 1));
}

TEST_F(Starpu, AnOutPortStartsFromItsInitialValueWhateverTheHandleHeld) {
  Codelet codelet{operators::reduce<i32, AtomicOp::min>()};
  // StarPU reuses the addresses of handles, which must not make the second look like the first.
  for (const i32 first : {3, 30}) {
    std::vector<i32> values{first, first + 1};
    std::vector<i32> least{0};
    codelet.submit({{share(values)}, {share(least)}});
    finish(codelet);
    EXPECT_THAT(least, ElementsAre(first));
  }
}

TEST_F(Starpu, AnInitialValueCountsOnceOverTasksCodeletsAndWaits) {
  const Operator op{parse_kernel(
      over_n("in x: i32[n], out sum: vec2<i32>[1] = vec2<i32>(5, 6)", "sum[0] += x[i];"))};
  std::vector<i32> values{3, 4};
  std::vector<vec2<i32>> sum{{100, 100}};
  const std::vector<StarpuData> arrays{{share(values)}, {share(sum)}};
  Codelet first{op};
  Codelet second{op};
  first.submit(arrays);
  first.submit(arrays);
  first.wait();
  second.submit(arrays);
  finish(second);
  EXPECT_EQ(sum.front(), (vec2<i32>{26, 27}));
}

TEST_F(Starpu, ExactAccumulatorsStartAtZero) {
  std::vector<f32> values{3, 4};
  std::vector<Exact<f32>> sum(1);
  Codelet codelet{operators::reduce<f32>(), {.reproducible = true}};
  for (int round = 0; round < 2; ++round) {
    codelet.submit({{share(values)}, {share(sum)}});
    finish(codelet);
  }
  Queue queue;
  const auto rounded = queue.allocate<f32>(1);
  queue.round(queue.upload(sum), rounded);
  EXPECT_THAT(queue.download(rounded), ElementsAre(7));
}

TEST_F(Starpu, AReductionStartsAgainOnceItIsEndedOrOverwritten) {
  std::vector<i32> values{3, 4};
  std::vector<i32> sum{0};
  const std::vector<StarpuData> arrays{{share(values)}, {share(sum)}};
  Codelet add{operators::reduce<i32>()};
  Codelet overwrite{fill_operator(type_of<i32>, 1, Constant::of(100))};
  const auto add_and_read = [&] {
    add.submit(arrays);
    starpu_data_acquire(arrays[1].handle, STARPU_R);
    const i32 result = sum.front();
    starpu_data_release(arrays[1].handle);
    return result;
  };
  EXPECT_EQ(add_and_read(), 7);
  EXPECT_EQ(add_and_read(), 14);
  end_reduction(arrays[1].handle);
  EXPECT_EQ(add_and_read(), 7);
  overwrite.submit({arrays[1]});
  EXPECT_EQ(add_and_read(), 7);
  finish(add);
}

TEST_F(Starpu, TwoKindsOfReductionIntoOneHandleRunInOrder) {
  std::vector<i32> values{3, 4};
  std::vector<i32> cell{100};
  const std::vector<StarpuData> arrays{{share(values)}, {share(cell)}};
  const auto updating = [](std::string_view body) {
    return Operator{parse_kernel(over_n("in x: i32[n], inout cell: i32[1]", body))};
  };
  Codelet add{updating("cell[0] += x[i];")};
  Codelet multiply{updating("cell[0] *= x[i];")};
  add.submit(arrays);
  multiply.submit(arrays);
  add.submit(arrays);
  finish(add);
  EXPECT_THAT(cell, ElementsAre((100 + 7) * 12 + 7));
}

TEST_F(Starpu, RefusesToTakeAHandlesUserData) {
  std::vector<i32> values{3, 4};
  std::vector<i32> sum{0};
  const std::vector<StarpuData> arrays{{share(values)}, {share(sum)}};
  Codelet codelet{operators::reduce<i32>()};
  starpu_data_set_user_data(arrays[0].handle, &values);
  starpu_data_set_user_data(arrays[1].handle, &sum);
  EXPECT_THAT(message_of<ArgumentError>([&] { codelet.submit(arrays); }),
              HasSubstr("the StarPU data for 'result' has user data"));
  starpu_data_set_user_data(arrays[1].handle, nullptr);
  codelet.submit(arrays);
  EXPECT_EQ(starpu_data_get_user_data(arrays[0].handle), &values);
  finish(codelet);
  EXPECT_THAT(sum, ElementsAre(7));
}

TEST_F(Starpu, AFaultThatNobodyWaitsForIsPrinted) {
  std::vector<i32> keys{5};
  std::vector<u32> counts(2);
  testing::internal::CaptureStderr();
  {
    Codelet codelet{operators::bincount()};
    codelet.submit({{share(keys)}, {share(counts)}});
    unregister_all();
  }
  EXPECT_EQ(occurrences(testing::internal::GetCapturedStderr(), "index 5 is out of range"), 1);
}

TEST(StarpuWithoutOpencl, RefusesATaskBeforeItIsSubmitted) {
  starpu_conf settings{};
  starpu_conf_init(&settings);
  settings.precedence_over_environment_variables = 1;
  settings.ncpus = 1;
  settings.nopencl = 0;
  ASSERT_EQ(starpu_init(&settings), 0);
  Codelet codelet{operators::bincount()};
  EXPECT_THAT(message_of<DeviceError>([&] { codelet.task({}, {}); }),
              HasSubstr("it has no OpenCL worker"));
  starpu_shutdown();
}

}  // namespace
}  // namespace fetchop::test
