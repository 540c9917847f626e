// Times each workload beside its peers, verifies every result, and prints a table of ratios.

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <list>

#include "agenda.hpp"
#include "forecast.hpp"
#include "opencl_peers.hpp"
#include "openmp.hpp"
#include "table.hpp"
#include "timing.hpp"
#include "trial.hpp"

namespace fetchop::bench {
namespace {

struct Settings {
  Selection selection{.sizes = {full_size}};
  std::string device;
  std::string python;
  std::string cuda;
  std::string strategy;
  bool alone = false;
  /// Seconds for one run of a contender, or 0 for no limit.
  double limit = 0;
  std::string journal;
  unsigned patience = 30;
};

/// Bytes a millisecond: of reading on a CPU, and of copying on a GPU.
double bandwidth(Queue& queue) {
  const std::vector<f32> words(2 * full_size, 1);
  const double bytes = 4.0 * static_cast<double>(words.size());
  if (queue.device().limits().is_cpu()) {
    // The best of several, since OpenMP's threads take a while to spread over the cores.
    const Run read = [&] { openmp::sum(words); };
    return bytes / std::ranges::min(median_milliseconds({read, read, read, read, read, read}));
  }
  return 2 * bytes /
         median_milliseconds({device_copy(queue, queue.upload(words), queue.upload(words))})
             .front();
}

class Benchmark {
 public:
  explicit Benchmark(const Settings& settings)
      : settings_{settings},
        jobs_{agenda(settings.selection)},
        device_{settings.device.empty() ? Device::best() : Device::find(settings.device)},
        journal_{settings.journal, settings.patience} {}

  /// Returns whether fetchop's results were right.
  bool run() {
    std::erase_if(jobs_, [&](const Job& job) { return journal_.is_finished(name_of(job)); });
    if (std::ranges::any_of(
            jobs_, [](const Job& job) { return std::holds_alternative<WorkloadRow>(job); }))
      prepare_for_workloads();
    bool all_right = true;
    // A job may hold an operator, and that a context, which `measure_costs` needs gone.
    for (; !jobs_.empty(); jobs_.erase(jobs_.begin())) {
      const Job& job = jobs_.front();
      const Outcomes absent = journal_.begin(name_of(job));
      if (const auto* const workload = std::get_if<WorkloadRow>(&job)) {
        const Row row = measure(*workload, absent);
        table_->print(row);
        all_right = all_right && row.is_right();
      } else {
        measure_costs(job, absent);
      }
      journal_.finish();
    }
    journal_.end();
    return all_right;
  }

 private:
  void prepare_for_workloads() {
    const bool on_gpu = !device_.limits().is_cpu();
    const bool has_failed = journal_.begin("bandwidth").contains(Journal::setup);
    // Before the other processes start, since they keep the cores busy while they load.
    const double rate = has_failed ? 0 : bandwidth(shared_queue());
    table_.emplace(on_gpu, rate);
    if (!journal_.is_resumed()) {
      fmt::print("{} ({}), {} compute units, {:.1f} GB/s\n", device_.name(), device_.driver(),
                 device_.limits().compute_units, rate / 1e6);
    }
    if (!settings_.python.empty()) {
      std::vector<std::string> names{"Warp", "Dr.Jit", "Taichi"};
      if (on_gpu) names.emplace_back("PyTorch");
      outside_.emplace_back(names, settings_.python, peers_folder() + "/serve.py", on_gpu);
    }
    if (!settings_.cuda.empty())
      outside_.emplace_back(std::vector<std::string>{"CUDA", "CUB"}, settings_.cuda, "", on_gpu);
  }

  Queue& shared_queue() { return queue_ ? *queue_ : queue_.emplace(device_); }

  Row measure(const WorkloadRow& job, Outcomes absent) {
    if (absent.contains(Journal::setup)) return {job.entry.name, job.items, absent};
    Field field{strategy_named(settings_.strategy), settings_.alone};
    for (OutsidePeers& peers : outside_) {
      if (job.items >= full_size) field.outside.push_back(&peers);
    }
    if (settings_.limit > 0) rule_out_slow(job, field, absent);
    const Workload workload = job.entry.make(job.items);
    // A queue of its own shows how much scratch the workload takes.
    Queue own{device_};
    Trial trial{workload.reproducible ? own : shared_queue(), workload, field, journal_, absent};
    return {job.entry.name,        job.items,     trial.measure(),      workload.goal,
            workload.reproducible, trial.bytes(), trial.scratch_bytes()};
  }

  /// A kernel cannot be cancelled, so each contender must earn the next size on the one before.
  void rule_out_slow(const WorkloadRow& job, const Field& field, Outcomes& absent) {
    std::map<std::string, std::vector<double>> history;
    for (const i64 items : pilot_sizes(job.items)) {
      const Workload workload = job.entry.make(items);
      for (const auto& [name, time] :
           Trial{shared_queue(), workload, field, journal_, absent}.pilot()) {
        history[name].push_back(time);
        if (forecast(history[name]) > 1000 * settings_.limit) absent[name] = Mishap::over_limit;
      }
    }
  }

  void measure_costs(const Job& job, const Outcomes& absent) {
    const auto* const compile = std::get_if<CompileRow>(&job);
    if (compile == nullptr || !std::exchange(has_compile_heading_, true)) {
      table_ ? table_->close() : fmt::print("\n");
      if (compile != nullptr) print_compile_heading();
    }
    // First launches need a context that has compiled nothing.
    queue_.reset();
    if (const auto lost = absent.find(Journal::setup); lost != absent.end()) {
      fmt::print("| {} | {} |\n", name_of(job), name_of(std::get<Mishap>(lost->second)));
    } else if (compile != nullptr) {
      measure_compile_time(device_, compile->loads);
    } else if (std::holds_alternative<RandomGraphs>(job)) {
      measure_random_graphs(device_);
    } else {
      measure_overheads(device_);
    }
  }

  const Settings& settings_;
  std::vector<Job> jobs_;
  Device device_;
  Journal journal_;
  std::optional<Queue> queue_;
  std::optional<Table> table_;
  std::list<OutsidePeers> outside_;
  bool has_compile_heading_ = false;
};

int run(int argc, char** argv) {
  Settings settings;
  Selection& selection = settings.selection;
  CLI::App app{"Times fetchop beside its peers, and prints Markdown tables.", "./do bench"};
  app.add_option("--items", selection.sizes, "The sizes to run; 2^24 by default")
      ->check(CLI::Range(fewest_items, i64{1} << 28));
  app.add_option("--only", selection.only,
                 "Only the rows with this text in their name; or 'overheads'; or 'random graphs'; "
                 "or 'checked loads' "
                 "for the driver's compile times");
  app.add_option("--device", settings.device, "The device, by number or part of its name");
  app.add_option("--keys", selection.keys, "A .npy file of i32 keys, repeated to the size")
      ->check(CLI::ExistingFile);
  app.add_option("--python", settings.python,
                 "A Python with numpy, and any of warp-lang, drjit, taichi and torch");
  app.add_option("--cuda", settings.cuda, "The program that nvcc makes of peers/with_cuda.cu");
  app.add_option("--strategy", settings.strategy, "Force a strategy, for tuning")
      ->check(
          CLI::IsMember{std::vector<std::string>(strategy_names.begin(), strategy_names.end())});
  app.add_flag("--alone", settings.alone, "Time only fetchop, to compare two builds or to tune")
      ->excludes("--python", "--cuda");
  app.add_flag("--telling-first", selection.telling_first,
               "Start with the rows that say most about a GPU");
  app.add_option("--limit", settings.limit,
                 "Leave a contender out if smaller inputs show that a run would take more seconds")
      ->check(CLI::NonNegativeNumber)
      ->take_last();
  app.add_option("--journal", settings.journal,
                 "A file of progress; started again with it, the benchmark goes on without the "
                 "contender that crashed or hung");
  app.add_option("--patience", settings.patience,
                 "Exit if a contender's turn takes more seconds, compiling included; 30 by default")
      ->check(CLI::Range(1, 86'400))
      ->needs("--journal");
  CLI11_PARSE(app, argc, argv);
  // A row must be out before the next one can crash.
  std::setvbuf(stdout, nullptr, _IOLBF, BUFSIZ);
  return Benchmark{settings}.run() ? 0 : 1;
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
