// Random kernels against the interpreter, on each target. By default each array gets each of its
// legal strategies once; with FETCHOP_SCHEDULES=all, every legal combination of them is run.
// FETCHOP_SEEDS=FIRST:COUNT picks the kernels; a failure prints its seed, and the
// smallest part of its kernel that still fails.

#include <gtest/gtest-spi.h>

#include <cmath>
#include <cstdlib>
#include <iostream>
#include <numeric>

#include "fetchop/codegen/generate.hpp"
#include "fetchop/compiler/analysis/races.hpp"
#include "fetchop/compiler/evaluate.hpp"
#include "fetchop/expr/text.hpp"
#include "random_kernel.hpp"
#include "random_schedule.hpp"
#include "random_view.hpp"
#include "seeds.hpp"
#include "support/expect.hpp"

namespace fetchop::test {
namespace {

/// The values as text, so that NaNs are equal and failures can be read.
std::vector<std::string> comparable(const std::vector<Constant>& values, bool unordered) {
  std::vector<std::string> texts;
  for (const Constant value : values) texts.push_back(to_string(value));
  if (unordered) std::ranges::sort(texts);
  return texts;
}

/// The architecture under which the device uses its subgroups and float atomics, if it has any.
Architecture vendor(const Device& device) {
  if (device.limits().architecture > Architecture::gpu) return device.limits().architecture;
  const Target& extended = device.target(Architecture::intel);
  return extended.subgroups != Extension::none || extended.f32_add != Extension::none
             ? Architecture::intel
             : Architecture::gpu;
}

enum class Size : bool {
  small,
  /// Enough for the automatic choice to leave `serial`, and for blocks, pages and buckets to fill.
  large
};

/// A kernel with arguments, and what the interpreter makes of them.
class Experiment {
 public:
  Experiment(u64 seed, RandomKernel random, Size size = Size::small)
      : dice_{~seed}, random_{std::move(random)}, kernel_{*random_.kernel}, size_{size} {
    SizeBinder sizes = choose_sizes();
    scalars_ = sizes.scalars();
    for (const SymbolId id : kernel_.symbols.keys()) {
      if (!kernel_[id].is_array_parameter()) continue;
      const Cells cells = find_race_through_aliases(Ranges{kernel_}, effects_[id])
                              ? Cells::provably_distinct
                          : random_.needs_distinct_cells.contains(id) ? Cells::distinct
                                                                      : Cells::may_repeat;
      RandomView& view = views_[id] = random_view(dice_, kernel_[id], sizes.shape_of(id), cells);
      const Scalar type = kernel_[id].type.scalar;
      // Runs of equal values make keys repeat.
      const i64 run = dice_.pick({1, 1, 40});
      Constant value = dice_.value(type);
      for (Constant& cell : view.host.storage) {
        if (dice_.one_in(run)) value = dice_.value(type);
        cell = random_.exact_sums.contains(id)
                   ? Constant::from_real(type, dice_.pick({-0.0, 1.0, -7.0}))
                   : value;
      }
      if (id == random_.offsets) plant_fault(view.host);
      expected_[id] = view.host;
    }
    succeeds_ = interpret(kernel_, scalars_, expected_);
  }

  [[nodiscard]] const Kernel& kernel() const { return random_.kernel; }
  [[nodiscard]] bool succeeds() const { return succeeds_; }

  /// Parsing renumbers the symbols, so they are matched by name.
  void check_text() const {
    const std::string text = to_text(kernel());
    const Kernel parsed = parse_kernel(text);
    const std::string again = to_text(parsed);
    EXPECT_EQ(to_text(parse_kernel(again)), again);
    std::vector<Constant> scalars(parsed->slots);
    std::map<SymbolId, HostView> arrays;
    for (const SymbolId id : parsed->symbols.keys()) {
      const Symbol& symbol = (*parsed)[id];
      if (symbol.is_scalar())
        scalars[symbol.slot] = scalars_[kernel_[parameter_named(kernel_, symbol.name)].slot];
      if (symbol.is_array_parameter())
        arrays[id] = views_.at(parameter_named(kernel_, symbol.name)).host;
    }
    ASSERT_EQ(interpret(*parsed, scalars, arrays), succeeds_);
    for (const auto& [id, view] : arrays) {
      EXPECT_TRUE(!succeeds_ ||
                  view.storage ==
                      expected_.at(parameter_named(kernel_, (*parsed)[id].name)).storage)
          << (*parsed)[id].name;
    }
  }

  /// Runs schedules of each target, and counts the strategies in them.
  void check_device(Queue& queue, std::map<std::string, int>& used) {
    const std::set architectures{Architecture::cpu, Architecture::gpu, vendor(queue.device())};
    for (const Architecture architecture : architectures) {
      Target target = queue.device().target(architecture);
      target.compute_units = dice_.pick({1, 2, 3, 7});
      if (!kernel_.has_groups())
        target.max_lanes = architecture > Architecture::gpu ? 64 : dice_.pick({1, 3, 8, 64});
      // Little local memory brings on several windows.
      if (size_ == Size::small && dice_.one_in(2))
        target.local_bytes = 4096 + dice_.between(16, 200);
      if (!dice_.one_in(4)) target.model = random_model(dice_);
      for (const LaunchOptions& options : options_to_try(queue, target)) {
        std::map<SymbolId, AnyArray> storage;
        const std::vector<Argument> arguments = upload(queue, storage);
        const std::string explanation = queue.explain(kernel(), arguments, options);
        if (would_seem_to_race(target, explanation)) continue;
        ++used["(schedules)"];
        for (const std::string& title : strategies_in(explanation)) ++used[title];
        SCOPED_TRACE(options.schedule);
        SCOPED_TRACE(explanation);
        compare(queue, queue.launch(kernel(), arguments, options), storage);
        if (testing::Test::HasFailure()) return;
      }
      if (size_ == Size::small) check_reproducible(queue, target, used);
    }
  }

 private:
  /// Tickets then come in the interpreter's own order. Those by bin are refused.
  void check_reproducible(Queue& queue, const Target& target, std::map<std::string, int>& used) {
    const LaunchOptions options{
        .strategy =
            dice_.pick({Strategy::private_copies, Strategy::local_copies, Strategy::partitioned}),
        .reproducible = true,
        .target = target};
    std::map<SymbolId, AnyArray> storage;
    const std::vector<Argument> arguments = upload(queue, storage);
    std::string explanation;
    try {
      explanation = queue.explain(kernel(), arguments, options);
    } catch (const KernelError& error) {
      EXPECT_NE(error.cause().find("not reproducible"), std::string::npos) << error.what();
      ++used["(refused as not reproducible)"];
      return;
    }
    if (would_seem_to_race(target, explanation)) return;
    ++used["(reproducible)"];
    SCOPED_TRACE(explanation);
    compare(queue, queue.launch(kernel(), arguments, options), storage, true);
  }

  std::vector<LaunchOptions> options_to_try(Queue& queue, const Target& target) {
    std::vector<LaunchOptions> all{{.target = target}};
    if (size_ == Size::large) {
      if (target.is_cpu()) all.push_back({.strategy = Strategy::partitioned, .target = target});
      return all;
    }
    all.front().strategy = Strategy::direct;
    std::map<SymbolId, AnyArray> storage;
    for (const std::string& schedule : schedules_to_try(
             dice_, queue.schedules(kernel(), upload(queue, storage), {.target = target})))
      all.push_back({.target = target, .schedule = schedule});
    return all;
  }

  /// Tries sizes until they suit the interpreter, and small ones a simulator.
  SizeBinder choose_sizes() {
    while (true) {
      SizeBinder sizes{kernel_};
      for (const SymbolId id : kernel_.symbols.keys()) {
        if (kernel_[id].is_scalar())
          sizes.bind_scalar(id, std::array{Literal{scalar_for(kernel_[id])}});
      }
      sizes.finish();
      i64 largest = 0;
      for (const SymbolId id : kernel_.symbols.keys()) {
        if (!kernel_[id].is_array_parameter()) continue;
        const Shape shape = sizes.shape_of(id);
        const i64 elements = std::reduce(shape.begin(), shape.end(), i64{1}, std::multiplies{});
        // Strategies go over an array that items share once for each of its copies.
        const bool is_copied =
            size_ == Size::small && effects_[id].atomic != Id::none && !effects_[id].owned;
        largest = std::max(largest, elements * (is_copied ? 16 : 1));
      }
      const HostValues values{kernel_, sizes.scalars()};
      i64 items = 1;
      for (const Id axis : kernel_.axes) items *= values[kernel_[axis][1]];
      if (size_ == Size::large ? largest <= 300'000 : largest <= 3000 && items <= 600) return sizes;
    }
  }

  void plant_fault(HostView& offsets) {
    std::ranges::fill(offsets.storage, Constant::of(i32{0}));
    if (offsets.starts.empty() || dice_.one_in(4)) return;
    offsets.storage[static_cast<std::size_t>(dice_.pick(offsets.starts))] =
        Constant::of(dice_.pick({-200'000, 200'000}));
  }

  Constant scalar_for(const Symbol& symbol) {
    if (symbol.role == Role::scalar) return dice_.value(symbol.type.scalar);
    if (size_ == Size::large && symbol.name == "n")
      return Constant::of(dice_.pick<i64>({300, 4000, 20'000, 70'000, 70'000}) +
                          dice_.between(0, 99));
    if (size_ == Size::large && symbol.name != "w")
      return Constant::of(dice_.pick<i64>({2, 33, 1000, 140'000}));
    const bool is_large = symbol.name == "n" && kernel_.axes.size() == 1 && dice_.one_in(6);
    if (symbol.name == "n")
      return Constant::of(is_large ? dice_.between(200, 600)
                                   : dice_.pick<i64>({0, 1, 2, 15, 16, 17, 31, 33, 64, 70, 200}));
    return Constant::of(symbol.name == "w" ? dice_.pick<i64>({0, 1, 5, 17, 37})
                                           : dice_.pick<i64>({1, 2, 3, 7, 33}));
  }

  /// A short atomic swaps a whole word, which a race detector reports against a plain access to a
  /// neighbour. It is harmless, and real drivers run these cases.
  [[nodiscard]] bool would_seem_to_race(const Target& target,
                                        const std::string& explanation) const {
    if (!target.is_simulator || !strategies_in(explanation).contains("direct")) return false;
    for (const SymbolId id : effects_.keys()) {
      const ArrayEffects& array = effects_[id];
      if (is_short(kernel_[id].type.scalar) && array.atomic != Id::none &&
          std::min(array.load, array.store) != Id::none)
        return true;
    }
    return false;
  }

  /// The strategies on the lines of an explanation that name an atomic.
  static std::set<std::string> strategies_in(const std::string& explanation) {
    std::set<std::string> titles;
    for (auto at = explanation.find(": atomic_"); at != std::string::npos;
         at = explanation.find(": atomic_", at + 1)) {
      const std::size_t begin = explanation.find(": ", at + 1) + 2;
      titles.insert(explanation.substr(begin, explanation.find_first_of(",\n", begin) - begin));
    }
    return titles;
  }

  std::vector<Argument> upload(Queue& queue, std::map<SymbolId, AnyArray>& storage) const {
    std::vector<Argument> arguments;
    for (const Symbol& symbol : kernel_.symbols) {
      if (symbol.is_scalar())
        arguments.push_back(
            named(symbol.name, Argument{std::vector{Literal{scalars_[symbol.slot]}}}));
    }
    for (const auto& [id, view] : views_) {
      const auto size = static_cast<std::size_t>(bytes_of(kernel_[id].type.scalar));
      std::vector<std::byte> bytes(view.host.storage.size() * size);
      for (std::size_t at = 0; at < view.host.storage.size(); ++at)
        view.host.storage[at].to_memory(&bytes[at * size]);
      arguments.emplace_back(view.make(
          queue, storage.emplace(id, queue.upload(kernel_[id].type, bytes)).first->second));
    }
    return arguments;
  }

  void compare(Queue& queue, const Event& launch, const std::map<SymbolId, AnyArray>& storage,
               bool in_order = false) const {
    const std::optional<Fault> fault = launch.fault();
    queue.clear_fault();
    ASSERT_EQ(!fault, succeeds_) << (fault ? fault->what() : "the device found no fault");
    for (const auto& [id, array] : storage) {
      if (fault && !kernel_[id].is_read_only()) continue;
      const Scalar type = array.type().scalar;
      std::vector<std::byte> bytes(static_cast<std::size_t>(array.size()) * array.type().bytes());
      queue.download(array, [&](std::size_t) { return bytes.data(); });
      std::vector<Constant> got;
      for (std::size_t at = 0; at < bytes.size(); at += static_cast<std::size_t>(bytes_of(type)))
        got.push_back(Constant::from_memory(type, &bytes[at]));
      if (got == expected_.at(id).storage) continue;
      const bool unordered = !in_order && random_.unordered.contains(id);
      EXPECT_EQ(comparable(got, unordered), comparable(expected_.at(id).storage, unordered))
          << kernel_[id].name;
    }
  }

  Dice dice_;
  RandomKernel random_;
  const KernelData& kernel_;
  Size size_;
  PerSymbol<ArrayEffects> effects_ = analyse_effects(Ranges{kernel_});
  std::vector<Constant> scalars_;
  std::map<SymbolId, RandomView> views_;
  std::map<SymbolId, HostView> expected_;
  bool succeeds_ = false;
};

TEST(RandomKernels, PrintAndParseToTheSameKernel) {
  for (const u64 seed : seeds(300)) {
    const Experiment experiment{seed, random_kernel(seed)};
    SCOPED_TRACE("seed " + std::to_string(seed) + "\n" + to_text(experiment.kernel()));
    ASSERT_NO_THROW(experiment.check_text());
    ASSERT_FALSE(HasFailure());
  }
}

/// Whether `check` fails, which is not held against the running test.
bool fails_quietly(const std::function<void()>& check) {
  testing::TestPartResultArray failures;
  const testing::ScopedFakeTestPartResultReporter reporter{&failures};
  EXPECT_NO_THROW(check());
  return failures.size() > 0;
}

/// Returns how many launches each strategy has had.
std::map<std::string, int> check_kernels(const std::vector<u64>& all, Size size) {
  Queue queue;
  std::map<std::string, int> used;
  int faulting = 0;
  for (const u64 seed : all) {
    const auto check = [&](const RandomKernel& random) {
      Experiment experiment{seed, random, size};
      experiment.check_device(queue, used);
      faulting += experiment.succeeds() ? 0 : 1;
    };
    const auto fails = [&](const RandomKernel& random) {
      return fails_quietly([&] { check(random); });
    };
    if (!fails(random_kernel(seed))) continue;
    const RandomKernel smallest = shrunk(seed, fails);
    ADD_FAILURE() << "seed " << seed << " fails, and shrinks to\n" << to_text(smallest.kernel);
    EXPECT_NO_THROW(check(smallest));
    return used;
  }
  std::cout << all.size() << " kernels agreed, " << faulting
            << " of them on a fault. Launches by strategy:\n";
  for (const auto& [title, launches] : used) std::cout << "  " << title << ": " << launches << '\n';
  return used;
}

TEST(RandomKernels, AgreeWithTheInterpreter) {
  const bool compiles_quickly = Device::best().limits().is_simulator;
  const std::vector<u64> all = seeds(compiles_quickly ? 100 : 10);
  const std::map<std::string, int> used = check_kernels(all, Size::small);
  if (all.size() < 100) return;
  for (const char* const title :
       {"direct", "filtered", "serial", "owned cells", "columns by core", "register accumulators",
        "private copies", "private copies in local memory", "partitioned", "reserved tickets",
        "ordered tickets"})
    EXPECT_TRUE(used.contains(title)) << title;
}

TEST(LargeRandomKernels, MatchTheInterpreter) {
  EXPECT_FALSE(check_kernels(seeds(16), Size::large).empty());
}

TEST(Shrinking, KeepsOnlyWhatTheFailureNeeds) {
  const auto has_maximum = [](const RandomKernel& random) {
    return to_text(random.kernel).contains("atomic_max");
  };
  std::size_t before = 0;
  std::size_t after = 0;
  for (u64 seed = 0; seed < 100; ++seed) {
    if (!has_maximum(random_kernel(seed))) continue;
    const RandomKernel smallest = shrunk(seed, has_maximum);
    EXPECT_TRUE(has_maximum(smallest)) << seed;
    before += random_kernel(seed).statements.size();
    after += smallest.statements.size();
  }
  EXPECT_LT(2 * after, before);
}

}  // namespace
}  // namespace fetchop::test
