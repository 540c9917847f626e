// The kinds of `scatter_reduce` that are reductions of the library's own.

#include <cmath>
#include <random>

#include "fetchop/operators.hpp"
#include "support/modes.hpp"

namespace fetchop::test {
namespace {

using namespace operators;
using testing::DoubleNear;
using testing::IsNan;

constexpr f32 infinity = std::numeric_limits<f32>::infinity();
constexpr f32 nan = std::numeric_limits<f32>::quiet_NaN();

template <class T>
std::vector<Argument> in_bins(Queue& queue, const std::vector<std::vector<T>>& bins) {
  std::vector<i32> keys;
  std::vector<T> values;
  for (std::size_t bin = 0; bin < bins.size(); ++bin) {
    values.insert(values.end(), bins[bin].begin(), bins[bin].end());
    keys.resize(values.size(), static_cast<i32>(bin));
  }
  return {queue.upload(keys), queue.upload(values), named("bins", std::ssize(bins))};
}

template <class T>
std::vector<T> result_of(Queue& queue, const Operator& op, const std::vector<Argument>& arguments,
                         const LaunchOptions& options = {}) {
  return queue.download(Array<T>{op(queue, arguments, options).front()});
}

/// Both ends of the type and its values around zero, rising.
template <class T>
std::vector<T> landmarks() {
  if constexpr (is_float(scalar_of<T>)) {
    return {T(-infinity), T(-2), T(-1), T(0), T(1), T(2), T(infinity)};
  } else {
    using Limits = std::numeric_limits<T>;
    const T middle = std::midpoint(Limits::max(), Limits::min());
    return {Limits::min(), T(middle - 1), middle, T(middle + 1), Limits::max()};
  }
}

template <class T>
class Winners : public OnDevice {};
using Numbers = testing::Types<i8, i16, i32, i64, u8, u16, u32, u64, f16, bf16, f32, f64>;
TYPED_TEST_SUITE(Winners, Numbers, );

TYPED_TEST(Winners, AreTheFirstOfTheBestInEachPairOfValues) {
  using T = TypeParam;
  const std::vector<T> rising = landmarks<T>();
  std::vector<std::vector<T>> bins{{}};
  std::vector<i64> least{-1};
  std::vector<i64> largest{-1};
  for (std::size_t a = 0; a < rising.size(); ++a) {
    for (std::size_t b = 0; b < rising.size(); ++b) {
      const i64 first = 2 * (std::ssize(bins) - 1);
      bins.push_back({rising[a], rising[b]});
      least.push_back(b < a ? first + 1 : first);
      largest.push_back(b > a ? first + 1 : first);
    }
  }
  const std::vector<Argument> given = in_bins(this->queue, bins);
  EXPECT_EQ(result_of<i64>(this->queue, scatter_reduce<T, Reduce::argmin>(), given), least);
  EXPECT_EQ(result_of<i64>(this->queue, scatter_reduce<T, Reduce::argmax>(), given), largest);
}

class Scatters : public InModes {
 protected:
  template <class T>
  std::vector<T> applied(const Operator& op, const std::vector<Argument>& arguments) {
    return result_of<T>(queue, op, arguments, options());
  }
  [[nodiscard]] LaunchOptions reproducibly() const {
    LaunchOptions adjusted = options();
    adjusted.reproducible = true;
    return adjusted;
  }

  template <class T>
  void check_winners_among_zeros_and_nan() {
    const auto given = in_bins<T>(
        queue, {{0.0, -0.0}, {-0.0, 0.0}, {nan, -nan}, {-nan, infinity, nan}, {nan, -infinity}});
    EXPECT_THAT(applied<i64>(scatter_reduce<T, Reduce::argmin>(), given),
                ElementsAre(0, 2, -1, 7, 10));
    EXPECT_THAT(applied<i64>(scatter_reduce<T, Reduce::argmax>(), given),
                ElementsAre(0, 2, -1, 7, 10));
  }

  /// There are enough items to be spread over cores, and every bin has many ties.
  template <class T>
  void check_first_of_many_maxima() {
    std::minstd_rand random;
    std::vector<i32> keys;
    std::vector<T> values;
    std::vector<i64> first(37, -1);
    for (i64 i = 0; i < 200'003; ++i) {
      const std::size_t key = random() % first.size();
      keys.push_back(static_cast<i32>(key));
      values.push_back(static_cast<T>(random() % 1000));
      if (first[key] < 0 || values.back() > values[static_cast<std::size_t>(first[key])])
        first[key] = i;
    }
    const Operator argmax = scatter_reduce<T, Reduce::argmax>();
    const std::vector<Argument> given{queue.upload(keys), queue.upload(values),
                                      named("bins", std::ssize(first))};
    EXPECT_EQ(applied<i64>(argmax, given), first);
    EXPECT_EQ(result_of<i64>(queue, argmax, given, reproducibly()), first);
  }
};
FETCHOP_IN_MODES(Scatters, automatic);

TEST_P(Scatters, ZerosOfEitherSignTieAndNanNeverWins) {
  check_winners_among_zeros_and_nan<f32>();
  check_winners_among_zeros_and_nan<f64>();
}

TEST_P(Scatters, TheFirstOfManyTiesWinsInReproducibleModeToo) {
  check_first_of_many_maxima<f32>();
  check_first_of_many_maxima<i64>();
}

TEST_P(Scatters, EachColumnHasItsOwnWinnerAndVariance) {
  const std::vector<Argument> given{
      queue.upload({1, 0, 1}), queue.upload<f32>({1, 8, 5, 5, 3, 2}, {3, 2}), named("bins", 2)};
  EXPECT_THAT(applied<i64>(scatter_reduce<f32, Reduce::argmin, 2>(), given),
              ElementsAre(1, 1, 0, 2));
  EXPECT_THAT(applied<f32>(scatter_reduce<f32, Reduce::variance, 2>(), given),
              ElementsAre(0, 0, 1, 9));
}

TEST_P(Scatters, VarianceDividesByTheCountAndIsNanWithoutAFiniteMean) {
  const auto given =
      in_bins<f64>(queue, {{1, 2, 3, 6}, {}, {7}, {1e200, 1e200}, {1, nan}, {HUGE_VAL}});
  EXPECT_THAT(applied<f64>(scatter_reduce<f64, Reduce::variance>(), given),
              ElementsAre(DoubleNear(3.5, 1e-14), 0, 0, 0, IsNan(), IsNan()));
}

// The mean of the squares less the square of the mean would have no right digit here.
TEST_P(Scatters, VarianceIsAccurateBesideALargeMean) {
  std::vector<f64> doubles;
  std::vector<f32> singles;
  for (int i = 0; i < 200'000; ++i) {
    doubles.push_back(1e9 + i % 4);
    singles.push_back(static_cast<f32>(16'000'000 + i % 4));
  }
  EXPECT_THAT(applied<f64>(scatter_reduce<f64, Reduce::variance>(), in_bins<f64>(queue, {doubles})),
              ElementsAre(DoubleNear(1.25, 1e-6)));
  EXPECT_THAT(applied<f32>(scatter_reduce<f32, Reduce::variance>(), in_bins<f32>(queue, {singles})),
              ElementsAre(testing::FloatEq(1.25)));
}

TEST_P(Scatters, VarianceIsRefusedInReproducibleMode) {
  EXPECT_THAT(message_of<KernelError>([&] {
                scatter_reduce<f32, Reduce::variance>()(queue, in_bins<f32>(queue, {{1, 2}}),
                                                        reproducibly());
              }),
              AllOf(HasSubstr("not reproducible"), HasSubstr("is applied in no fixed order")));
}

TEST_P(Scatters, MinOrNanAndMaxOrNanGiveOneNanForAny) {
  const auto given = in_bins<f32>(queue, {{3, -2}, {}, {0.0, -0.0}, {1, -nan, infinity}, {nan}});
  const Operator largest = scatter_reduce<f32, Reduce::max_or_nan>();
  EXPECT_EQ(bit_patterns(applied<f32>(scatter_reduce<f32, Reduce::min_or_nan>(), given)),
            bit_patterns({-2, infinity, -0.0, nan, nan}));
  EXPECT_EQ(bit_patterns(result_of<f32>(queue, largest, given, reproducibly())),
            bit_patterns({3, -infinity, 0.0, nan, nan}));
}

TEST_P(Scatters, NanSpreadsToItsOwnComponentAlone) {
  const auto given = in_bins<vec2<f16>>(queue, {{{f16{1}, f16{nan}}, {f16{2}, f16{5}}}});
  const vec2<f16> largest =
      applied<vec2<f16>>(scatter_reduce<vec2<f16>, Reduce::max_or_nan>(), given).at(0);
  EXPECT_THAT((std::array<f32, 2>{largest[0], largest[1]}), ElementsAre(2, IsNan()));
}

TEST(ScatterKernels, ReadTheValuesOnce) {
  for (const Operator& op :
       {scatter_reduce<f32, Reduce::argmax>(), scatter_reduce<u64, Reduce::argmin>(),
        scatter_reduce<f32, Reduce::variance>()}) {
    std::string text;
    for (const Kernel& kernel : op.kernels()) text += to_text(kernel);
    EXPECT_EQ(occurrences(text, "in values:"), 1) << text;
  }
}

using ScatterGradients = OnDevice;

TEST_F(ScatterGradients, ReachWhatArgmaxPicksAndDoNotPassThroughItsIndices) {
  Graph g{"peaks"};
  const Wire keys = g.in<i32>("keys", {"n"});
  const Wire x = g.in<f32>("x", {"n"});
  const Wire winners = g.apply(scatter_reduce<f32, Reduce::argmax>(), {keys, x, named("bins", 2)});
  const Operator scale =
      map<f32, i64>([](const auto& a, const auto& b) { return a * cast<f32>(b); });
  g.output("y", g.apply(scale, {g.apply(gather<f32, 1, i64>(), {x, winners}), winners}));
  const auto slopes = queue.allocate<f32>(4);
  OperatorTape tape{
      queue,
      g.finish(),
      {queue.upload({0, 1, 0, 1}), queue.upload<f32>({1, 5, 3, 2}), queue.allocate<f32>(2)}};
  tape.forward();
  tape.backward({named("y", queue.upload<f32>({10, 100}))}, {named("x", slopes)});
  EXPECT_THAT(queue.download(slopes), ElementsAre(0, 100, 20, 0));
}

TEST(ScatterKernels, HaveNoGradientOfAVarianceOrOfAnExtremeThatNanWins) {
  EXPECT_THAT(
      message_of<KernelError>([] { grad(scatter_reduce<f32, Reduce::variance>().program()); }),
      HasSubstr("the reduction 'moments' has none"));
  EXPECT_THAT(
      message_of<KernelError>([] { grad(scatter_reduce<f32, Reduce::min_or_nan>().program()); }),
      HasSubstr("the reduction 'min_or_nan' has none"));
}

}  // namespace
}  // namespace fetchop::test
