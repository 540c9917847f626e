#include "outside_peers.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/stat.h>

#include <csignal>
#include <random>

#include "fetchop/tools/files.hpp"

namespace fetchop::bench {

OutsidePeers::OutsidePeers(std::vector<std::string> names, const std::string& program,
                           const std::string& script, bool on_gpu)
    : names_{std::move(names)},
      program_{program},
      folder_{std::filesystem::temp_directory_path() /
              fmt::format("fetchop-peers-{}", std::random_device{}())} {
  std::filesystem::create_directory(folder_);
  if (mkfifo((folder_ / "replies").c_str(), S_IRUSR | S_IWUSR) != 0)
    throw Error{"cannot make a pipe for the peers"};
  // A peer that has died shows as a missing reply.
  std::signal(SIGPIPE, SIG_IGN);
  // Paths go through the environment, so that the shell needs no quoting of them.
  setenv("PEERS_PROGRAM", program.c_str(), 1);
  setenv("PEERS_SCRIPT", script.c_str(), 1);
  setenv("PEERS_FOLDER", folder_.c_str(), 1);
  setenv("PEERS_DEVICE", on_gpu ? "cuda" : "cpu", 1);
  requests_ =
      popen(R"("$PEERS_PROGRAM" "$PEERS_SCRIPT" 3>"$PEERS_FOLDER/replies" >/dev/null)", "w");
  if (requests_ == nullptr) throw Error{fmt::format("cannot start '{}'", program)};
  replies_.open(folder_ / "replies");
}

OutsidePeers::~OutsidePeers() {
  pclose(requests_);
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

void OutsidePeers::load(const Workload& workload) {
  for (std::size_t at = 0; at < workload.inputs.size(); ++at)
    std::ofstream{folder_ / fmt::format("in{}", at), std::ios::binary} << workload.inputs[at].bytes;
  std::string request = fmt::format("load {} {}", workload.family, workload.inputs.size());
  for (const auto* arrays : {&workload.inputs, &workload.outputs}) {
    for (const HostArray& array : *arrays)
      request += fmt::format(" {}:{}", name_of(array.type), fmt::join(array.shape, ","));
  }
  send(request);
}

void OutsidePeers::send(const std::string& request) {
  std::fputs((request + "\n").c_str(), requests_);
  std::fflush(requests_);
}

std::optional<double> OutsidePeers::ask(const std::string& request) {
  send(request);
  std::string reply;
  if (!(replies_ >> reply)) throw Error{fmt::format("the peers in '{}' have stopped", program_)};
  return reply == "none" ? std::nullopt : std::optional{std::stod(reply)};
}

Results OutsidePeers::results(const std::string& name, const Workload& workload) const {
  Results outputs;
  for (const HostArray& output : workload.outputs) {
    outputs.push_back(
        numbers_of({output.type, output.shape,
                    tools::read_file(folder_ / fmt::format("{}{}", name, outputs.size()))}));
  }
  return outputs;
}

}  // namespace fetchop::bench
