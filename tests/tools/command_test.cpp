#include "fetchop/tools/npy.hpp"
#include "workspace.hpp"

namespace fetchop::test {
namespace {

using Command = Workspace;

const std::string tally = "fetchop run tally.fop limit=3 bins=3 'weights=[1.5, 2, 4]' ";

TEST_F(Command, RunPrintsEachWrittenArray) {
  for (const char* options : {"", "--target gpu", "--strategy direct", "--unchecked --device 0"}) {
    const Outcome outcome = shell(tally + "keys=[0,2,2] " + options);
    EXPECT_EQ(
        outcome.out,
        "sums = [1.5, 0.0, 6.0]\nlargest = [1.5, -inf, 4.0]\ncount = [1]\nheavy = [2, 0, 0]\n")
        << outcome.err;
    EXPECT_EQ(outcome.status, 0);
  }
}

TEST_F(Command, RunTakesVectorsJaggedRowsAndRawFiles) {
  write("k.fop",
        "kernel k(inout rows: i32[n, _], by: vec2<i32>, out ends: vec2<i32>[n]) { parallel i < n { "
        "rows[i, 0] += 1; ends[i] = by * i32(len(rows[i])); } }");
  EXPECT_EQ(shell("fetchop run k.fop 'rows=[[1,2],[3]]' by=[1,10]").out,
            "rows = [[2, 2], [4]]\nends = [[2, 20], [1, 10]]\n");
  EXPECT_EQ(shell("fetchop run degrees.fop edges=[] nodes=1").out,
            "out_degree = [0]\nin_degree = [0]\n");
  write("my file", std::string{"\1\1\0", 3});
  EXPECT_THAT(shell("fetchop run byte_counts.fop --raw 'bytes=my file'").out,
              testing::StartsWith("counts = [1, 2, 0, "));
}

TEST_F(Command, RepeatRestoresInoutArraysAndLongOutputIsAbridged) {
  write("k.fop",
        "kernel k(inout a: i32[2], out b: i64[n]) { parallel i < n { a[0] += 1; b[i] = i; } }");
  EXPECT_THAT(shell("fetchop run k.fop a=[1,2] n=5000 --repeat 3").out,
              testing::StartsWith(
                  "a = [5001, 2]\nb = [0, 1, 2, 3, ..., 4996, 4997, 4998, 4999]\nmedian_ms: "));
}

TEST_F(Command, ReproducibleSumsAreExact) {
  EXPECT_THAT(
      shell(
          "fetchop run tally.fop limit=0 bins=1 keys=[0,0,0] weights=[1e30,1,-1e30] --reproducible")
          .out,
      testing::StartsWith("sums = [1.0]\n"));
  EXPECT_THAT(shell("fetchop explain tally.fop --reproducible").out,
              HasSubstr("order: the result does not depend on the order of items\n"));
}

TEST_F(Command, GradGivesTheGradientOfEachFloatInput) {
  write("k.fop",
        "kernel k(in x: f32[n], s: f32, inout y: f32[1]) { parallel i < n { atomic_max(&y[0], s * "
        "x[i]); } }");
  const std::string run = "fetchop run k.fop x=[5,5,1] s=2 y=[0] ";
  EXPECT_THAT(
      shell(run + "--grad y=[1] --repeat 2 --save x.grad=dx.npy").out,
      testing::StartsWith("y = [10.0]\nx.grad = [1.0, 1.0, 0.0]\ns.grad = 5.0\ny.grad = [0.0]\n"));
  EXPECT_EQ(read("dx.npy").size(), 128 + 12);
  EXPECT_THAT(shell(run + "--grad x=[1,1,1]").err, HasSubstr("--grad needs an out or inout array"));
  EXPECT_THAT(shell(run + "--grad y=[1,1]").err, HasSubstr("its gradient has another shape"));
  const std::string adjoint = shell("fetchop dump k.fop --adjoint --target cpu").out;
  EXPECT_THAT(adjoint,
              AllOf(HasSubstr("void k_adjoint_main("), HasSubstr("void k_y_initial_main(")));
  EXPECT_EQ(occurrences(adjoint, "void fetchop_map_constants("), 1);
}

TEST_F(Command, SavedArraysFeedTheNextRun) {
  const Outcome outcome = shell(
      "fetchop run degrees.fop edges=[[0,1],[0,2],[2,1]] nodes=4 --save out_degree=out.npy --save "
      "in_degree=in.npy >/dev/null && fetchop run degree_summary.fop out_degree=out.npy "
      "in_degree=in.npy");
  EXPECT_EQ(outcome.out, "largest = [2, 2]\nconnected = [3]\n") << outcome.err;
  EXPECT_EQ(read("out.npy").size(), 128 + 16);
}

TEST_F(Command, AFailureNamesItsCauseAndSavesNothing) {
  write("bad.fop", "kernel tally(out sums: f32[1]) {\n  parallel i < 1 { sums[0] = ; }\n}");
  write("reals.npy", tools::npy_header({Scalar::f64, {3}}) + std::string(24, '\0'));
  write("sums.npy", "precious");
  const std::vector<std::pair<std::string, std::string>> cases{
      {tally + "keys=[0,3,2]",
       "tally.fop:10:5: error: fault in kernel 'tally': index 3 is out of range for 'sums', whose "
       "extent in dimension 0 is 3"},
      {tally + "keys=[0,1]", "the extent 'n' is 2 in 'keys', but 3 in 'weights'"},
      {tally + "keys=reals.npy",
       "the argument 'keys': the parameter holds i32, but the file holds f64"},
      {tally + "keys=absent.npy", "cannot read 'absent.npy': No such file"},
      {tally + "keys=[0,1,2] --save count=absent/count.npy", "cannot write 'absent/count.npy'"},
      {"fetchop run bad.fop", "bad.fop:2:30: error: expected an expression"},
      {"POCL_EXTRA_BUILD_FLAGS=-Dsums=7 " + tally + "keys=[0,1,2]",
       "could not build kernel 'tally'"},
      {"mkdir none; OCL_ICD_VENDORS=none " + tally + "keys=[0,1,2]",
       "no OpenCL platform was found. Install"},
      {"POCL_DEVICES=none " + tally + "keys=[0,1,2]",
       "no OpenCL device was found on the platforms"},
      {tally + "keys=[0,1,2] --device abacus", "no OpenCL device matches 'abacus'"},
  };
  for (const auto& [command, message] : cases) {
    const Outcome outcome = shell(command + " --save sums=sums.npy");
    EXPECT_EQ(outcome.status, 1) << command;
    EXPECT_THAT(outcome.err, HasSubstr(message));
    EXPECT_EQ(outcome.out, "");
    EXPECT_EQ(read("sums.npy"), "precious");
  }
  EXPECT_THAT(shell("ls -A").out, Not(HasSubstr(".fetchop-")));
}

TEST_F(Command, AWrongCommandLineExitsWith2) {
  write("two.fop", "kernel a() { parallel i < 1 { } } kernel b() { parallel i < 1 { } }");
  write("a.npy", tools::npy_header({Scalar::u8, {1}}) + "a");
  const std::vector<std::pair<std::string, std::string>> cases{
      {"fetchop", "A subcommand is required"},
      {"fetchop dump tally.fop --target abacus", "abacus"},
      {"fetchop dump tally.fop --layout sums=round", "'round' is not a layout"},
      {"fetchop dump two.fop", "has several kernels; choose one of a, b with --kernel"},
      {"fetchop dump tally.fop --set block_items=3", "must be a power of two from 1 to 256"},
      {tally + "keys", "expected name=VALUE"},
      {tally + "keyz=[1]", "did you mean 'keys'?"},
      {tally + "keys=0,1,2", "a list needs brackets, as in 'keys=[0,1,2]'"},
      {tally + "keys=[0,1,2] sums=s.npy", "to write it, use --save sums=s.npy"},
      {tally + "keys=[1,", "expected a number"},
      {tally, "needs a value for 'keys'"},
      {"fetchop run degrees.fop edges=[]", "no array gives the extent 'nodes'; pass it by name"},
      {tally + "keys=[0,1,2] --save keys=k.npy", "--save needs an out or inout array"},
      {tally + "keys=[0,1,2] --save sums=s.csv",
       "use --save sums=s.npy, and convert that with numpy.savetxt"},
      {tally + "keys=[0,1,2] --save sums=s.NPZ",
       "use --save sums=s.npy, and convert that with numpy.savez"},
      {"fetchop run byte_counts.fop --raw bytes=a.npy",
       "'a.npy' is a .npy file, and --raw would take its header for data; pass bytes=a.npy"},
  };
  for (const auto& [command, message] : cases) {
    const Outcome outcome = shell(command);
    EXPECT_EQ(outcome.status, 2) << command;
    EXPECT_THAT(outcome.err, HasSubstr(message));
  }
}

TEST_F(Command, DumpAndExplainNeedNoDevice) {
  const std::string without_drivers = "mkdir -p none; OCL_ICD_VENDORS=none fetchop ";
  EXPECT_THAT(shell(without_drivers + "dump degrees.fop").out,
              AllOf(HasSubstr("for target gpu"), HasSubstr("__local uint out_degree_tile")));
  EXPECT_THAT(shell(without_drivers + "dump degrees.fop --ir --target cpu").out,
              HasSubstr("scratch out_degree_copies: u32["));
  EXPECT_THAT(shell(without_drivers + "dump degrees.fop --layout edges=indexed-bucketed").out,
              HasSubstr("edges_buckets"));
  EXPECT_THAT(shell(without_drivers + "explain degrees.fop m=103689 nodes=8298").out,
              HasSubstr("degrees.fop:6: atomic_add: private copies"));
}

TEST_F(Command, TakesSchedulesAndKnobs) {
  const std::string run = tally + "keys=[0,2,2] --schedule ";
  const Outcome forced = shell(run + "'sums=partitioned, largest=private' --set page_entries=2");
  EXPECT_EQ(forced.status, 0) << forced.err;
  EXPECT_EQ(forced.out, shell(tally + "keys=[0,2,2]").out);
  EXPECT_THAT(shell(run + "count=private").err, HasSubstr("but an old value is used"));

  const std::string show = " fetchop explain tally.fop --device Portable --model";
  EXPECT_THAT(shell("FETCHOP_MODEL='min_run=3, batch_items=2'" + show + " --set min_run=5").out,
              AllOf(HasSubstr("\nmin_run = 5\n"), HasSubstr("\nbatch_items = 2\n")));
  EXPECT_THAT(shell("FETCHOP_MODEL=speed=11" + show).err,
              HasSubstr("FETCHOP_MODEL: the machine model has no knob 'speed'"));
  EXPECT_THAT(
      shell("fetchop dump degrees.fop --passes").out,
      AllOf(HasSubstr("// After privatize_in_tiles\n"), Not(HasSubstr("// After partition"))));
}

TEST_F(Command, DevicesListsTheAtomics) {
  EXPECT_THAT(
      shell("fetchop devices").out,
      AllOf(HasSubstr("the default"), HasSubstr("native: inc dec add"), HasSubstr("emulates")));
}

TEST_F(Command, FetchopDumpWritesEachKernelThatIsCompiled) {
  EXPECT_EQ(shell("FETCHOP_DUMP=dumped " + tally +
                  "keys=[0,1,2] >/dev/null; cd dumped; fetchop dump tally-*.fop >/dev/null && grep "
                  "-c '^void tally_main' tally-*.cl && grep -c 'atomic_max: serial' tally-*.txt")
                .out,
            "1\n1\n");
}

}  // namespace
}  // namespace fetchop::test
