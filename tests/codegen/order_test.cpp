#include "fetchop/codegen/generate.hpp"
#include "support/expect.hpp"

namespace fetchop::test {
namespace {

Kernel with_body(std::string_view body) {
  return parse_kernel(over_n("in keys: i32[n], in x: f32[n], inout a: f32[m], inout c: i32[m], "
                             "out own: f32[n]",
                             body),
                      "k.fop");
}

Kernel in_groups(std::string_view body) {
  return parse_kernel(
      "kernel k(in keys: i32[n], inout c: i32[64]) { groups g < n lanes t < 64 {\n"
      "local tile: i32[64];" +
          std::string{body} + "} }",
      "k.fop");
}

std::string refusal_of(const Kernel& kernel) {
  return message_of<KernelError>([&] { generate(kernel, Target::gpu(), {.reproducible = true}); });
}

TEST(Order, ExplainSaysWhetherAndWhyTheResultDependsOnIt) {
  const Kernel kernel = with_body("a[keys[i]] += x[i];\nown[i] = f32(atomic_inc(&c[0]));");
  EXPECT_THAT(explain(kernel, Target::cpu()),
              AllOf(HasSubstr("order: the result can depend on the order of items"),
                    HasSubstr("k.fop:2: the float sum into 'a' rounds at each step"),
                    HasSubstr("k.fop:3: an old value of 'c' is used")));
  EXPECT_THAT(explain(kernel, Target::cpu(), {.reproducible = true}),
              AllOf(HasSubstr("order: the result does not depend on the order of items\n"),
                    HasSubstr("the sum into 'a' is exact"), HasSubstr("atomic_add: private copies"),
                    HasSubstr("atomic_inc: ordered tickets")));
  EXPECT_THAT(explain(with_body("c[keys[i]] += 1; atomic_max(&a[0], x[i]); own[i] += x[i];"),
                      Target::cpu()),
              HasSubstr("order: the result does not depend on the order of items\n"));
  EXPECT_THAT(
      explain(with_body("a[keys[i]] = x[i];"), Target::cpu()),
      HasSubstr("unless stores collide\n  k.fop:2: two items may store to one cell of 'a'"));
}

TEST(Order, ReproducibleModeRefusesEveryOtherDependenceWithItsLine) {
  for (const auto& [body, cause] : std::vector<std::pair<std::string, std::string>>{
           {"a[keys[i]] *= x[i];", "the float product in 'a' rounds at each step"},
           {"atomic_xchg(&c[0], keys[i]);", "the updates of 'c' do not commute"},
           {"c[0] += 1; atomic_max(&c[0], keys[i]);", "the updates of 'c' do not commute"},
           {"c[keys[i]] += 1; own[i] = f32(c[0]);", "'c' is read while other items may write it"},
           {"c[keys[i]] += 1; c[0] = 0;", "'c' gets both stores and atomics"},
           {"own[i] = atomic_add(&a[0], x[i]);", "only integer sums give old values"},
           {"own[i] = f32(atomic_inc(&c[keys[i]]));", "the counter depends on the item"},
           {"if own[i] > 0 { own[i] = f32(atomic_inc(&c[0])); }", "depends on written memory"}}) {
    EXPECT_THAT(refusal_of(with_body(body)), AllOf(HasSubstr("k.fop:2:"), HasSubstr(cause)))
        << body;
  }
}

TEST(Order, BarriersOrderLocalMemory) {
  const std::string add = "tile[keys[g]] += 1;";
  const std::string read = "c[t] += tile[t];";
  const std::string accepted = "(nothing was thrown)";
  const auto refused = HasSubstr("'tile' is read while other items may write it");
  EXPECT_EQ(refusal_of(in_groups(add + "barrier;" + read)), accepted);
  EXPECT_EQ(refusal_of(in_groups("tile[t] = 1;" + read)), accepted);
  EXPECT_EQ(refusal_of(in_groups("for j in 0..3 {" + add + "barrier;" + read + "barrier; }")),
            accepted);
  EXPECT_THAT(refusal_of(in_groups(add + read)), refused);
  EXPECT_THAT(refusal_of(in_groups(add + "if g > 0 { barrier; }" + read)), refused);
  EXPECT_THAT(refusal_of(in_groups("for j in 0..3 {" + add + "barrier;" + read + "}")), refused);
}

TEST(Order, ExactSumsNameTheExtensionThatTheyNeed) {
  Target target = Target::gpu();
  target.has_int64_base_atomics = false;
  EXPECT_THAT(message_of<CapabilityError>([&] {
                generate(with_body("a[keys[i]] += x[i];"), target, {.reproducible = true});
              }),
              HasSubstr("an exact sum needs the extension cl_khr_int64_base_atomics"));
}

}  // namespace
}  // namespace fetchop::test
