#include <CL/cl.h>

#include <thread>

#include "fetchop/operators.hpp"
#include "random/dice.hpp"
#include "random/seeds.hpp"
#include "support/modes.hpp"

namespace fetchop::test {
namespace {

using namespace operators;
using Graphs = OnDevice;

Operator from_text(std::string_view parameters, std::string_view body) {
  return Operator{parse_kernel(over_n(parameters, body), "k.fop")};
}

const Operator twice = map<f32>([](const auto& x) { return x + x; });
const Operator sum_of = map<f32, f32>([](const auto& a, const auto& b) { return a + b; });

TEST(Operators, PublishTheirPortsAndInferShapes) {
  const Operator op = from_text(
      "in keys: i32[n], s: f32, out least: f32[m + 1] = 5, out y: vec2<f32>[n, 2], inout seen: "
      "u8[m]",
      "atomic_min(&least[keys[i]], s); y[i, 0].x = f32(seen[0]); seen[1] = 1;");
  std::vector<Access> accesses;
  for (const Port& port : op.ports()) accesses.push_back(port.access);
  EXPECT_THAT(accesses, ElementsAre(Access::read, Access::scalar, Access::reduce, Access::write,
                                    Access::update));
  const Port& least = op.port("least");
  EXPECT_THAT(least.extents, ElementsAre("m + 1"));
  EXPECT_EQ(least.reduction.value().merge, AtomicOp::min);
  EXPECT_EQ(to_string(least.reduction.value().identity), "nan");
  EXPECT_EQ(op.infer_shapes({{"keys", {7}}}, {named("m", 3)}),
            (Operator::Shapes{{"keys", {7}}, {"least", {4}}, {"seen", {3}}, {"y", {7, 2}}}));
  EXPECT_THAT(message_of<ArgumentError>([&] { std::ignore = op.infer_shapes({{"keys", {7}}}); }),
              HasSubstr("no array gives the extent 'm'"));
}

/// `y[b]` is four times the sum of the `x` with the key `b`.
Operator chain() {
  Graph g{"chain"};
  const Wire keys = g.in<i32>("keys", {"n"});
  const Wire x = g.in<f32>("x", {"n"});
  const Wire sums =
      g.apply(scatter_reduce<f32>(), {keys, g.apply(twice, {x}), named("bins", g.extent("m"))});
  g.apply(twice, {x});
  g.output("y", g.apply(twice, {sums}));
  return g.finish();
}

TEST_F(Graphs, DropDeadNodesAndFuseAllButAScattersReader) {
  const Operator op = chain();
  ASSERT_EQ(op.kernels().size(), 2);
  EXPECT_THAT(op.dot(), AllOf(HasSubstr("[label=\"map + scatter_reduce\", shape=box]"),
                              HasSubstr("\"#2\" -> \"y\";")));
  EXPECT_EQ(parse_kernel(to_text(op.kernels()[0]))->symbols.size(), 5);
  EXPECT_EQ(op.port("y").access, Access::write);
}

TEST(Fusion, StopsWhereOneOperatorWouldRuleOutAnothersStrategy) {
  // On a GPU the large array is updated a part at a time, which runs the items once for each part.
  const auto kernels_with = [](std::string_view body) {
    Graph g{"both"};
    const Wire keys = g.in<i32>("keys", {"n"});
    g.output("counts", g.apply(bincount(), {keys, named("bins", 10'000)}));
    g.output("other", g.apply(from_text("in k: i32[n], out a: i32[4]", body), {keys}));
    return g.finish().kernels().size();
  };
  EXPECT_EQ(kernels_with("a[k[i] & 3] += 1;"), 1);
  EXPECT_EQ(kernels_with("atomic_xchg(&a[k[i] & 3], 1);"), 2);
}

TEST(Fusion, JoinsAGatherWithAScatterButNoFunctionWithAScan) {
  Graph push{"push"};
  const Wire sent =
      push.apply(gather<f32>(), {push.in<f32>("x", {"m"}), push.in<i32>("from", {"n"})});
  push.output(
      "y", push.apply(scatter_reduce<f32>(), {push.in<i32>("to", {"n"}), push.apply(twice, {sent}),
                                              named("bins", push.extent("m"))}));
  EXPECT_EQ(push.finish().kernels().size(), 1);

  Graph g{"both"};
  const Wire keys = g.in<i32>("keys", {"n"});
  g.output("powers",
           g.apply(map<i32>([](const auto& key) { return exp(cast<f32>(key)); }), {keys}));
  g.output("offsets", g.add(scan<i32>(), {keys})[0]);
  EXPECT_EQ(g.finish().kernels().size(), 2);
}

TEST_F(Graphs, ReplayFromManyThreadsWithoutAllocating) {
  const Operator op = chain();
  const auto keys = queue.upload({0, 1, 1});
  std::vector<std::vector<Argument>> arguments;
  for (int thread = 0; thread < 4; ++thread)
    arguments.push_back(
        {keys, queue.upload({1.0F, 2.0F, static_cast<f32>(thread)}), queue.allocate<f32>(2)});
  op.prepare(queue, arguments[0]);
  const QueueStatistics before = queue.statistics();
  {
    std::vector<std::jthread> threads;
    for (const auto& own : arguments)
      threads.emplace_back([&] {
        for (int round = 0; round < 50; ++round) op.launch(queue, own);
      });
  }
  for (std::size_t thread = 0; thread < 4; ++thread)
    EXPECT_THAT(queue.download(Array<f32>{std::get<AnyArray>(arguments[thread][2].value)}),
                ElementsAre(4, 8 + 4 * thread));
  EXPECT_EQ(queue.statistics().array_allocations, before.array_allocations);
  EXPECT_EQ(queue.statistics().compiles, before.compiles);
}

TEST_F(Graphs, ReuseTheBuffersOfIntermediatesOnAnOutOfOrderQueue) {
  cl_command_queue handle = clCreateCommandQueue(queue.context(), queue.device().handle(),
                                                 CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, nullptr);
  Queue unordered{handle};
  clReleaseCommandQueue(handle);
  Graph g{"long"};
  Wire value = g.in<f32>("x", {"n"});
  for (int step = 0; step < 6; ++step) value = g.apply(twice, {value});
  g.output("y", value);
  const std::vector<Argument> arguments{queue.upload({1.0F}), queue.allocate<f32>(1)};
  g.finish({.fuse = false}).launch(unordered, arguments).wait();
  EXPECT_THAT(queue.download(Array<f32>{std::get<AnyArray>(arguments[1].value)}), ElementsAre(64));
  EXPECT_EQ(unordered.statistics().array_allocations, 2);
}

TEST_F(Graphs, ShareOnePoolWithOtherOperatorsAndWithTapes) {
  const std::vector<Argument> arguments{queue.upload({0, 1, 1}), queue.upload({1.0F, 2.0F, 3.0F}),
                                        queue.allocate<f32>(2)};
  const auto slopes = queue.allocate<f32>(3);
  const auto use_new_ones = [&] {
    chain().launch(queue, arguments);
    OperatorTape tape{queue, chain(), arguments};
    tape.forward();
    tape.backward({named("y", arguments[2])}, {named("x", slopes)});
  };
  use_new_ones();
  const QueueStatistics before = queue.statistics();
  use_new_ones();
  EXPECT_EQ(queue.statistics().array_allocations, before.array_allocations);
  EXPECT_EQ(queue.statistics().scratch_allocations, before.scratch_allocations);
  EXPECT_THAT(queue.download(slopes), ElementsAre(32, 160, 160));
}

TEST_F(Graphs, ATapeKeepsWhatItSavedWhileOthersUseThePool) {
  const Operator square = map<f32>([](const auto& x) { return x * x; });
  Graph g{"fourth_power"};
  g.output("y", g.apply(square, {g.apply(square, {g.in<f32>("x", {"n"})})}));
  const Operator op = g.finish({.fuse = false});
  const auto slope = queue.allocate<f32>(1);
  OperatorTape tape{queue, op, {queue.upload({2.0F}), queue.allocate<f32>(1)}};
  tape.forward();
  op(queue, {queue.upload({10.0F})});
  tape.backward({named("y", queue.upload({1.0F}))}, {named("x", slope)});
  EXPECT_THAT(queue.download(slope), ElementsAre(32));
}

TEST_F(Graphs, PassNoFaultOnThroughThePool) {
  const auto x = queue.upload({1.0F, 5.0F});
  const Event faulty = chain().launch(queue, {queue.upload({0, 9}), x, queue.allocate<f32>(2)});
  const auto slopes = queue.allocate<f32>(2);
  const u64 allocations = queue.statistics().array_allocations;
  // Its one temporary records the tickets, and fits the buffer that the fault has spoilt.
  const Operator reorder =
      from_text("in x: f32[n], out y: f32[n], out c: i32[1]", "y[atomic_inc(&c[0])] = x[i];");
  OperatorTape tape{queue, reorder, {x, queue.allocate<f32>(2), queue.allocate<i32>(1)}};
  EXPECT_EQ(queue.statistics().array_allocations, allocations + 2);
  EXPECT_FALSE(tape.forward().fault());
  EXPECT_FALSE(
      tape.backward({named("y", queue.upload({3.0F, 3.0F}))}, {named("x", slopes)}).fault());
  EXPECT_THAT(queue.download(slopes), ElementsAre(3, 3));
  EXPECT_THAT(message_of<Fault>([&] { faulty.wait(); }), HasSubstr("index 9"));
}

TEST_F(Graphs, OneThatIsHeldBackHoldsNoOtherBack) {
  cl_command_queue handle = clCreateCommandQueue(queue.context(), queue.device().handle(),
                                                 CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, nullptr);
  Queue unordered{handle};
  clReleaseCommandQueue(handle);
  const auto keys = queue.upload({0, 1, 1});
  const auto x = queue.upload({1.0F, 2.0F, 3.0F});
  const auto sums = queue.allocate<f32>({3, 2});
  cl_event gate = clCreateUserEvent(queue.context(), nullptr);
  const Operator held = chain();
  held.launch(unordered, {keys, x, sums.select(0, 0)}, {.wait_for = {gate}});
  held.launch(unordered, {keys, x, sums.select(0, 1)});
  EXPECT_EQ(unordered.statistics().array_allocations, 1);
  chain().launch(unordered, {keys, x, sums.select(0, 2)}).wait();
  clSetUserEventStatus(gate, CL_COMPLETE);
  clReleaseEvent(gate);
  EXPECT_THAT(unordered.download(sums), ElementsAre(4, 20, 4, 20, 4, 20));
}

TEST_F(Graphs, KeepOnlyTheOutputsThatAreReducedInto) {
  const auto sums = queue.upload({10.0F});
  const auto marks = queue.upload({7, 7});
  from_text("out sums: f32[1], out marks: i32[n]", "sums[0] += 1; if i == 0 { marks[i] = 1; }")
      .launch(queue, {sums, marks}, {.keep_outputs = true});
  EXPECT_THAT(queue.download(sums), ElementsAre(12));
  EXPECT_THAT(queue.download(marks), ElementsAre(1, 0));
}

TEST_F(Graphs, FusionStopsShortOfTheArgumentLimit) {
  Graph g{"many"};
  Wire total = g.zeros<f32>({"n"});
  const auto view = queue.upload({1.0F, 2.0F}).indexed(queue.upload({1}));
  for (int at = 0; at < 300; ++at) {
    total = g.apply(sum_of, {total, g.in<f32>("x" + std::to_string(at), {"n"})});
  }
  g.output("total", total);
  const Operator op = g.finish();
  EXPECT_LT(op.kernels().size(), 30);
  for (const Kernel& kernel : op.kernels()) {
    Assumptions worst;
    for (const Symbol& symbol : kernel->symbols) {
      if (symbol.name.starts_with('x')) worst.layouts[symbol.name] = view.layout();
    }
    EXPECT_NO_THROW(generate(kernel, Target::cpu(), {}, worst));
  }
}

TEST_F(Graphs, RefuseMisfitsWhereTheyAreAdded) {
  Graph g{"g"};
  const Wire x = g.in<f32>("x", {"n"});
  const Wire longer = g.in<f32>("longer", {g.extent("n") + 1});
  const Wire keys = g.in<i32>("keys", {"n"});
  const auto refusal_of = [&](const Operator& op, const std::vector<Feed>& feeds) {
    return message_of<KernelError>([&] { g.add(op, feeds); });
  };
  EXPECT_THAT(refusal_of(sum_of, {x, longer}),
              AllOf(HasSubstr("graph_test.cpp:"),
                    HasSubstr("'b' must have the extent n, but that of 'longer' is n + 1")));
  EXPECT_THAT(refusal_of(twice, {keys}),
              HasSubstr("'x' is f32 in 1 dimension, but is given 'keys', which is i32"));
  EXPECT_THAT(refusal_of(sum_of, {x}), HasSubstr("no argument is given for 'b'"));
  EXPECT_THAT(refusal_of(bincount(), {keys}), HasSubstr("no array gives the extent 'bins'"));
  EXPECT_THAT(refusal_of(index_add<f32>(), {keys, x, longer}), HasSubstr("which is read-only"));
  EXPECT_THAT(refusal_of(twice, {Graph{"other"}.in<f32>("x", {"n"})}),
              HasSubstr("belongs to another graph"));
  EXPECT_THAT(message_of<KernelError>([&] { std::ignore = g.finish(); }),
              HasSubstr("computes nothing"));
  const auto both = queue.upload({1.0F});
  EXPECT_THAT(
      message_of<ArgumentError>([&] { chain().launch(queue, {queue.upload({0}), both, both}); }),
      HasSubstr("'y' is written and overlaps 'x'"));
}

TEST_F(Graphs, DifferentiateThroughSharedOutputsUpdatesAndScalars) {
  // y = 2x; t += a * y; z = x . t
  Graph g{"g"};
  const Wire x = g.in<f32>("x", {"n"});
  const auto a = g.scalar<f32>("a");
  const Wire t = g.inout<f32>("t", {"n"});
  const Wire y = g.apply(twice, {x});
  g.add(axpy<f32>(), {a, y, t});
  g.output("y", y);
  g.output("z", g.apply(dot<f32>(), {x, t}));
  OperatorTape tape{queue,
                    g.finish(),
                    {queue.upload({3.0F}), 5, queue.upload({1.0F}), queue.allocate<f32>(1),
                     queue.allocate<f32>(1)}};
  const auto gradients = queue.allocate<f32>({3, 1});
  tape.forward();
  for (int round = 0; round < 2; ++round) {
    tape.backward({named("y", queue.upload({1000.0F})), named("t", queue.upload({100.0F})),
                   named("z", queue.upload({1.0F}))},
                  {named("x", gradients.select(0, 0)), named("a", gradients.select(0, 1)),
                   named("t", gradients.select(0, 2))});
  }
  EXPECT_THAT(queue.download(gradients),
              ElementsAre(2 * (2000 + 1000 + 61), 2 * (600 + 18), 2 * (100 + 3)));
}

TEST_F(Graphs, HaveAGradientThatIsAProgramOfOrdinaryKernels) {
  const Gradient gradient = grad(chain().program());
  std::vector<std::string> names;
  for (const Kernel& kernel : gradient.adjoint)
    names.push_back(parse_kernel(to_text(kernel)).name());
  EXPECT_THAT(names, ElementsAre("fill", "chain_2_adjoint", "chain_1_adjoint"));
  EXPECT_EQ(gradient.forward.size(), 2);
}

TEST_F(Graphs, HaveAGradientOfNothingWhereNoPathLeadsToTheResult) {
  Graph g{"apart"};
  g.output("y", g.apply(twice, {g.in<f32>("x", {"n"})}));
  g.output("z", g.apply(twice, {g.in<f32>("w", {"m"})}));
  const auto one = queue.upload({1.0F});
  const auto slope = queue.upload({7.0F});
  OperatorTape tape{
      queue, g.finish(), {one, one, queue.allocate<f32>(1), queue.allocate<f32>(1)}, {"x"}, {"z"}};
  tape.forward();
  tape.backward({named("z", one)}, {named("x", slope)}).wait();
  EXPECT_THAT(queue.download(slope), ElementsAre(7));
}

TEST_F(Graphs, RefuseAGradientWhoseInputIsOverwritten) {
  Graph g{"g"};
  const Wire t = g.inout<f32>("t", {"n"});
  const Wire y = g.apply(twice, {t});
  g.add(axpy<f32>(), {1, y, t});
  EXPECT_THAT(
      message_of<KernelError>([&] { OperatorTape(queue, g.finish(), {queue.upload({1.0F})}); }),
      HasSubstr("a later one changes its input 't'"));
}

TEST_F(Graphs, RefuseAGradientThroughBitsThatPassBetweenKernels) {
  Graph g{"g"};
  const Wire bits =
      g.apply(map<f32>([](const auto& x) { return bitcast<u32>(x); }), {g.in<f32>("x", {"n"})});
  g.output("y", g.apply(map<u32>([](const auto& x) { return bitcast<f32>(x); }), {bits}));
  EXPECT_THAT(message_of<KernelError>([&] {
                OperatorTape(queue, g.finish({.fuse = false}),
                             {queue.upload({1.0F}), queue.allocate<f32>(1)});
              }),
              HasSubstr("no gradient can pass through a float's bits"));
}

TEST_F(Graphs, UpdateAPortTwiceThroughCellsThatRepeat) {
  Graph g{"g"};
  const Wire x = g.in<f32>("x", {"n"});
  const Wire y = g.inout<f32>("y", {"n"});
  for (int round = 0; round < 2; ++round)
    g.add(merge_operator(type_of<f32>, 1, AtomicOp::add), {y, x});
  const auto cell = queue.allocate<f32>(1);
  g.finish().launch(queue, {queue.upload({1.0F, 2.0F}), cell.indexed(queue.upload({0, 0}))});
  EXPECT_THAT(queue.download(cell), ElementsAre(6));
}

TEST_F(Graphs, DifferentiateAScan) {
  const auto x = queue.upload({1.0F, 2.0F, 3.0F});
  const auto dx = queue.allocate_like(x);
  OperatorTape tape{queue, scan<f32>(), {x, queue.allocate_like(x), queue.allocate<f32>(1)}};
  tape.forward();
  tape.backward({named("sums", x), named("total", queue.upload({10.0F}))}, {named("x", dx)});
  EXPECT_THAT(queue.download(dx), ElementsAre(16, 15, 13));
}

/// Connects operators on integers at random, over two domains.
Graph random_graph(Dice& dice) {
  static const std::vector<Operator> unary{
      map<i32>([](const auto& x) { return x * 3 + 1; }),
      from_text("in x: i32[n], out y: i32[n] = 7",
                "if x[i] % 2 == 0 { return; } y[i] += x[i]; y[i] *= 2;"),
      from_text("in x: i32[n], out y: i32[n]", "y[i] = x[n - 1 - i];"),
      from_text("in x: i32[n], out y: i32[n]", "var t: i32[2]; t[x[i] & 1] = 5; y[i] = t[0];"),
      scan<i32>()};
  static const Operator binary =
      map<i32, i32>([](const auto& a, const auto& b) { return a ^ (b + b); });
  static const Operator stable = from_text("in x: i32[n], out y: i32[n], out c: u32[1]",
                                           "if x[i] > 0 { y[atomic_inc(&c[0])] = x[i]; }");
  static const Operator scatter =
      from_text("in x: i32[n], s: i32, out y: i32[m]", "y[mod(i64(x[i]), m)] += s;");
  static const Operator update = from_text("in x: i32[n], inout y: i32[n]", "y[i] -= x[i];");
  static const Operator fetch =
      from_text("in x: i32[n], in from: i32[m], out y: i32[n]", "y[i] = from[mod(i64(x[i]), m)];");

  Graph g{"random"};
  const std::array extents{g.extent("n"), g.extent("m")};
  const auto s = g.scalar<i32>("s");
  const std::array inputs{g.in<i32>("x", {"n"}), g.in<i32>("w", {"m"})};
  std::array<std::vector<Wire>, 2> made{{{g.inout<i32>("t", {"n"})}, {g.zeros<i32>({"m"})}}};
  const auto any = [&](std::size_t side) {
    return dice.one_in(4) ? inputs[side] : dice.pick(made[side]);
  };
  for (i64 count = dice.between(3, 9); count > 0; --count) {
    const std::size_t side = dice.one_in(4) ? 1 : 0;
    const Wire x = any(side);
    std::vector<Wire>& own = made[side];
    switch (dice.between(0, 7)) {
      case 0: own.push_back(g.apply(binary, {x, any(side)})); break;
      case 1:
        own.push_back(g.add(Operator{stable.kernels()[0], Ordering::by_index}, {x})[0]);
        break;
      case 2:
        made[1 - side].push_back(g.apply(scatter, {x, s * 2, named("m", extents[1 - side])}));
        break;
      case 3: own.push_back(g.apply(fetch, {x, any(1 - side)})); break;
      case 4: g.add(update, {g.apply(unary[0], {x}), dice.pick(own)}); break;
      default: own.push_back(g.add(dice.pick(unary), {x})[0]);
    }
  }
  int outputs = 0;
  for (const std::vector<Wire>& own : made) {
    for (std::size_t at = 1; at < own.size(); ++at) {
      if (at + 1 == own.size() || dice.one_in(3))
        g.output("y" + std::to_string(outputs++), own[at]);
    }
  }
  g.add(update, {inputs[0], made[0][0]});
  return g;
}

TEST(RandomGraphs, GiveTheSameResultsFusedAndUnfused) {
  Queue queue;
  std::size_t saved = 0;
  for (const u64 seed : seeds(queue.device().platform() == "Oclgrind" ? 40 : 3)) {
    Dice dice{seed};
    const Graph g = random_graph(dice);
    std::array<std::vector<i32>, 3> data{std::vector<i32>(70), std::vector<i32>(9),
                                         std::vector<i32>(70)};
    for (std::vector<i32>& values : data)
      std::ranges::generate(values, [&] { return dice.between(-50, 50); });
    Target target = queue.device().target(dice.pick({Architecture::cpu, Architecture::gpu}));
    target.max_lanes = 8;
    const auto results = [&](const Operator& op) {
      const auto updated = queue.upload(data[2]);
      std::vector<std::vector<i32>> all;
      for (const AnyArray& array :
           op(queue, {3, queue.upload(data[0]), queue.upload(data[1]), updated},
              {.target = target}))
        all.push_back(queue.download(Array<i32>{array}));
      all.push_back(queue.download(updated));
      return all;
    };
    const Operator fused = g.finish();
    const Operator unfused = g.finish({.fuse = false});
    ASSERT_EQ(results(fused), results(unfused)) << "seed " << seed << '\n' << fused.dot();
    saved += unfused.kernels().size() - fused.kernels().size();
  }
  EXPECT_GT(saved, 0);
}

TEST_F(Graphs, ExplainEachKernel) {
  EXPECT_THAT(
      chain().explain(queue, {queue.upload({0}), queue.upload({1.0F}), queue.allocate<f32>(2)}),
      AllOf(HasSubstr("atomic_add: serial"), HasSubstr("it has no atomics")));
}

TEST_F(Graphs, KeepTheCheckOfAShiftByAConstantPastTheWidth) {
  const Operator op{parse_kernel(
      over_n("in keys: u32[n], by: i32, out counts: u32[4]", "counts[keys[i] >> by] += 1;"))};
  Graph g{"shifted"};
  g.output("counts", g.apply(op, {g.in<u32>("keys", {"n"}), 32}));
  g.finish().launch(queue, {queue.upload({9U}), queue.allocate<u32>(4)});
  EXPECT_THAT(message_of<Fault>([&] { queue.wait(); }), HasSubstr("index 9 is out of range"));
}

}  // namespace
}  // namespace fetchop::test
