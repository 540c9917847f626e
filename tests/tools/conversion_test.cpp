#include "fetchop/tools/conversion.hpp"

#include <cmath>
#include <limits>

#include "fetchop/tools/npy.hpp"
#include "workspace.hpp"

namespace fetchop::test {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

template <class T>
tools::HostArray array_of(const std::vector<T>& values, const Shape& shape) {
  return {scalar_of<T>,
          shape,
          {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)}};
}

/// The array as text, or the error.
std::string outcome(const tools::HostArray& array, Scalar type) {
  try {
    return to_string(tools::converted(array, type));
  } catch (const ArgumentError& error) {
    return error.what();
  }
}

template <class T>
std::string outcome(const std::vector<T>& values, Scalar type) {
  return outcome(array_of(values, {std::ssize(values)}), type);
}

TEST(Conversion, IntegersConvertExactlyWhereTheyFit) {
  for (const Scalar from : numeric_scalars) {
    for (const Scalar to : numeric_scalars) {
      if (!is_integer(from) || !is_integer(to)) continue;
      for (const Constant edge : {Constant::lowest(from), Constant::highest(from),
                                  Constant::lowest(to), Constant::highest(to)}) {
        const std::string text = to_string(edge);
        if (!Literal{edge}.as(from)) continue;
        EXPECT_EQ(outcome(tools::parse_list(text, from, false), to),
                  Literal{edge}.as(to) ? text
                                       : "the file's " + std::string{name_of(from)} + " value " +
                                             text + " does not fit the parameter's " +
                                             std::string{name_of(to)} + "; widen that type");
      }
    }
  }
}

TEST(Conversion, NamesTheFirstBadValueAndItsIndex) {
  EXPECT_THAT(outcome(array_of<i64>({0, 1, 2, 255, -1, 256}, {2, 3}), Scalar::u8),
              HasSubstr("i64 value -1 at [1, 1] does not fit the parameter's u8"));
}

TEST(Conversion, FloatsRoundOnceAndKeepTheirSpecialValues) {
  EXPECT_EQ(outcome<f64>({0.1, -0.0, 1e-300, infinity, -infinity, std::nan("")}, Scalar::f32),
            "[0.1, -0.0, 0.0, inf, -inf, nan]");
  // By way of `f32` this would be a tie, and round down.
  EXPECT_EQ(tools::converted(array_of<f64>({2049.00001}, {1}), Scalar::f16).at(0).real(), 2050);
  EXPECT_EQ(outcome<f16>({f16{1.5}}, Scalar::bf16), "[1.5]");
  EXPECT_EQ(outcome<f32>({}, Scalar::f64), "[]");
}

TEST(Conversion, AFiniteFloatMayNotBecomeInfinite) {
  EXPECT_THAT(outcome<f64>({infinity, -1e39}, Scalar::f32),
              HasSubstr("f64 value -1e+39 at [1] does not fit the parameter's f32"));
  EXPECT_THAT(outcome<f32>({65519, 65520}, Scalar::f16), HasSubstr("value 65520.0 at [1]"));
}

TEST(Conversion, KindsDoNotMix) {
  EXPECT_THAT(outcome<f64>({1}, Scalar::i32), HasSubstr("holds i32, but the file holds f64"));
  EXPECT_THAT(outcome<i64>({1}, Scalar::f32), HasSubstr("holds f32, but the file holds i64"));
  EXPECT_THAT(outcome<u8>({1}, Scalar::boolean), HasSubstr("holds bool, but the file holds u8"));
  EXPECT_THAT(outcome({Scalar::boolean, {1}, "\1"}, Scalar::u8),
              HasSubstr("holds u8, but the file holds bool"));
}

using ConvertedFiles = Workspace;

TEST_F(ConvertedFiles, ServeForArraysVectorsScalarsAndSeeds) {
  const auto save = [this](const std::string& name, const tools::HostArray& array) {
    write(name, tools::npy_header(array) + array.bytes);
  };
  write("k.fop",
        "kernel k(in keys: i32[n], in x: vec2<f32>[n], s: f32, out y: vec2<f32>[1]) { parallel i < "
        "n { y[keys[i]] += s * x[i]; } }");
  save("keys.npy", array_of<i64>({0, 0}, {2}));
  save("x.npy", array_of<f64>({1, 2, 3, 4}, {2, 2}));
  save("s.npy", array_of<f64>({0.5}, {}));
  save("seed.npy", array_of<f64>({2, 4}, {1, 2}));
  save("huge.npy", array_of<f64>({2, 1e39}, {1, 2}));
  const std::string run = "fetchop run k.fop keys=keys.npy x=x.npy s=s.npy --grad y=";
  EXPECT_EQ(shell(run + "seed.npy").out,
            "y = [[2.0, 3.0]]\nx.grad = [[1.0, 2.0], [1.0, 2.0]]\ns.grad = 32.0\n");
  const Outcome refused = shell(run + "huge.npy");
  EXPECT_EQ(refused.status, 1);
  EXPECT_THAT(refused.err, HasSubstr("the argument 'y': the file's f64 value 1e+39 at [0, 1]"));
}

}  // namespace
}  // namespace fetchop::test
