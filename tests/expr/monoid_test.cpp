#include "fetchop/compiler/analysis/effects.hpp"
#include "fetchop/compiler/lowered_text.hpp"
#include "fetchop/compiler/rewriter.hpp"
#include "fetchop/compiler/verify.hpp"
#include "fetchop/expr/reduction.hpp"
#include "support/expect.hpp"

namespace fetchop::test {
namespace {

TEST(Monoid, BuiltInReductionsAreRows) {
  const Monoid* const sum = Monoid::built_in(AtomicOp::add, Scalar::i32);
  ASSERT_NE(sum, nullptr);
  EXPECT_EQ(Monoid::built_in(AtomicOp::dec, Scalar::i32), sum);
  EXPECT_TRUE(sum->is_exact);
  EXPECT_FALSE(sum->is_idempotent);
  EXPECT_FALSE(Monoid::built_in(AtomicOp::sub, Scalar::f32)->is_exact);
  EXPECT_TRUE(Monoid::built_in(AtomicOp::max, Scalar::f32)->is_idempotent);
  EXPECT_EQ(Monoid::built_in(AtomicOp::xchg, Scalar::i32), nullptr);
  EXPECT_EQ(Monoid::built_in(AtomicOp::bit_or, Scalar::f32), nullptr);
}

TEST(Monoid, ABuiltInIdentityLeavesAValueAsItIs) {
  for (const AtomicInfo& row : atomic_table) {
    const Monoid* const monoid = Monoid::built_in(row.op, Scalar::i32);
    if (monoid == nullptr) continue;
    IrBuilder ir{"k", {}};
    for (const int value : {0, 1}) {
      const std::vector given{ir.literal(value, Scalar::i32)};
      EXPECT_EQ(monoid->combine(ir, std::array{ir.constant(monoid->identity[0])}, given), given)
          << row.name;
    }
  }
}

TEST(Monoid, CombineSplicesTheBodyOfAFunction) {
  const auto gcd =
      reduction<u32>("gcd", 0, [](Builder& k, const Value<u32>& a, const Value<u32>& b) {
        auto x = k.var("x", a);
        auto y = k.var("y", b);
        k.while_([&] { return y != 0; },
                 [&] {
                   const auto rest = k.let("rest", x % y);
                   x = y;
                   y = rest;
                 });
        return Value<u32>{x};
      });
  Builder k{"k"};
  const auto p = k.scalar<u32>("p");
  const auto q = k.scalar<u32>("q");
  const auto out = k.out<u32>("out", {1});
  k.parallel(1, [&](const Index&) {
    const auto ir = p.handle().ir;
    const auto combined = gcd.monoid()->combine(*ir, p.handle().term.ids(), q.handle().term.ids());
    out[0] = Value<u32>{{ir, term::of(*ir, combined[0])}};
  });
  EXPECT_THAT(to_text(k.finish()), HasSubstr(R"(
    var x: u32 = p;
    var y: u32 = q;
    while y != 0 {
      let rest = x % y;
      x = y;
      y = rest;
    }
    out[0] = x;
)"));
}

TEST(Monoid, ALoweredFunctionKeepsItsChecksAndItsCopiesShareATable) {
  const Kernel kernel = parse_lowered(R"(
lowered reduction lookup {
  scalar a: u32;
  scalar b: u32;
  out result: u32[1];
  table steps: u32[2] = [5, 7];
  private kept: u32[1];
  parallel i < 1 {
    check(a < 2, a, i64(2)) @of(steps) @at("lookup.fop", 3, 9);
    declare kept;
    kept[0] = steps[a];
    result[0] = kept[0] + b;
  }
}

lowered kernel k {
  scalar p: u32;
  out cells: u32[1] @reduction(lookup);
  parallel i < 1 {
    atomic_reduce(&cells[0], p);
  }
})");
  Rewriter rewriter{*kernel};
  const Kernel twice = rewriter.run([&](Id id) -> std::optional<Id> {
    const Node node = rewriter.translated(id);
    if (!node.is_atomic_reduce()) return std::nullopt;
    std::vector value{node[1]};
    for (int copy = 0; copy < 2; ++copy)
      value = kernel->monoid_of(id)->combine(rewriter.ir(), std::array{node[1]}, value);
    rewriter.ir().store(node[0], value[0]);
    return Id::none;
  });
  verify(*twice);
  EXPECT_THAT(to_text(twice), HasSubstr(R"(
  table steps: u32[2] = [5, 7];
  private kept: u32[1];
  private kept'2: u32[1];
  parallel i < 1 {
    let $1 = p < 2;
    check($1, p, i64(2)) @of(steps) @at("lookup.fop", 3, 9);
    declare kept;
    kept[0] = steps[p];
    let $2 = kept[0] + p;
    check($1, p, i64(2)) @of(steps) @at("lookup.fop", 3, 9);
    declare kept'2;
    kept'2[0] = steps[p];
    cells[0] = kept'2[0] + $2;
)"));
}

TEST(Monoid, AMatrixIsUpdatedByOneAtomic) {
  using Matrix = mat<i32, 4, 4>;
  const auto largest = reduction<Matrix>("largest", INT32_MIN,
                                         [](const auto& a, const auto& b) { return max(a, b); });
  Builder k{"k"};
  const auto values = k.in<Matrix>("values", {"n"});
  const auto peak = k.out<Matrix>("peak", {1});
  k.parallel(k.extent("n"), [&](const Index& i) { atomic_reduce(&peak[0], largest, values[i]); });
  const Kernel kernel = k.finish();

  const ArrayEffects effects = analyse_effects(Ranges{*kernel})[kernel->find("peak").value()];
  EXPECT_TRUE(effects.is_reduction());
  EXPECT_EQ(effects.monoid, largest.monoid().get());
  ASSERT_EQ(effects.accesses.size(), 1U);
  const std::vector<Id> components = kernel->components_of((*kernel)[effects.atomic][1]);
  EXPECT_EQ(components.size(), 16U);
  EXPECT_TRUE(std::ranges::is_sorted(components));
}

}  // namespace
}  // namespace fetchop::test
