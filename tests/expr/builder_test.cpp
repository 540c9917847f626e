#include "fetchop/expr/builder.hpp"

#include "support/expect.hpp"

namespace fetchop::test {
namespace {

/// The text of a kernel over `n` items with `in a: i32[n]` and `inout b: i32[n]`, without its
/// frame.
std::string body_of(const std::function<void(Builder&, const InputArray<i32>&,
                                             const GlobalArray<i32>&, const Index&)>& body) {
  Builder k{"k"};
  const auto a = k.in<i32>("a", {"n"});
  const auto b = k.inout<i32>("b", {"n"});
  k.parallel(a.size(), [&](const Index& i) { body(k, a, b, i); });
  const std::string text = to_text(k.finish());
  const std::size_t begin = text.find("n {\n") + 4;
  return text.substr(begin, text.size() - begin - 6);
}

TEST(Builder, BuildsTheKernelThatTheTextDoes) {
  Builder k{"tally"};
  auto keys = k.in<i32>("keys", {"n"});
  auto weights = k.in<f32>("weights", {"n"});
  auto limit = k.scalar<f32>("limit");
  auto sums = k.out<f32>("sums", {"bins"});
  auto largest = k.out<f32>("largest", {"bins"}, -std::numeric_limits<f32>::infinity());
  auto count = k.out<u32>("count", {1});
  auto heavy = k.out<i64>("heavy", {"n"});
  k.parallel(keys.size(), [&](const Index& i) {
    const auto key = k.let("k", keys[i]);
    const auto weight = k.let("w", weights[i]);
    sums[key] += weight;
    largest.at(key).max(weight);
    k.if_(weight > limit, [&] { heavy[atomic_inc(&count[0])] = i; });
  });
  EXPECT_EQ(to_text(k.finish()), to_text(parse_kernel(R"(
    kernel tally(in keys: i32[n], in weights: f32[n], limit: f32, out sums: f32[bins],
                 out largest: f32[bins] = -inf, out count: u32[1], out heavy: i64[n]) {
      parallel i < n {
        let k = keys[i];
        let w = weights[i];
        sums[k] += w;
        atomic_max(&largest[k], w);
        if w > limit { heavy[atomic_inc(&count[0])] = i; }
      }
    })")));
}

TEST(Builder, AtomicsHaveTheirClasses) {
  Builder k{"k"};
  const auto a = k.inout<u32>("a", {1});
  k.groups(1, 4, [&](const Index& /*group*/, const Index& /*lane*/) {
    const PointerExpression<u32, AddressSpace::global> global = &a[0];
    const PointerExpression<u32, AddressSpace::local> local = &k.local<u32>("shared");
    const UnaryAtomicExpression<u32> unary = atomic_dec(global);
    const BinaryAtomicExpression<u32> binary = atomic_xor(local, unary);
    const TernaryAtomicExpression<u32> ternary = atomic_cmpxchg(global, binary, 3);
    EXPECT_EQ(unary.operation(), AtomicOp::dec);
    EXPECT_EQ(binary.operation(), AtomicOp::bit_xor);
    EXPECT_EQ(ternary.operation(), AtomicOp::cmpxchg);
  });
  EXPECT_THAT(to_text(k.finish()),
              AllOf(HasSubstr("local shared: u32;"), HasSubstr("atomic_xor(&shared, t)")));
}

TEST(Builder, TheOrderOfCppArgumentsLeavesNoTrace) {
  EXPECT_EQ(body_of([](Builder&, const auto& a, const auto& b, const Index& i) {
              const auto twice = [](const Value<i32>& x, const Value<i32>& y, const Value<i32>& z) {
                return x * x + y * y + z * z;
              };
              b[i] += twice(a[0], a[1] + 1, a[2]);
            }),
            "    let a_at = a[0];\n    let t = a[1] + 1;\n    let a_at_1 = a[2];\n    b[i] += a_at "
            "* a_at + t * t + a_at_1 * a_at_1;\n");
}

TEST(Builder, AnElementIsASnapshotAndATargetLeavesNoLoad) {
  EXPECT_EQ(body_of([](Builder&, const auto&, const auto& b, const Index& i) {
              const auto before = b[i];
              b[i] = 7;
              b[i] += before;
              atomic_max(&b[i], 1);
            }),
            "    let b_at = b[i];\n    b[i] = 7;\n    b[i] += b_at;\n    atomic_max(&b[i], 1);\n");
}

TEST(Builder, AVariableIsReadWhereItIsUsed) {
  EXPECT_EQ(body_of([](Builder& k, const auto& a, const auto& b, const Index& i) {
              const Var<i32> sum = k.var<i32>("sum", 0);
              const Value<i32> first = sum;
              k.for_(0, i, [&](const Index& j) { sum = sum + a[j]; });
              k.while_([&] { return sum > 9; }, [&] { sum >>= 1; });
              b[i] = sum - first;
            }),
            "    var sum: i32 = 0;\n    let t = sum;\n    for j in 0..i {\n      sum += a[j];\n    "
            "}\n    while sum > 9 {\n      sum = sum >> 1;\n    }\n    b[i] = sum - t;\n");
}

TEST(Builder, LazyFormsBranchOnlyWhereTheyMust) {
  EXPECT_EQ(body_of([](Builder&, const auto&, const auto& b, const Index& i) {
              b[i] = choose(
                  and_then(i > 1, [&] { return i < 5; }), [&] { return cast<i32>(i); },
                  [] { return 0; });
            }),
            "    b[i] = select(i > 1 && i < 5, i32(i), 0);\n");
  EXPECT_THAT(body_of([](Builder& k, const auto& a, const auto& b, const Index& i) {
                k.if_(or_else(i == 0, [&] { return a[i - 1] > 0; }), [&] { b[i] = 1; });
              }),
              HasSubstr("if !t {\n      v = a[i - 1] > 0;\n    }"));
}

TEST(Builder, VectorsAndMatricesWorkPerComponent) {
  Builder k{"k"};
  const auto points = k.inout<vec3<f32>>("points", {"n"});
  const auto turn = k.scalar<mat<f32, 2, 3>>("turn");
  const auto flat = k.out<vec2<f32>>("flat", {"n"}, vec2<f32>{1, 2});
  k.parallel(points.size(), [&](const Index& i) {
    const Value<vec2<f32>> turned = matmul(turn, points[i]);
    flat[i] = turned.swizzle("yx") * 2 + vec2<f32>{0.5, 1};
    points[0].y() += dot(make<vec3<f32>>(turned, 1), vec3<f32>{1, 0, 0});
  });
  EXPECT_THAT(to_text(k.finish()), AllOf(HasSubstr("out flat: vec2<f32>[n] = vec2<f32>(1.0, 2.0)"),
                                         HasSubstr("turn[1, 2] * "), HasSubstr("points[0].y += "),
                                         Not(HasSubstr("points[0].x"))));
}

TEST(Builder, BracketsTakeSeveralIndices) {
  Builder k{"k"};
  const auto a = k.inout<mat<f32, 2, 2>>("a", {"n", 3});
  k.parallel({a.extent(0), 3},
             [&](const Index& i, const Index& j) { a[i, j][0, 1] = a[i, j][1, 0]; });
  EXPECT_THAT(to_text(k.finish()), HasSubstr("a[i, i1][0, 1] = a[i, i1][1, 0];"));
}

TEST(Builder, FunctionsAndTemplatesCompose) {
  const auto lerp = []<class T>(const Value<T>& from, const Value<T>& to, const Value<T>& part) {
    return from + (to - from) * part;
  };
  EXPECT_EQ(body_of([&](Builder& k, const auto& a, const auto& b, const Index& i) {
              const auto weights = k.table<i32>("weights", {2}, {3, 4});
              b[i] = clamp(lerp(k.constant<i32>(1), a[i], weights[i & 1]), 0, 9);
            }),
            "    b[i] = min(max(1 + (a[i] - 1) * weights[i & 1], 0), 9);\n");
}

TEST(Builder, ErrorsPointAtTheUsersLine) {
  u32 line = 0;
  const std::string message = message_of<KernelError>([&] {
    body_of([&](Builder&, const auto& a, const auto& b, const Index& i) {
      line = Here::current().line() + 1;
      b[i] = a[i] + (i64{1} << 40);
    });
  });
  EXPECT_THAT(message, AllOf(HasSubstr("builder_test.cpp:" + std::to_string(line) + ":"),
                             HasSubstr("1099511627776 does not fit in i32")));
}

TEST(Builder, RefusesAValueOutsideItsBlockOrKernel) {
  EXPECT_THAT(message_of<KernelError>([] {
                body_of([](Builder& k, const auto& a, const auto& b, const Index& i) {
                  std::optional<Value<i32>> escaped;
                  k.if_(i > 0, [&] { escaped.emplace(a[i]); });
                  b[i] = *escaped;
                });
              }),
              HasSubstr("is used after its block has ended"));
  Builder other{"other"};
  const auto foreign = other.scalar<i32>("foreign");
  EXPECT_THAT(
      message_of<KernelError>([&] {
        body_of([&](Builder&, const auto&, const auto& b, const Index& i) { b[i] = foreign; });
      }),
      HasSubstr("belongs to another kernel, 'other'"));
  other.parallel(1, [](const Index&) {});
  other.finish();
  EXPECT_THAT(message_of<KernelError>([&] { (void)(foreign + 1); }), HasSubstr("already finished"));
}

TEST(Builder, RefusesAnIncompleteOrMisplacedKernel) {
  Builder k{"k"};
  const auto a = k.out<i32>("a", {"n"});
  EXPECT_THAT(message_of<KernelError>([&] { k.finish(); }), HasSubstr("has no launch"));
  EXPECT_THAT(message_of<KernelError>([&] { a.at(0).inc(); }),
              HasSubstr("must be inside the kernel's parallel or groups block"));
  EXPECT_THAT(message_of<KernelError>([&] { k.parallel({1, 2}, [](const Index&) {}); }),
              HasSubstr("one Index for each bound"));
}

// Pitfall: users' names reach the source.
TEST(Builder, RefusesNamesThatAreNoIdentifiers) {
  for (const char* name : {"a b", "größe", "*/ x", "", "1st"}) {
    EXPECT_THAT(message_of<KernelError>([name] { Builder{"k"}.in<i32>(name, {"n"}); }),
                HasSubstr("is not a valid name"))
        << name;
    EXPECT_THAT(message_of<KernelError>([name] { Builder{name}; }),
                HasSubstr("is not a valid name"))
        << name;
  }
  EXPECT_THAT(message_of<KernelError>([] { Builder{"k"}.scalar<i32>("while"); }),
              HasSubstr("'while' is a reserved word"));
}

}  // namespace
}  // namespace fetchop::test
