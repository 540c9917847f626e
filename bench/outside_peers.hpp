#pragma once

#include <cstdio>
#include <filesystem>
#include <fstream>

#include "workload.hpp"

namespace fetchop::bench {

/// Peers in another process: `peers/serve.py`, or `peers/with_cuda.cu` once it is compiled.
///
/// A request is one line. Replies go to descriptor 3, and files lie in `$PEERS_FOLDER`.
/// - `load FAMILY INPUTS type:extent,... ...` describes each input and output, and has no reply.
///   The inputs' bytes are the files `in0`, `in1`...
/// - `time NAME` has that peer leave its outputs as `NAME0`, `NAME1`... The reply is its median
///   milliseconds, or `none` if it has no code for the family.
/// - `pilot NAME` is the same with a rough time, and no outputs.
class OutsidePeers {
 public:
  /// Runs `program`, with `script` as its argument. It serves the peers in `names`.
  OutsidePeers(std::vector<std::string> names, const std::string& program,
               const std::string& script, bool on_gpu);
  OutsidePeers(const OutsidePeers&) = delete;
  OutsidePeers& operator=(const OutsidePeers&) = delete;
  ~OutsidePeers();

  [[nodiscard]] const std::vector<std::string>& names() const { return names_; }

  void load(const Workload& workload);
  /// Milliseconds, if that peer can do the workload that was loaded last.
  std::optional<double> pilot(const std::string& name) { return ask("pilot " + name); }
  std::optional<double> measure(const std::string& name) { return ask("time " + name); }
  /// What that peer computed in `measure`.
  [[nodiscard]] Results results(const std::string& name, const Workload& workload) const;

 private:
  void send(const std::string& request);
  std::optional<double> ask(const std::string& request);

  std::vector<std::string> names_;
  std::string program_;
  std::filesystem::path folder_;
  std::FILE* requests_;
  std::ifstream replies_;
};

}  // namespace fetchop::bench
