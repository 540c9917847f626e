// Forcing schedules, and changing the machine model.

#include "fetchop/compiler/generator.hpp"
#include "support/expect.hpp"

namespace fetchop::test {
namespace {

using testing::Contains;

Kernel sum_and_keep() {
  return parse_kernel(
      over_n("in k: i32[n], out sums: i32[m], out next: u32[1], inout kept: i32[n]",
             "sums[k[i]] += 1;\nif k[i] > 0 { kept[atomic_inc(&next[0])] = k[i]; }"),
      "k.fop");
}

std::string explained(const std::string& schedule, const Target& target = Target::cpu()) {
  return explain(sum_and_keep(), target, {.schedule = schedule},
                 {.sizes = {{"n", 1 << 24}, {"m", 256}}});
}

std::string refusal_of(const std::string& schedule) {
  return message_of<ArgumentError>([&] { explained(schedule); });
}

TEST(Schedules, AreEveryLegalCombinationWithTheChosenOneFirst) {
  const Kernel kernel = sum_and_keep();
  const std::vector<std::string> all =
      Generator{kernel, Target::cpu()}.schedules(assumed_arguments(*kernel));
  // Three strategies for each array, and `serial` for both.
  EXPECT_EQ(all.size(), 3 * 3 + 1);
  EXPECT_EQ(all.front(), "next=tickets,sums=private");
  EXPECT_THAT(
      all, AllOf(Contains("next=ordered,sums=partitioned"), Contains("next=serial,sums=serial")));
  for (const std::string& schedule : all)
    EXPECT_EQ(occurrences(explained(schedule), "why: it was asked for"), 2) << schedule;
}

TEST(Schedules, LeaveTheOtherArraysToTheChooser) {
  EXPECT_THAT(explained(" sums = partitioned "), AllOf(HasSubstr("atomic_add: partitioned"),
                                                       HasSubstr("atomic_inc: reserved tickets")));
}

TEST(Schedules, CanLeaveOutALoopPass) {
  const auto source = [](const std::string& schedule) {
    return generate(sum_and_keep(), Target::cpu(), {.schedule = schedule}).source();
  };
  EXPECT_THAT(source(""), AllOf(HasSubstr("repeating"), HasSubstr("taken_bits")));
  EXPECT_THAT(source("no-runs"), AllOf(Not(HasSubstr("repeating")), HasSubstr("taken_bits")));
  EXPECT_THAT(source("no-branches"), AllOf(HasSubstr("repeating"), Not(HasSubstr("taken_bits"))));
}

TEST(Schedules, AreRefusedWithTheReason) {
  EXPECT_THAT(
      refusal_of("next=private"),
      AllOf(HasSubstr("k.fop:3:"),
            HasSubstr("the schedule gives 'next' the strategy private, but an old value is used")));
  EXPECT_THAT(refusal_of("sums=local"), HasSubstr("but it is for another kind of device"));
  EXPECT_THAT(refusal_of("sums=serial, next=tickets"),
              HasSubstr("serial is for all arrays of a launch or for none"));
  EXPECT_EQ(refusal_of("kept=direct"),
            "the schedule names 'kept', which is not an array with atomics; there are: sums, next");
  EXPECT_THAT(refusal_of("sums=fast"),
              HasSubstr("'fast', which is not a strategy; there are: direct,"));
  EXPECT_THAT(refusal_of("no-loops"),
              HasSubstr("'loops', which is not a loop pass; there are: blocks,"));
  EXPECT_EQ(refusal_of("private"),
            "a schedule is a list of ARRAY=STRATEGY and no-PASS, but this one has 'private'");
}

TEST(Schedules, NameAnArrayThatHasAShadowByItsOwnName) {
  const Kernel sum =
      parse_kernel(over_n("in k: i32[n], in x: f32[n], out a: f32[m]", "a[k[i]] += x[i];"));
  const Generator generator{
      sum, Target::cpu(), {.reproducible = true, .schedule = "a=partitioned"}};
  EXPECT_THAT(generator.explain(assumed_arguments(*sum)),
              AllOf(HasSubstr("a_limbs"), HasSubstr("atomic_add: partitioned")));
  EXPECT_EQ(generator.schedules(assumed_arguments(*sum)).front(), "a=partitioned");
}

TEST(Blocks, AreSplitForAFunctionAlone) {
  const auto code = [](const std::string& operand) {
    const Kernel kernel = parse_kernel(
        over_n("in k: i32[n], in x: f32[n], out a: f32[m]", "a[k[i]] += " + operand + ";"));
    return generate(kernel, Target::cpu(), {.schedule = "no-runs"}).source();
  };
  EXPECT_THAT(code("exp(x[i])"), HasSubstr("a_operands"));
  EXPECT_THAT(code("-x[i]"), Not(HasSubstr("a_operands")));
}

TEST(Spellings, OfOneComputationGetTheSameCode) {
  const auto code = [](const std::string& text) {
    const std::string source = generate(parse_kernel(text), Target::cpu()).source();
    return source.substr(source.find("__kernel"));
  };
  const auto squaring = [&](const std::string& statements) {
    return code(over_n("in k: i32[n], in x: f32[n], out a: f32[m]",
                       "var v = x[i]; " + statements + " a[k[i]] += v;"));
  };
  EXPECT_EQ(squaring("for j in 0..2 { v = v * v; }"), squaring("v = v * v; v = v * v;"));
  const auto counting = [&](const std::string& launch) {
    return code("kernel k(in k: u8[n, 64], out a: u32[256]) { " + launch +
                " { a[k[g, l]] += 1; } }");
  };
  EXPECT_EQ(counting("groups g < n lanes l < 64"), counting("parallel g < n, l < 64"));
}

TEST(Spellings, WithALoopKeepItWhereWritingItOutWouldOverflow) {
  const auto code = [](std::string_view body) {
    return generate(parse_kernel(over_n("in x: i32[n], out y: i32[n]", body)), Target::gpu()).ir();
  };
  EXPECT_THAT(code("for j in 0..2 { y[i] += x[j * 65536]; }"), Not(HasSubstr("for j")));
  EXPECT_THAT(code("for j in 0..2 { y[i] += x[j * 65536 * 65536]; }"), HasSubstr("for j"));
  EXPECT_THAT(code("for k in 0..2 { for j in i64(0)..i64(-9223372036854775807) - 1 step -1 { y[i] "
                   "+= 1; break; } }"),
              HasSubstr("for k"));
}

TEST(MachineModel, PrintsWhatItReads) {
  MachineModel model;
  model.set("block_items = 16  # a comment, with a comma\r\n\nstep_cost=1e3, min_run = 0");
  EXPECT_EQ(std::tuple(model.block_items, model.step_cost, model.min_run), std::tuple(16, 1000, 0));
  MachineModel copy;
  copy.set(to_string(model));
  EXPECT_EQ(copy, model);
}

TEST(MachineModel, RefusesBadKnobsAndThenChangesNothing) {
  MachineModel model;
  const auto refused = [&](std::string_view knobs) {
    return message_of<ArgumentError>([&] { model.set(knobs); });
  };
  EXPECT_EQ(refused("min_run = 1, block_item = 8"),
            "the machine model has no knob 'block_item'; did you mean 'block_items'?");
  EXPECT_EQ(refused("block_items = 48"),
            "the knob 'block_items' must be a power of two from 1 to 256, but is '48'");
  EXPECT_EQ(refused("batch_items = 1.5"),
            "the knob 'batch_items' must be an integer from 1 to 16, but is '1.5'");
  EXPECT_THAT(refused("step_cost = nan"), HasSubstr("must be a number from 0"));
  EXPECT_EQ(model, MachineModel{});

  Target target = Target::cpu();
  target.model.guessed_trips = 0;
  EXPECT_THAT(message_of<ArgumentError>([&] { explained("", target); }),
              HasSubstr("the knob 'guessed_trips'"));
}

TEST(MachineModel, DecidesTheChoice) {
  Target target = Target::cpu();
  target.model.last_level_cache_bytes = 0;
  target.model.bucket_cells = 16;
  EXPECT_THAT(explained(""), HasSubstr("atomic_add: private copies"));
  EXPECT_THAT(explained("", target), HasSubstr("atomic_add: partitioned"));
}

}  // namespace
}  // namespace fetchop::test
