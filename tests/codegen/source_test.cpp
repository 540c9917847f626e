// The generated text. FETCHOP_UPDATE_GOLDEN=1 rewrites the golden files; review their diff.

#include <pthread.h>

#include <clocale>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "fetchop/codegen/generate.hpp"
#include "fetchop/expr/builder.hpp"
#include "golden.hpp"

namespace fetchop::test {
namespace {

namespace fs = std::filesystem;

Kernel example(const std::string& name) {
  return parse_kernel(content_of(source_root / "examples" / (name + ".fop")));
}

std::string direct_source(const std::string& text) {
  return generate(parse_kernel(text), Target::gpu(), {.strategy = Strategy::direct}).source();
}

/// Whether clang takes the plan for a `machine`, and `assemble` then reads its assembly.
bool compiles(const Plan& plan, const std::string& machine, const std::string& assemble = "true") {
  const std::string stem = fs::path{testing::TempDir()} / ("fetchop-" + std::to_string(getpid()));
  std::ofstream{stem + ".cl"} << plan.source();
  const std::string command = FETCHOP_CLANG " -x cl -O2 -Wall -Werror -nogpulib -S " +
                              plan.build_options + " " + machine + " " + stem + ".cl -o " + stem +
                              ".s && " + assemble + " " + stem + ".s";
  const int status = std::system(command.c_str());
  fs::remove(stem + ".cl");
  fs::remove(stem + ".s");
  return status == 0;
}

/// Plans that between them use every path of a GPU target.
std::vector<Plan> gpu_plans(const Target& target) {
  std::vector<Plan> plans;
  for (const std::string name : {"tally", "degrees", "degree_summary", "tiled"})
    plans.push_back(generate(example(name), target));
  const Kernel wide = parse_kernel(over_n(
      "in k: i32[n], in x: f64[n], out a: f64[m], out b: f32[m], out c: f64[m], out d: f16[m]",
      "a[k[i]] += x[i]; b[k[i]] -= 1; atomic_min(&c[k[i]], x[i]); d[k[i]] += f16(x[i]);"));
  for (const Strategy strategy : {Strategy::combined, Strategy::local_copies, Strategy::direct})
    plans.push_back(generate(wide, target, {.strategy = strategy}));
  const Kernel triples = parse_kernel(
      "reduction total(a: vec3<f64>, b: vec3<f64>) -> vec3<f64> = vec3<f64>(0) { return a + b; }" +
      over_n("in k: i32[n], out a: vec3<f64>[m]", "atomic_reduce(&a[k[i]], total, f64(i));"));
  for (const std::string schedule : {"a=local", "a=direct"})
    plans.push_back(generate(triples, target, {.schedule = schedule}));
  return plans;
}

TEST(Source, MatchesTheGoldenFiles) {
  const Assumptions indexed{
      .layouts = {
          {"sums", {Storage::strided, {Scalar::i32, Scalar::none, Scalar::none, Scalar::none}}},
          {"keys", {Storage::bucketed}}}};
  const std::map<std::string, Plan> plans{
      {"byte_counts.cpu", generate(example("byte_counts"), Target::cpu())},
      {"byte_counts.gpu", generate(example("byte_counts"), Target::gpu())},
      {"degree_summary.cpu", generate(example("degree_summary"), Target::cpu())},
      {"degree_summary.gpu", generate(example("degree_summary"), Target::gpu())},
      {"tally.cpu", generate(example("tally"), Target::cpu())},
      {"tally.nvidia", generate(example("tally"), Target::nvidia())},
      {"tally.direct", generate(example("tally"), Target::gpu(), {.strategy = Strategy::direct})},
      {"tally.views",
       generate(example("tally"), Target::gpu(), {.strategy = Strategy::direct}, indexed)},
      {"tiled.gpu", generate(example("tiled"), Target::gpu())},
  };
  for (const auto& [name, plan] : plans) expect_golden("golden/" + name + ".cl", plan.source());
}

TEST(Source, EachOfTheElevenIsItsOwnBuiltin) {
  for (const std::string type : {"i32", "u32"}) {
    for (const std::string call :
         {"inc(&a[i]", "dec(&a[i]", "add(&a[i], v", "sub(&a[i], v", "xchg(&a[i], v", "min(&a[i], v",
          "max(&a[i], v", "and(&a[i], v", "or(&a[i], v", "xor(&a[i], v", "cmpxchg(&a[i], v, v"}) {
      const std::string source =
          direct_source(over_n("inout a: " + type + "[n], v: " + type, "atomic_" + call + ");"));
      EXPECT_THAT(source, HasSubstr("atomic_" + call + ");"));
      EXPECT_EQ(occurrences(source, "atomic_"), 1) << source;
    }
  }
}

TEST(Source, ProvenChecksAreDropped) {
  const auto checks = [](const std::string& launch) {
    return generate(parse_kernel("kernel k(in a: i32[n], in b: u8[n], in flat: i32[h * w], out c: "
                                 "i32[256], inout s: i32[1]) { " +
                                 launch + " }"),
                    Target::cpu(), {.strategy = Strategy::direct})
        .sites.size();
  };
  for (const char* launch :
       {"parallel i < n { c[b[i]] += a[n - 1 - i]; }",
        "parallel i < n - 1 { c[a[i + 1] & 255] += a[i]; }",
        "parallel y < h, x < w { s[0] += flat[y * w + x]; }",
        "parallel i < n { if i > 0 { s[0] += a[i - 1]; } }",
        "parallel i < n { for j in i..n { s[0] += a[j] / 2; } }",
        "parallel i < n { let k = a[i]; if k < 0 || k >= 256 { return; } c[k] += 1; }",
        "groups g < n lanes t < 64 { let i = g * 64 + t; if i < n { c[t] += a[i]; } }"}) {
    EXPECT_EQ(checks(launch), 0) << launch;
  }
  for (const char* launch :
       {"parallel i < n { c[a[i]] += 1; }", "parallel i < n { s[0] += a[i + 1]; }",
        "parallel i < n { s[0] += a[i - 1]; }", "parallel i < n { c[a[i] % 256] += 1; }",
        "parallel i < n { let k = a[i]; if k < 256 { c[k] += 1; } }",
        "parallel i < n { let k = a[i]; if k + 1 > 0 && k + 1 <= 256 { } else { c[k] += 1; } }",
        "parallel i < n { s[0] += 1 / a[i]; }",
        "parallel i < n { let k = a[i]; c[k] += 1; c[k] += 2; }",
        "parallel y < h, x < w { s[0] += flat[y * h + x]; }"}) {
    EXPECT_EQ(checks(launch), 1) << launch;
  }
}

// Pitfall: literals follow the locale, or lose digits.
TEST(Source, IsTheSameUnderACommaLocaleAndHoldsNoDouble) {
  const std::string text =
      over_n("out a: f32[n] = 1234.5", "a[i] += 1 / 3 + f32(i) * 1e-3 + sqrt(2.5);");
  const std::string plain = direct_source(text);
  const fs::path locales =
      fs::path{testing::TempDir()} / ("fetchop-locales-" + std::to_string(getpid()));
  fs::create_directory(locales);
  ASSERT_EQ(
      std::system(
          (FETCHOP_LOCALEDEF " -i de_DE -f ISO-8859-1 " + (locales / "de_DE").string()).c_str()),
      0);
  setenv("LOCPATH", locales.c_str(), 1);
  const std::locale before = std::locale::global(std::locale{"de_DE"});
  EXPECT_EQ(std::to_string(0.5), "0,500000");
  EXPECT_EQ(direct_source(text), plain);
  // Pitfall: the host program's state. This locale groups digits too.
  EXPECT_THAT(direct_source(over_n("out a: i32[n]", "for j in 0..2000 { a[i] += j; }")),
              HasSubstr("2000"));
  std::locale::global(before);
  fs::remove_all(locales);
  EXPECT_THAT(plain, AllOf(HasSubstr("0.33333334f"), HasSubstr("1234.5f"), Not(HasSubstr("double")),
                           Not(HasSubstr("fp64"))));
}

// Pitfall: users' names reach the source.
TEST(Source, NamesAndFileNamesNeverBecomeCode) {
  const Kernel kernel = parse_kernel(
      "kernel kernel(in half: f32[or], M_PI: f32, __FILE__: f32, out get_group_id: f32[or], out "
      "int4: i32[1], inout fetchop_fault: i32[groups]) { parallel float < or { let min = "
      "half[float] * M_PI; let lane = max(min, __FILE__); get_group_id[float] = lane; int4[0] += "
      "1; fetchop_fault[i32(lane)] += 1; } }",
      "*/ x\n#error.fop");
  for (const Target& target : {Target::cpu(), Target::gpu()}) {
    const Plan plan = generate(kernel, target);
    const std::string& source = plan.source();
    EXPECT_THAT(source, Not(HasSubstr("#error")));
    EXPECT_TRUE(compiles(plan, "--target=x86_64-linux-gnu -Xclang -cl-ext=+all")) << source;
  }
}

TEST(Source, CompilesForAmdGpus) {
  // As AMD's driver does; clang's second copy of each kernel could not use local memory.
  for (const Plan& plan : gpu_plans(Target::amd()))
    EXPECT_TRUE(compiles(
        plan, "--target=amdgcn-amd-amdhsa -mcpu=gfx90a -mllvm -amdgpu-internalize-symbols"))
        << plan.source();
}

TEST(Source, AssemblesForNvidiaGpus) {
  std::string all;
  for (Plan& plan : gpu_plans(Target::nvidia())) {
    // libclc stands in for the driver's built-in functions, but lacks these two.
    plan.opencl.insert(0,
                       "#define atom_cmpxchg __sync_val_compare_and_swap\n#define atom_min(p, v) "
                       "__atomic_fetch_min(p, v, 0)\n");
    const std::string machine =
        "--target=nvptx64-nvidia-nvcl -march=sm_80 -Xclang -target-feature -Xclang +ptx70 -Xclang "
        "-cl-ext=+cl_khr_int64_base_atomics,+cl_khr_int64_extended_atomics -Wno-linker-warnings "
        "-Xclang -mlink-builtin-bitcode -Xclang " FETCHOP_LIBCLC;
    EXPECT_TRUE(compiles(plan, machine, FETCHOP_PTXAS " -arch=sm_90 -o /dev/null"))
        << plan.source();
    all += plan.source();
  }
  for (const char* instruction : {"atom.global.add.f32", "atom.global.add.f64",
                                  "atom.shared.add.f32", "shfl.sync.bfly", "vote.sync.all"})
    EXPECT_THAT(all, HasSubstr(instruction));
}

// Pitfall: deep or shared expressions.
TEST(Source, AChainAMillionDeepNeedsNoStack) {
  const auto work = [](void* lines) -> void* {
    Builder k{"deep"};
    const auto a = k.inout<f32>("a", {"n"});
    k.parallel(a.size(), [&](const Index& i) {
      std::optional<Value<f32>> value{a[i]};
      for (int link = 0; link < 1'000'000; ++link) value.emplace(-*value);
      a[i] = *value;
    });
    const Kernel kernel = k.finish();
    *static_cast<std::size_t*>(lines) =
        occurrences(to_text(kernel) + generate(kernel, Target::gpu()).source(), "\n");
    return nullptr;
  };
  std::size_t lines = 0;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 512 << 10);
  pthread_t thread{};
  ASSERT_EQ(pthread_create(&thread, &attributes, work, &lines), 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
  EXPECT_GT(lines, 100'000);
}

TEST(Source, SharedValuesPrintOnce) {
  Builder k{"doubling"};
  const auto a = k.inout<f32>("a", {"n"});
  k.parallel(a.size(), [&](const Index& i) {
    std::optional<Value<f32>> x{a[i]};
    for (int round = 0; round < 64; ++round) x.emplace(*x + *x);
    a[i] = *x;
  });
  const Kernel kernel = k.finish();
  EXPECT_EQ(occurrences(to_text(kernel), " + "), 64);
  EXPECT_LT(generate(kernel, Target::gpu()).source().size(), 5000);
}

}  // namespace
}  // namespace fetchop::test
