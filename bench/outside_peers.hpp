#pragma once

#include <cstdio>
#include <filesystem>
#include <fstream>
#include <map>

#include "workload.hpp"

namespace fetchop::bench {

/// Peers in another process: `peers/serve.py`, or `peers/with_cuda.cu` once it is compiled.
///
/// A request is one line: the family, the number of inputs, and `type:extent,...` for each input
/// and output. The inputs' bytes are the files `in0`, `in1`... in `$PEERS_FOLDER`. Each peer leaves
/// its outputs there as `NAME0`, `NAME1`..., and replies `NAME MILLISECONDS` on descriptor 3. The
/// last reply is `done`.
class OutsidePeers {
 public:
  /// Runs `program`, with `script` as its argument.
  OutsidePeers(const std::string& program, const std::string& script, bool on_gpu);
  OutsidePeers(const OutsidePeers&) = delete;
  OutsidePeers& operator=(const OutsidePeers&) = delete;
  ~OutsidePeers();

  /// The median milliseconds of each peer that can do the workload; negative for a wrong result.
  std::map<std::string, double> measure(const Workload& workload);

 private:
  std::string program_;
  std::filesystem::path folder_;
  std::FILE* requests_;
  std::ifstream replies_;
};

}  // namespace fetchop::bench
