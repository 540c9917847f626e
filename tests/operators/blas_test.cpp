#include <clblast.h>

#include <cmath>
#include <unordered_map>

#include "fetchop/operators.hpp"
#include "support/modes.hpp"

namespace fetchop::test {
namespace {

using namespace operators;

constexpr f32 nan = std::numeric_limits<f32>::quiet_NaN();

class Blas : public OnDevice {
 protected:
  using Tuning = std::unordered_map<std::string, std::size_t>;

  ~Blas() override {
    for (const auto& [kernel, tuning] : original_)
      clblast::OverrideParameters(queue.device().handle(), kernel, clblast::Precision::kSingle,
                                  tuning);
  }

  std::vector<f32> run(const Operator& op, const std::vector<Argument>& arguments,
                       const LaunchOptions& options = {}) {
    return queue.download(Array<f32>{op(queue, arguments, options).front()});
  }

  /// Gives one of CLBlast's kernels the parameters that it has on other devices.
  void tune(const std::string& kernel, Tuning changes) {
    Tuning& known = original_[kernel];
    ASSERT_EQ(clblast::RetrieveParameters(queue.device().handle(), kernel,
                                          clblast::Precision::kSingle, known),
              clblast::StatusCode::kSuccess);
    changes.insert(known.begin(), known.end());
    ASSERT_EQ(clblast::OverrideParameters(queue.device().handle(), kernel,
                                          clblast::Precision::kSingle, changes),
              clblast::StatusCode::kSuccess);
  }

 private:
  std::map<std::string, Tuning> original_;
};

TEST_F(Blas, RunsInClblastOnViewsAndOverwritesNan) {
  const auto a = queue.upload<f32>({9, 1, 2, 3, 9, 4, 5, 6}, {2, 4}).slice(1, 1, 4);
  const auto c = queue.upload<f32>({nan, nan, nan, nan}, {2, 2});
  gemm<f32>(Transpose::no, Transpose::yes).launch(queue, {a, a, c});
  EXPECT_THAT(queue.download(c), ElementsAre(14, 32, 32, 77));
  const auto y = queue.upload<f32>({nan, nan, nan});
  gemv<f32>().launch(queue, {a.transposed(), c.select(1, 0), y});
  EXPECT_THAT(queue.download(y), ElementsAre(142, 188, 234));
  axpy<f32>().launch(queue, {-10, a.select(0, 1), y});
  EXPECT_THAT(queue.download(y), ElementsAre(102, 138, 174));
  EXPECT_THAT(run(dot<f32>(), {y, a.select(0, 0)}), ElementsAre(900));
  EXPECT_EQ(queue.statistics().compiles, 0);
}

TEST_F(Blas, TakesWhatClblastCannot) {
  const auto x = queue.upload<f32>({1e30F, 1, -1e30F});
  const auto ones = queue.upload<f32>({1, 1, 1});
  EXPECT_THAT(run(dot<f32>(), {x, ones}, {.reproducible = true}), ElementsAre(1));
  EXPECT_THAT(
      run(gemv<f32>(), {queue.upload<f32>({1, 2, 3, 4}, {2, 2}).reversed(), ones.slice(0, 0, 2)}),
      ElementsAre(7, 3));
  EXPECT_THAT(run(gemm<f32>(), {queue.allocate<f32>({1, 0}), queue.allocate<f32>({0, 2})}),
              ElementsAre(0, 0));
}

TEST_F(Blas, ExplainsAndPreparesTheKernelThatStandsInForIt) {
  const Operator op = dot<f32>();
  const auto x = queue.upload<f32>({1, 2});
  const auto sum = queue.allocate<f32>(1);
  EXPECT_EQ(op.explain(queue, {x, x, sum}), "dot runs in CLBlast\n");
  EXPECT_THAT(op.explain(queue, {x, x.reversed(), sum}),
              AllOf(HasSubstr("but not with these arguments"), HasSubstr("atomic_add")));
  op.prepare(queue, {x, x.reversed(), sum});
  EXPECT_EQ(queue.statistics().compiles, 1);
}

TEST_F(Blas, GemmHasAGradientHoweverItsFactorsAreTransposed) {
  const auto a = queue.upload<f32>({1, 2, 3, 4, 5, 6}, {2, 3});
  const auto b = queue.upload<f32>({1, 0, 2, 0, 0, 1, 0, 3, 5, 0, 0, 1}, {3, 4});
  const auto seed = queue.upload<f32>({1, 2, 3, 4, 10, 20, 30, 40}, {2, 4});
  const auto as_given = [](const Array<f32>& matrix, Transpose flip) {
    return flip == Transpose::yes ? matrix.transposed() : matrix;
  };
  for (const Transpose flip_a : {Transpose::no, Transpose::yes}) {
    for (const Transpose flip_b : {Transpose::no, Transpose::yes}) {
      const auto da = queue.allocate<f32>(as_given(a, flip_a).shape());
      const auto db = queue.allocate<f32>(as_given(b, flip_b).shape());
      OperatorTape tape{queue,
                        gemm<f32>(flip_a, flip_b),
                        {as_given(a, flip_a), as_given(b, flip_b), queue.allocate<f32>({2, 4})}};
      tape.forward();
      tape.backward({named("c", seed)}, {named("a", da), named("b", db)});
      EXPECT_THAT(queue.download(as_given(da, flip_a)), ElementsAre(7, 14, 9, 70, 140, 90));
      EXPECT_THAT(queue.download(as_given(db, flip_b)),
                  ElementsAre(41, 82, 123, 164, 52, 104, 156, 208, 63, 126, 189, 252));
    }
  }
}

TEST_F(Blas, TakesBorrowedMemoryAtAnyAddress) {
  constexpr std::size_t size = 8192;
  const std::vector<f32> ones(size + 1, 1);
  const std::span odd = std::span{ones}.subspan(1);
  const auto y = queue.allocate<f32>(size);
  axpy<f32>().launch(queue, {2, queue.borrow(odd), y});
  EXPECT_EQ(queue.download(y), std::vector<f32>(size, 2));
}

TEST_F(Blas, ATransposedGemvStaysInsideItsResult) {
  tune("XgemvFast", {{"WGS2", 32}, {"WPT2", 2}, {"VW2", 1}});
  const auto a = queue.upload(std::vector<f32>(std::size_t{64} * 32, 1), {64, 32});
  const auto y = queue.upload(std::vector<f32>(64, -1));
  gemv<f32>(Transpose::yes)
      .launch(queue, {a, queue.upload(std::vector<f32>(64, 1)), y.slice(0, 0, 32)});
  std::vector<f32> expected(32, 64);
  expected.resize(64, -1);
  EXPECT_EQ(queue.download(y), expected);
}

TEST_F(Blas, GemmIsRightWithOblongTiles) {
  tune("GemmRoutine", {{"XGEMM_MIN_INDIRECT_SIZE", 1}});
  tune("Xgemm", {{"GEMMK", 1},
                 {"KREG", 4},
                 {"KWG", 1},
                 {"KWI", 1},
                 {"MDIMA", 4},
                 {"MDIMC", 4},
                 {"MWG", 32},
                 {"NDIMB", 4},
                 {"NDIMC", 4},
                 {"NWG", 16},
                 {"SA", 0},
                 {"SB", 0},
                 {"STRM", 0},
                 {"STRN", 0},
                 {"VWM", 2},
                 {"VWN", 2}});
  const std::vector<f32> numbers = counting<f32>(std::size_t{40} * 40);
  std::vector<f32> identity(numbers.size());
  for (std::size_t at = 0; at < identity.size(); at += 41) identity[at] = 1;
  EXPECT_EQ(run(gemm<f32>(), {queue.upload(numbers, {40, 40}), queue.upload(identity, {40, 40})}),
            numbers);
}

}  // namespace
}  // namespace fetchop::test
