#include "trial.hpp"

#include "fetchop/expr/text.hpp"
#include "opencl_peers.hpp"
#include "timing.hpp"

namespace fetchop::bench {

Trial::Trial(Queue& queue, const Workload& workload, const Field& field, Journal& journal,
             Outcomes outcomes)
    : queue_{queue},
      workload_{workload},
      field_{field},
      journal_{journal},
      outcomes_{std::move(outcomes)},
      kernel_{parse_kernel(workload.kernel)} {
  place_arrays();
  enter("fetchop", [&] {
    Run run = launcher({.strategy = field.strategy, .reproducible = workload.reproducible});
    if (workload.reproducible) run();
    scratch_bytes_ = static_cast<double>(queue.statistics().scratch_bytes);
    return run;
  });
  if (workload.reproducible) enter("default", [&] { return launcher({}); });
  if (field.alone) return;
  enter("direct", [&] { return launcher({.strategy = Strategy::direct}); });
  for (const std::string name : opencl_peers)
    enter(name, [&] { return opencl_peer(name, queue, workload, arrays_, cleared_); });
  if (!workload.openmp || !queue.device().target().is_cpu()) return;
  host_output_ = workload.outputs.front();
  host_output_.bytes.resize(static_cast<std::size_t>(output(0).size()) * output(0).type().bytes());
  enter("OpenMP", [&] { return [this] { workload_.openmp(host_output_.bytes.data()); }; });
}

void Trial::place_arrays() {
  const std::size_t inputs = workload_.inputs.size();
  for (const Symbol& symbol : kernel_->symbols) {
    if (!symbol.is_array_parameter()) continue;
    const bool is_input = arrays_.size() < inputs;
    const HostArray& host =
        is_input ? workload_.inputs[arrays_.size()] : workload_.outputs[arrays_.size() - inputs];
    const Shape shape{host.shape.begin(),
                      host.shape.begin() + static_cast<std::ptrdiff_t>(symbol.rank())};
    const AnyArray dense = is_input ? queue_.upload(symbol.type, host.data(), shape)
                                    : queue_.allocate(symbol.type, shape);
    arrays_.push_back(workload_.view ? workload_.view(queue_, dense) : dense);
    if (symbol.role == Role::out) cleared_.push_back(dense);
    const double share = symbol.role == Role::inout ? workload_.touched_share : 1;
    bytes_ += share * static_cast<double>(dense.size()) * static_cast<double>(symbol.type.bytes());
  }
}

void Trial::enter(const std::string& name, const std::function<Run()>& prepare) {
  if (outcomes_.contains(name)) return;
  journal_.blame(name);
  if (Run run = prepare()) runs_[name] = std::move(run);
  journal_.blame(Journal::setup);
}

void Trial::for_outside_peers(const std::function<void(OutsidePeers&, const std::string&)>& visit) {
  if (workload_.family.empty()) return;
  for (OutsidePeers* const peers : field_.outside) {
    std::vector<std::string> names = peers->names();
    std::erase_if(names, [&](const std::string& name) { return outcomes_.contains(name); });
    if (!names.empty()) peers->load(workload_);
    for (const std::string& name : names) {
      journal_.blame(name);
      visit(*peers, name);
    }
    journal_.blame(Journal::setup);
  }
}

std::map<std::string, double> Trial::pilot() {
  std::map<std::string, double> times;
  for (const auto& [name, run] : runs_) {
    journal_.blame(name);
    times[name] = rough_milliseconds(run);
  }
  journal_.blame(Journal::setup);
  for_outside_peers([&](OutsidePeers& peers, const std::string& name) {
    if (const auto time = peers.pilot(name)) times[name] = *time;
  });
  return times;
}

Outcomes Trial::measure() {
  std::vector<std::string> names;
  std::vector<Run> runs;
  for (const auto& [name, run] : runs_) {
    Results results = first_results(name, run);
    if (workload_.is_right(results)) {
      names.push_back(name);
      runs.push_back(run);
    } else {
      outcomes_[name] = Mishap::wrong;
    }
  }
  const std::vector<double> medians =
      median_milliseconds(runs, [&](std::size_t at) { journal_.blame(names[at]); });
  journal_.blame(Journal::setup);
  for (std::size_t at = 0; at < names.size(); ++at) outcomes_[names[at]] = medians[at];

  for_outside_peers([&](OutsidePeers& peers, const std::string& name) {
    const std::optional<double> time = peers.measure(name);
    if (!time) return;
    Results results = peers.results(name, workload_);
    journal_.blame(Journal::setup);
    outcomes_[name] = workload_.is_right(results) ? Outcome{*time} : Mishap::wrong;
  });
  return outcomes_;
}

const AnyArray& Trial::output(std::size_t at) const {
  return arrays_[workload_.inputs.size() + at];
}

Run Trial::launcher(const LaunchOptions& options) {
  if (workload_.launcher) return workload_.launcher(queue_, arrays_, options);
  return [this, options, arguments = std::vector<Argument>{arrays_.begin(), arrays_.end()}] {
    queue_.launch(kernel_, arguments, options).wait();
  };
}

/// Runs once from zeros, which also warms it up.
Results Trial::first_results(const std::string& name, const Run& run) {
  std::vector<HostArray> hosts = workload_.outputs;
  for (std::size_t at = 0; at < hosts.size(); ++at) {
    hosts[at].bytes.resize(static_cast<std::size_t>(output(at).size()) * output(at).type().bytes());
    if (!workload_.view) queue_.write_bytes(output(at), hosts[at].data());
  }
  journal_.blame(name);
  run();
  journal_.blame(Journal::setup);
  if (name == "OpenMP") return {numbers_of(host_output_)};
  Results results;
  for (std::size_t at = 0; at < hosts.size(); ++at) {
    queue_.download(output(at), [&](std::size_t) { return hosts[at].bytes.data(); });
    results.push_back(numbers_of(hosts[at]));
  }
  return results;
}

}  // namespace fetchop::bench
