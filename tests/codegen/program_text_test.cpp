#include "fetchop/codegen/generate.hpp"
#include "fetchop/codegen/grad.hpp"
#include "fetchop/compiler/lowered_text.hpp"
#include "support/expect.hpp"

namespace fetchop::test {
namespace {

Kernel sum_by_key() {
  return parse_kernel(
      over_n("in keys: i32[n], in x: f32[n], out sums: f32[m]", "sums[keys[i]] += x[i];"));
}

TEST(ProgramText, OfAPlanParsesBack) {
  for (const Target& target : {Target::cpu(), Target::gpu()}) {
    const Plan plan = generate(sum_by_key(), target);
    ASSERT_GT(plan.program.steps.size(), 1);
    const Program parsed = parse_lowered_program(plan.ir());
    EXPECT_EQ(to_text(parsed), plan.ir());
    ASSERT_EQ(parsed.steps.size(), plan.program.steps.size());
    for (std::size_t at = 0; at < parsed.steps.size(); ++at) {
      EXPECT_EQ(parsed.steps[at].name, plan.program.steps[at].name);
      EXPECT_EQ(parsed.steps[at].group_count().symbol, plan.program.steps[at].group_count().symbol);
    }
  }
}

TEST(ProgramText, ErrorsNameTheLineOfTheWholeText) {
  constexpr std::string_view text = R"(lowered kernel k {
  parallel i < 1 { }
}

step first
lowered kernel k {
  parallel i < missing { }
})";
  EXPECT_THAT(message_of<KernelError>([&] { parse_lowered_program(text); }),
              AllOf(HasSubstr(":7:"), HasSubstr("missing")));
}

TEST(ProgramText, ShowsTemporariesAndWhatEachStepIsGiven) {
  const Kernel square = parse_kernel(over_n("in x: f32[n], out y: f32[n]", "y[i] = x[i] * x[i];"));
  const Kernel total = parse_kernel(over_n("in y: f32[n], out z: f32[1]", "z[0] += y[i];"));
  Program program{parse_kernel(over_n("in x: f32[n], out y: f32[n], out z: f32[1]", "")),
                  {{.name = "square", .kernel = square, .ordering = Ordering::by_index},
                   {.name = "total", .kernel = total}}};
  program.bind_by_name();
  EXPECT_THAT(to_text(program), HasSubstr("\nstep square\n  ordered by index\nkernel k("));
  EXPECT_THAT(
      to_text(grad(program, {}, {"z"}).adjoint.program),
      AllOf(HasSubstr("scratch y_grad: f32[n]"), HasSubstr("\nstep fill\n  with cells = y_grad\n"),
            HasSubstr("  with y_seed = y_grad\n")));
}

}  // namespace
}  // namespace fetchop::test
