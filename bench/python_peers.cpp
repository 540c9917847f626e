#include "python_peers.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include <cstring>
#include <random>

#include "fetchop/tools/npy.hpp"

namespace fetchop::bench {

std::vector<double> numbers_of(const HostArray& array) {
  return with_host_type(array.type, [&]<class T>(T) {
    std::vector<double> numbers(array.bytes.size() / sizeof(T));
    for (std::size_t at = 0; at < numbers.size(); ++at) {
      std::array<char, sizeof(T)> bytes{};
      std::memcpy(bytes.data(), &array.bytes[at * sizeof(T)], sizeof(T));
      numbers[at] = static_cast<double>(std::bit_cast<T>(bytes));
    }
    return numbers;
  });
}

PythonPeers::PythonPeers(const std::string& interpreter, bool on_gpu)
    : folder_{std::filesystem::temp_directory_path() /
              fmt::format("fetchop-peers-{}", std::random_device{}())} {
  std::filesystem::create_directory(folder_);
  if (mkfifo((folder_ / "replies").c_str(), S_IRUSR | S_IWUSR) != 0)
    throw Error{"cannot make a pipe for the Python peers"};
  // Paths go through the environment, so that the shell needs no quoting of them. The libraries
  // print to standard output, so replies go to descriptor 3.
  setenv("PEERS_PYTHON", interpreter.c_str(), 1);
  setenv("PEERS_SCRIPT", FETCHOP_BENCH_DIR "/peers.py", 1);
  setenv("PEERS_FOLDER", folder_.c_str(), 1);
  setenv("PEERS_DEVICE", on_gpu ? "cuda" : "cpu", 1);
  requests_ = popen(R"("$PEERS_PYTHON" "$PEERS_SCRIPT" 3>"$PEERS_FOLDER/replies" >/dev/null)", "w");
  if (requests_ == nullptr) throw Error{"cannot start the Python peers"};
  replies_.open(folder_ / "replies");
}

PythonPeers::~PythonPeers() {
  pclose(requests_);
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

std::map<std::string, double> PythonPeers::measure(const Workload& workload) {
  if (workload.family.empty()) return {};
  const auto save = [&](const std::string& name, const HostArray& array) {
    std::ofstream{folder_ / name, std::ios::binary} << tools::npy_header(array) << array.bytes;
  };
  for (std::size_t at = 0; at < workload.inputs.size(); ++at)
    save(fmt::format("in{}.npy", at), workload.inputs[at]);
  std::string request = fmt::format("{} {}", workload.family, workload.inputs.size());
  for (const HostArray& output : workload.outputs)
    request += fmt::format(" {}:{}", name_of(output.type), fmt::join(output.shape, ","));
  fmt::print(requests_, "{}\n", request);
  std::fflush(requests_);

  std::map<std::string, double> times;
  std::string peer;
  for (double time = 0; replies_ >> peer && peer != "done" && replies_ >> time;) times[peer] = time;
  if (peer != "done")
    throw Error{"the Python peers have stopped; are warp-lang, drjit and taichi installed?"};
  for (auto& [name, time] : times) {
    Results results;
    for (std::size_t at = 0; at < workload.outputs.size(); ++at)
      results.push_back(numbers_of(tools::read_npy(folder_ / fmt::format("{}{}.npy", name, at))));
    if (!workload.is_right(results)) time = -1;
  }
  return times;
}

}  // namespace fetchop::bench
