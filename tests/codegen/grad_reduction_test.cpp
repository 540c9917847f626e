// What `grad` makes of a kernel with a reduction of the user's own.

#include "fetchop/codegen/grad.hpp"
#include "fetchop/compiler/verify.hpp"
#include "support/expect.hpp"

namespace fetchop::test {
namespace {

Kernel kernel_with(const std::string& body) {
  return parse_kernel(
      "reduction low(a: vec2<f32>, b: vec2<f32>) -> vec2<f32> = inf { return min(a, b); } " +
          over_n("in x: f32[n], out y: f32[n], inout least: vec2<f32>[1]",
                 "y[i] = x[i] * x[i]; " + body),
      "k.fop");
}

TEST(GradientOfAReduction, IsRefusedWithItsLine) {
  const Kernel kernel = kernel_with("atomic_reduce(&least[0], low, vec2<f32>(1, x[i]));");
  EXPECT_THAT(message_of<KernelError>([&] { grad(kernel, {"x"}); }),
              AllOf(HasSubstr("k.fop:2:"),
                    HasSubstr("no gradient through 'least': the reduction 'low' has none")));
}

TEST(GradientOfAReduction, IsNotNeededOffThePathToTheSeeds) {
  for (const Gradient& gradient :
       {grad(kernel_with("atomic_reduce(&least[0], low, x[i]);"), {"x"}, {"y"}),
        grad(kernel_with("atomic_reduce(&least[0], low, stop_grad(x[i]));"), {"x"})}) {
    verify(*gradient.forward.front());
    EXPECT_THAT(to_text(gradient.forward.front()), HasSubstr("atomic_reduce(&least[0], low, "));
    ASSERT_EQ(gradient.adjoint.size(), 1U);
    verify(*gradient.adjoint.front());
    EXPECT_THAT(to_text(gradient.adjoint.front()), Not(HasSubstr("reduc")));
  }
}

}  // namespace
}  // namespace fetchop::test
