#pragma once

#include <cstdio>
#include <filesystem>
#include <fstream>
#include <map>

#include "workload.hpp"

namespace fetchop::bench {

/// Warp, Dr.Jit and Taichi, through one process that runs `peers.py`.
class PythonPeers {
 public:
  PythonPeers(const std::string& interpreter, bool on_gpu);
  PythonPeers(const PythonPeers&) = delete;
  PythonPeers& operator=(const PythonPeers&) = delete;
  ~PythonPeers();

  /// The median milliseconds of each peer that can do the workload; negative for a wrong result.
  std::map<std::string, double> measure(const Workload& workload);

 private:
  std::filesystem::path folder_;
  std::FILE* requests_;
  std::ifstream replies_;
};

std::vector<double> numbers_of(const HostArray& array);

}  // namespace fetchop::bench
