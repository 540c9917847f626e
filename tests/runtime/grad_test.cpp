#include "fetchop/fetchop.hpp"
#include "support/modes.hpp"

namespace fetchop::test {
namespace {

class Gradients : public OnDevice {
 protected:
  /// Runs both directions with a seed for `y`, and returns the gradients that `wrt` names.
  std::vector<std::vector<f32>> run(const std::string& text, const std::vector<Argument>& arguments,
                                    const AnyArray& seed, const std::vector<Argument>& wrt) {
    std::vector<std::string> names;
    for (const Argument& gradient : wrt) names.push_back(gradient.name);
    Tape tape{queue, grad(parse_kernel(text, "k.fop"), names, {"y"}), arguments};
    tape.forward(options);
    tape.backward({named("y", seed)}, wrt, options);
    std::vector<std::vector<f32>> gradients;
    for (const Argument& gradient : wrt)
      gradients.push_back(queue.download(Array<f32>{std::get<AnyArray>(gradient.value)}));
    return gradients;
  }

  Argument zeros(const char* name, i64 size) { return named(name, queue.allocate<f32>(size)); }
  Array<f32> reals(const std::vector<f32>& values) { return queue.upload(values); }

  LaunchOptions options;
};

auto are(const std::vector<f32>& first, const std::vector<f32>& second) {
  return ElementsAre(first, second);
}

TEST_F(Gradients, WinnersShareEqually) {
  const std::string text = over_n("in x: f32[n], inout y: f32[1]", "atomic_max(&y[0], x[i]);");
  const auto into = [&](f32 initial) {
    return run(text, {reals({5, 5, 1}), reals({initial})}, reals({1}),
               {zeros("x", 3), zeros("y", 1)});
  };
  EXPECT_THAT(into(0), are({0.5, 0.5, 0}, {0}));
  EXPECT_THAT(into(9), are({0, 0, 0}, {1}));
  EXPECT_THAT(into(5), are({1.0F / 3, 1.0F / 3, 0}, {1.0F / 3}));
}

TEST_F(Gradients, EachItemGetsItsOwnSlotsSeed) {
  options = {.strategy = Strategy::tickets, .target = queue.device().target(Architecture::gpu)};
  const auto kept = queue.allocate<f32>(4);
  const std::vector<f32> x{1, -1, 2, 3};
  const std::vector<f32> gradient =
      run(over_n("in x: f32[n], out count: u32[1], out y: f32[n]",
                 "if x[i] > 0 { y[atomic_inc(&count[0])] = x[i]; }"),
          {reals(x), queue.allocate<u32>(1), kept}, reals({10, 20, 30, 40}), {zeros("x", 4)})[0];
  const std::vector<f32> slots = queue.download(kept);
  for (std::size_t i = 0; i < x.size(); ++i) {
    const auto slot = std::ranges::find(slots, x[i]) - slots.begin();
    EXPECT_EQ(gradient[i], x[i] < 0 ? 0 : 10 * static_cast<f32>(slot + 1));
  }
}

TEST_F(Gradients, GoThroughViewsThatRepeatACell) {
  const auto list = queue.upload({0, 0, 1});
  const auto x = reals({4, 4}).indexed(list);
  const auto y = reals({4, 0}).indexed(list);
  const auto dx = queue.allocate<f32>(2);
  const auto dy = queue.allocate<f32>(2);
  const auto seed = reals({3, 10});
  run(over_n("in x: f32[n], inout y: f32[n]", "atomic_max(&y[i], x[i]);"), {x, y},
      seed.indexed(list), {named("x", dx.indexed(list)), named("y", dy.indexed(list))});
  EXPECT_THAT(queue.download(dx), ElementsAre(2, 10));
  EXPECT_THAT(queue.download(dy), ElementsAre(1, 0));
  EXPECT_THAT(queue.download(seed), ElementsAre(3, 10));
}

TEST_F(Gradients, GoThroughJaggedRowsAndAddToWhatIsThere) {
  const std::vector<Bucket> rows{{2, 1}, {0, 2}};
  EXPECT_THAT(
      run(over_n("in x: f32[n, _], s: f32, out y: f32[n]",
                 "var p = s; for j in 0..len(x[i]) { p *= x[i, j]; } y[i] = p;"),
          {queue.jagged(reals({2, 3, 5}), rows), 2.0F, queue.allocate<f32>(2)}, reals({1, 10}),
          {named("x", queue.jagged(reals({100, 100, 100}), rows)), zeros("s", 1)}),
      are({102, 160, 140}, {65}));
}

TEST_F(Gradients, OnlyTheLastOfTwoStoresToACellGetsIt) {
  for (const char* index : {"j * s", "j + atomic_dec(&c[i])"}) {
    const std::string text = over_n("in x: f32[n], s: i32, out c: i32[n], out y: f32[n, 3]",
                                    "for j in 0..3 { y[i, " + std::string{index} + "] = x[i]; }");
    EXPECT_THAT(run(text, {reals({1}), 0, queue.allocate<i32>(1), queue.allocate<f32>({1, 3})},
                    reals({1, 1, 1}).reshaped({1, 3}), {zeros("x", 1)}),
                ElementsAre(ElementsAre(1)));
  }
}

TEST_F(Gradients, GoThroughARunOfTicketsOfAnyLength) {
  options.reproducible = true;
  EXPECT_THAT(run(over_n("in x: f32[n], in copies: i32[n], out c: i32[1], out y: f32[m]",
                         "let k = copies[i]; let t = atomic_add(&c[0], k); for j in 0..k { y[t + "
                         "j] = x[i]; }"),
                  {reals({1, 1, 1}), queue.upload({2, 0, 1}), queue.allocate<i32>(1),
                   queue.allocate<f32>(3)},
                  reals({1, 10, 100}), {zeros("x", 3)}),
              ElementsAre(ElementsAre(11, 0, 100)));
}

TEST_F(Gradients, KinksGuardsAndStopsFollowTheRules) {
  const std::string text =
      over_n("in x: f32[n], out y: f32[n]",
             "let v = x[i]; y[i] = abs(v) + 10 * max(v, 0) + 100 * (v > 0 ? sqrt(v) : 0) + 1000 * "
             "stop_grad(v);");
  EXPECT_THAT(
      run(text, {reals({-1, 0, 4}), queue.allocate<f32>(3)}, reals({1, 1, 1}), {zeros("x", 3)}),
      ElementsAre(ElementsAre(-1, 5, 36)));
}

TEST_F(Gradients, LongLoopsCarryTheirValuesBack) {
  // Each trip multiplies by 2 or a half in turn, so that everything is exact.
  const std::string text = over_n("in x: f32[n], trips: i32, out y: f32[n]",
                                  "var p = x[i]; for j in 0..trips { p *= j % 2 == 0 ? x[i] : 1 / "
                                  "stop_grad(x[i]); } y[i] = p;");
  EXPECT_THAT(run(text, {reals({2}), 1000, queue.allocate<f32>(1)}, reals({1}), {zeros("x", 1)}),
              ElementsAre(ElementsAre(501)));
}

TEST_F(Gradients, ShortFloatsAndExactSumsWork) {
  options.reproducible = true;
  Tape tape{queue,
            grad(parse_kernel(over_n("in x: f16[m], in w: f32[n], out y: f32[n]",
                                     "y[i] = f32(x[0]) * w[i];")),
                 {"x"}),
            {queue.upload({f16{2}}), reals({2048, 1, -2048}), queue.allocate<f32>(3)}};
  const auto dx = queue.allocate<f16>(1);
  tape.forward(options);
  tape.backward({named("y", reals({1, 1, 1}))}, {named("x", dx)}, options);
  EXPECT_EQ(static_cast<f32>(queue.download(dx)[0]), 1);
}

TEST(GradientRefusals, NameTheLineAndTheCause) {
  for (const auto& [body, cause] : std::vector<std::pair<std::string, std::string>>{
           {"y[keys[i]] = x[i];", "two items may store to this cell"},
           {"y[atomic_inc(&c[0]) / 2] = x[i];", "two items may store to this cell"},
           {"let t = atomic_inc(&c[0]); y[t] = x[i]; y[t] = 1;", "may overwrite another"},
           {"let t = atomic_inc(&c[0]); for j in 0..2 { y[t] = x[j]; }", "may overwrite another"},
           {"y[atomic_add(&c[0], i32(x[i] > 0))] = x[i];", "two items may store to this cell"},
           {"y[atomic_inc(&c[0])] = x[i]; atomic_dec(&c[0]);", "two items may store to this cell"},
           {"y[keys[i]] *= x[i];", "only add and sub, only min, or only max"},
           {"y[0] += x[i]; atomic_max(&y[0], x[i]);", "only add and sub, only min, or only max"},
           {"z[i] = atomic_add(&y[0], x[i]);", "this old value depends on the order"},
           {"y[keys[i]] += x[i]; z[i] = y[0];", "it is read while other items may write it"},
           {"atomic_update(&z[i], old => old + x[i]);", "custom atomics have none"},
           {"z[i] = as_f32(as_u32(x[i]) ^ 1);", "no gradient can pass through a float's bits"},
           {"for j in 0..keys[i] { y[atomic_inc(&c[0])] = x[i]; }",
            "can be saved only outside loops"},
           {"var a: f32[300]; a[keys[i]] = x[i]; z[i] = a[0];", "at most 256 scalars"}}) {
    const Kernel kernel = parse_kernel(
        over_n("in keys: i32[n], in x: f32[n], out y: f32[m], out z: f32[n], out c: i32[1]", body),
        "k.fop");
    EXPECT_THAT(message_of<KernelError>([&] { grad(kernel); }),
                AllOf(HasSubstr("k.fop:2:"), HasSubstr(cause)))
        << body;
  }
  EXPECT_THAT(
      message_of<KernelError>([] {
        grad(parse_kernel("kernel k(out y: f32[1]) { groups g < 1 lanes t < 1 { y[0] = 1; } }"));
      }),
      HasSubstr("only a 'parallel' kernel has a gradient"));
}

TEST_F(Gradients, RefuseArgumentsThatWouldGiveAWrongOne) {
  const Gradient gradient =
      grad(parse_kernel(over_n("in x: f32[n], inout y: f32[n]", "y[i] = x[i] * x[i];")), {"x"});
  const auto x = reals({1, 2});
  const auto refusal_of = [&](const AnyArray& y, const std::vector<Argument>& gradients) {
    return message_of<ArgumentError>([&] {
      Tape tape{queue, gradient, {x, y}};
      tape.forward();
      tape.backward({named("y", reals({1, 1}))}, gradients);
    });
  };
  EXPECT_THAT(refusal_of(x, {}), HasSubstr("no gradient while 'y' overlaps 'x'"));
  EXPECT_THAT(refusal_of(reals({0}).indexed(queue.upload({0, 0})), {}),
              HasSubstr("two indices may be one cell"));
  EXPECT_THAT(refusal_of(reals({0, 0}), {}), HasSubstr("the gradient of 'x' needs an array"));
  EXPECT_THAT(refusal_of(reals({0, 0}), {zeros("x", 3)}),
              HasSubstr("must be f32[2], but is f32[3]"));
}

// Pitfall: a wrong gradient.
TEST_F(Gradients, OfAnAdjointAreRightWhereTheFirstDerivativeIsZero) {
  const Gradient first = grad(parse_kernel(
      over_n("in x: f32[n], out y: f32[n]", "let d = x[i] * x[i] - 4; y[i] = d * d;")));
  ASSERT_EQ(first.adjoint.size(), 1);
  const std::string& slope = first.gradients[0].parameter;
  for (const Architecture architecture : {Architecture::cpu, Architecture::gpu}) {
    options.target = queue.device().target(architecture);
    const auto curvature = queue.allocate<f32>(3);
    Tape tape{queue,
              grad(first.adjoint[0], {"x"}, {slope}),
              {named("x", reals({1, 2, 5})), named(first.seeds[0].parameter, reals({1, 1, 1})),
               named(slope, queue.allocate<f32>(3))}};
    tape.forward(options);
    tape.backward({named(slope, reals({1, 1, 1}))}, {named("x", curvature)}, options);
    EXPECT_THAT(queue.download(curvature), ElementsAre(-4, 32, 284));
  }
}

TEST_F(Gradients, AreRefusedOnceAnInputHasBeenOverwritten) {
  const Kernel square = parse_kernel(over_n("in x: f32[n], out y: f32[n]", "y[i] = x[i] * x[i];"));
  const auto x = reals({3});
  const auto dx = queue.allocate<f32>(1);
  Tape tape{queue, grad(square), {x, queue.allocate<f32>(1)}};
  const auto backward = [&] { tape.backward({named("y", reals({1}))}, {named("x", dx)}); };
  tape.forward();
  queue.launch(square, reals({2}), x);
  EXPECT_THAT(message_of<ArgumentError>(backward),
              HasSubstr("backward needs 'x' as forward saw it, but it has been written since"));
  tape.forward();
  backward();
  EXPECT_THAT(queue.download(dx), ElementsAre(8));
}

}  // namespace
}  // namespace fetchop::test
