// Times each workload beside its peers, verifies every result, and prints a table of ratios.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <list>

#include "fetchop/expr/text.hpp"
#include "opencl_peers.hpp"
#include "openmp.hpp"
#include "outside_peers.hpp"
#include "timing.hpp"

namespace fetchop::bench {
namespace {

constexpr i64 full_size = 1 << 24;
constexpr std::array<std::string_view, 9> all_peers{"global", "local",   "Boost", "Warp", "Dr.Jit",
                                                    "Taichi", "PyTorch", "CUDA",  "CUB"};
/// The last three run only on a GPU.
constexpr std::size_t cpu_peers = 6;

struct Settings {
  std::vector<i64> sizes{full_size};
  std::string only;
  std::string device;
  std::string keys;
  std::string python;
  std::string cuda;
  std::string strategy;
  bool alone = false;
};

/// Milliseconds by contender. A wrong result is negative.
using Times = std::map<std::string, double, std::less<>>;

class Trial {
 public:
  Trial(Queue& queue, const Workload& workload, const Settings& settings)
      : queue_{queue}, workload_{workload}, kernel_{parse_kernel(workload.kernel)} {
    for (const Symbol& symbol : kernel_->symbols) {
      if (!symbol.is_array_parameter()) continue;
      const bool is_input = arrays_.size() < workload.inputs.size();
      const HostArray& host = is_input ? workload.inputs[arrays_.size()]
                                       : workload.outputs[arrays_.size() - workload.inputs.size()];
      const Shape shape{host.shape.begin(),
                        host.shape.begin() + static_cast<std::ptrdiff_t>(symbol.rank())};
      const AnyArray dense = is_input ? queue.upload(symbol.type, host.data(), shape)
                                      : queue.allocate(symbol.type, shape);
      arrays_.push_back(workload.view ? workload.view(queue, dense) : dense);
      if (symbol.role == Role::out) cleared_.push_back(dense);
      const double share = symbol.role == Role::inout ? workload.touched_share : 1;
      bytes_ +=
          share * static_cast<double>(dense.size()) * static_cast<double>(symbol.type.bytes());
    }
    runs_["fetchop"] = launcher(
        {.strategy = strategy_named(settings.strategy), .reproducible = workload.reproducible});
    if (workload.reproducible) {
      runs_["fetchop"]();
      scratch_bytes_ = static_cast<double>(queue.statistics().scratch_bytes);
      runs_["default"] = launcher({});
    }
    if (settings.alone) return;
    runs_["direct"] = launcher({.strategy = Strategy::direct});
    runs_.merge(opencl_peers(queue, workload, arrays_, cleared_));
    has_yardstick_ = workload.openmp && queue.device().target().is_cpu();
  }

  /// The least that must move: each array once.
  [[nodiscard]] double bytes() const { return bytes_; }

  [[nodiscard]] double scratch_bytes() const { return scratch_bytes_; }

  Times measure() {
    Times times;
    std::vector<std::string> names;
    std::vector<Run> runs;
    const auto enter = [&](const std::string& name, const Run& run, Results results) {
      times[name] = -1;
      if (!workload_.is_right(results)) return;
      names.push_back(name);
      runs.push_back(run);
    };
    for (const auto& [name, run] : runs_) enter(name, run, first_results(run));
    HostArray host = workload_.outputs.front();
    if (has_yardstick_) {
      host.bytes.resize(static_cast<std::size_t>(output(0).size()) * output(0).type().bytes());
      const Run run = [&] { workload_.openmp(host.bytes.data()); };
      run();
      enter("OpenMP", run, {numbers_of(host)});
    }
    const std::vector<double> medians = median_milliseconds(runs);
    for (std::size_t at = 0; at < names.size(); ++at) times[names[at]] = medians[at];
    return times;
  }

 private:
  [[nodiscard]] const AnyArray& output(std::size_t at) const {
    return arrays_[workload_.inputs.size() + at];
  }

  Run launcher(const LaunchOptions& options) {
    if (workload_.launcher) return workload_.launcher(queue_, arrays_, options);
    return [this, options, arguments = std::vector<Argument>{arrays_.begin(), arrays_.end()}] {
      queue_.launch(kernel_, arguments, options).wait();
    };
  }

  /// Runs once from zeros, which also warms it up.
  Results first_results(const Run& run) {
    std::vector<HostArray> hosts = workload_.outputs;
    for (std::size_t at = 0; at < hosts.size(); ++at) {
      hosts[at].bytes.resize(static_cast<std::size_t>(output(at).size()) *
                             output(at).type().bytes());
      if (!workload_.view) queue_.write_bytes(output(at), hosts[at].data());
    }
    run();
    Results results;
    for (std::size_t at = 0; at < hosts.size(); ++at) {
      queue_.download(output(at), [&](std::size_t) { return hosts[at].bytes.data(); });
      results.push_back(numbers_of(hosts[at]));
    }
    return results;
  }

  Queue& queue_;
  const Workload& workload_;
  Kernel kernel_;
  std::vector<AnyArray> arrays_;
  std::vector<AnyArray> cleared_;
  std::map<std::string, Run> runs_;
  bool has_yardstick_ = false;
  double bytes_ = 0;
  double scratch_bytes_ = 0;
};

/// Bytes a millisecond: of reading on a CPU, and of copying on a GPU.
double bandwidth(Queue& queue) {
  const std::vector<f32> words(2 * full_size, 1);
  const double bytes = 4.0 * static_cast<double>(words.size());
  if (queue.device().target().is_cpu()) {
    // The best of several, since OpenMP's threads take a while to spread over the cores.
    const Run read = [&] { openmp::sum(words); };
    return bytes / std::ranges::min(median_milliseconds({read, read, read, read, read, read}));
  }
  return 2 * bytes /
         median_milliseconds({device_copy(queue, queue.upload(words), queue.upload(words))})
             .front();
}

/// Prints one row, and returns whether fetchop's results were right.
bool report(const std::string& name, const Workload& workload, const Times& times,
            std::span<const std::string_view> peer_names, double of_bandwidth, bool has_goals) {
  const auto time_of = [&](std::string_view contender) {
    return times.contains(contender) ? times.find(contender)->second : 0.0;
  };
  const auto cell = [&](std::string_view contender) {
    const double time = time_of(contender);
    return time == 0  ? ""
           : time < 0 ? "wrong"
                      : fmt::format("{:.{}f}", time,
                                    time < 1     ? 3
                                    : time < 100 ? 1
                                                 : 0);
  };
  const double ours = time_of("fetchop");
  const auto ratio = [&](double time) {
    return time > 0 ? fmt::format("{:.1f}x", time / ours) : "";
  };
  double fastest = 0;
  std::string row = fmt::format("| {} | {} | {} |", name, cell("fetchop"), cell("direct"));
  for (const std::string_view peer : peer_names) {
    if (time_of(peer) > 0 && (fastest == 0 || time_of(peer) < fastest)) fastest = time_of(peer);
    row += fmt::format(" {} |", cell(peer));
  }
  std::vector<std::string> misses;
  const Goal goal = has_goals ? workload.goal : Goal{};
  if (!workload.reproducible && time_of("direct") > 0 && ours > 1.05 * time_of("direct"))
    misses.emplace_back("slower than direct");
  if (!goal.against.empty()) fastest = time_of(goal.against);
  if (goal.against == "global" && ours > 4 * time_of("default"))
    misses.emplace_back("over 4x default");
  if (fastest > 0 && fastest / ours < goal.over_peers &&
      (goal.of_bandwidth == 0 || of_bandwidth < goal.of_bandwidth))
    misses.push_back(fmt::format("under {}x peer", goal.over_peers));
  if (time_of("OpenMP") > 0 && time_of("OpenMP") / ours < goal.over_openmp)
    misses.push_back(fmt::format("under {}x OpenMP", goal.over_openmp));
  fmt::print("{} {} | {} | {} | {:.0f}% | {} |\n", row, cell("OpenMP"), ratio(fastest),
             ratio(time_of("OpenMP")), 100 * of_bandwidth, fmt::join(misses, ", "));
  std::fflush(stdout);
  return ours > 0 && time_of("direct") >= 0;
}

bool run_workloads(const Device& device, const Settings& settings) {
  std::vector<Entry> entries = by_key_workloads(settings.keys);
  for (const auto more : {other_workloads, gradient_workloads})
    std::ranges::move(more(), std::back_inserter(entries));
  std::ranges::move(operator_workloads(entries), std::back_inserter(entries));
  std::erase_if(entries, [&](const Entry& entry) {
    return entry.name.find(settings.only) == std::string::npos;
  });
  if (entries.empty() && settings.only == "overheads") return true;
  if (entries.empty())
    throw ArgumentError{fmt::format("no workload has '{}' in its name", settings.only)};

  Queue queue{device};
  // Before the other processes start, since they keep the cores busy while they load.
  const double rate = bandwidth(queue);
  const bool on_gpu = !device.target().is_cpu();
  const auto peer_names = std::span{all_peers}.first(on_gpu ? all_peers.size() : cpu_peers);
  std::list<OutsidePeers> outside;
  if (!settings.python.empty())
    outside.emplace_back(settings.python, peers_folder() + "/serve.py", on_gpu);
  if (!settings.cuda.empty()) outside.emplace_back(settings.cuda, "", on_gpu);
  std::string rule;
  for (std::size_t column = 0; column < peer_names.size() + 6; ++column) rule += "--:|";
  fmt::print("{} ({}), {} compute units, {:.1f} GB/s\n", device.name(), device.driver(),
             device.target().compute_units, rate / 1e6);
  bool all_right = true;
  for (const i64 items : settings.sizes) {
    fmt::print(
        "\nMilliseconds for {} items:\n\n| Workload | fetchop | direct | {} | OpenMP | Over "
        "fastest peer | Over OpenMP | Of bandwidth | Misses |\n|---|{}---|\n",
        items, fmt::join(peer_names, " | "), rule);
    for (const Entry& entry : entries) {
      const Workload workload = entry.make(items);
      // A queue of its own shows how much scratch the workload takes.
      Queue own{device};
      Trial trial{workload.reproducible ? own : queue, workload, settings};
      Times times = trial.measure();
      const std::string name =
          workload.reproducible
              ? fmt::format("{} ({:.1f}x default, {:.0f} MiB)", entry.name,
                            times["fetchop"] / times["default"], trial.scratch_bytes() / 0x1p20)
              : entry.name;
      for (OutsidePeers& peers : outside) {
        if (items >= full_size) times.merge(peers.measure(workload));
      }
      all_right = report(name, workload, times, peer_names, trial.bytes() / times["fetchop"] / rate,
                         items >= full_size && !on_gpu) &&
                  all_right;
    }
  }
  fmt::print("\n");
  return all_right;
}

int run(int argc, char** argv) {
  Settings settings;
  CLI::App app{"Times fetchop beside its peers, and prints Markdown tables.", "./do bench"};
  app.add_option("--items", settings.sizes, "The sizes to run; 2^24 by default")
      ->check(CLI::Range(128, 1 << 28));
  app.add_option("--only", settings.only,
                 "Only the workloads with this text in their name, or 'overheads'");
  app.add_option("--device", settings.device, "The device, by number or part of its name");
  app.add_option("--keys", settings.keys, "A .npy file of i32 keys, repeated to the size")
      ->check(CLI::ExistingFile);
  app.add_option("--python", settings.python,
                 "A Python with numpy, and any of warp-lang, drjit, taichi and torch");
  app.add_option("--cuda", settings.cuda, "The program that nvcc makes of peers/with_cuda.cu");
  app.add_option("--strategy", settings.strategy, "Force a strategy, for tuning")
      ->check(
          CLI::IsMember{std::vector<std::string>(strategy_names.begin(), strategy_names.end())});
  app.add_flag("--alone", settings.alone, "Time only fetchop, to compare two builds or to tune")
      ->excludes("--python", "--cuda");
  CLI11_PARSE(app, argc, argv);
  const Device device = settings.device.empty() ? Device::best() : Device::find(settings.device);
  const bool all_right = run_workloads(device, settings);
  if (settings.only.empty() || settings.only == "overheads") measure_overheads(device);
  return all_right ? 0 : 1;
}

}  // namespace
}  // namespace fetchop::bench

int main(int argc, char** argv) {
  try {
    return fetchop::bench::run(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
  }
}
