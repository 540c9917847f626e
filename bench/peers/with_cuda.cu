// The peers on CUDA: its own atomics, and CUB. outside_peers.hpp describes the protocol.

#include <algorithm>
#include <chrono>
#include <cub/cub.cuh>
#include <fstream>
#include <functional>
#include <iostream>
#include <memory>
#include <optional>
#include <sstream>
#include <vector>

namespace {

void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error{cudaGetErrorString(status)};
}

struct Array {
  explicit Array(size_t size) : bytes{size} {
    void* allocated = nullptr;
    check(cudaMalloc(&allocated, std::max<size_t>(bytes, 1)));
    memory.reset(allocated, cudaFree);
  }

  template <class T>
  T* as() const {
    return static_cast<T*>(memory.get());
  }
  void clear() const { check(cudaMemsetAsync(memory.get(), 0, bytes)); }

  size_t bytes;
  std::shared_ptr<void> memory;
};

template <class Body>
__global__ void for_each_item(unsigned items, Body body) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < items) body(i);
}

/// Without values, each item adds 1; without keys, to cell 0.
template <class T>
struct Add {
  const int* keys;
  const T* values;
  T* cells;
  __device__ void operator()(unsigned i) const {
    atomicAdd(&cells[keys ? keys[i] : 0], values ? values[i] : T{1});
  }
};

struct IsKept {
  __device__ bool operator()(float value) const { return value < 1; }
};

struct Compact {
  const float* values;
  unsigned* count;
  float* kept;
  __device__ void operator()(unsigned i) const {
    if (IsKept{}(values[i])) kept[atomicAdd(count, 1U)] = values[i];
  }
};

using Launch = std::function<void()>;

class Workload {
 public:
  explicit Workload(std::istream& words) : folder_{std::string{std::getenv("PEERS_FOLDER")} + "/"} {
    size_t inputs = 0;
    words >> family_ >> inputs;
    for (std::string described; words >> described;) {
      is_wide_ = described.rfind("f64", 0) == 0;
      size_t bytes = is_wide_ ? 8 : 4;
      std::istringstream extents{described.substr(described.find(':') + 1)};
      for (std::string extent; std::getline(extents, extent, ',');) bytes *= std::stoull(extent);
      (in_.size() < inputs ? in_ : out_).emplace_back(bytes);
    }
    for (size_t at = 0; at < in_.size(); ++at) {
      std::vector<char> host(in_[at].bytes);
      std::ifstream{folder_ + "in" + std::to_string(at), std::ios::binary}.read(host.data(),
                                                                                host.size());
      check(cudaMemcpy(in_[at].as<void>(), host.data(), host.size(), cudaMemcpyHostToDevice));
    }
    items_ = static_cast<unsigned>(in_[0].bytes / 4);
  }

  std::string answer(const std::string& verb, const std::string& name) const {
    const Launch launch = name == "CUB" ? with_cub() : with_atomics();
    if (!launch) return "none";
    for (const Array& output : out_) output.clear();
    const bool is_pilot = verb == "pilot";
    std::vector<double> times(is_pilot ? 3 : 8);
    for (double& time : times) {
      const auto start = std::chrono::steady_clock::now();
      launch();
      check(cudaDeviceSynchronize());
      time = std::chrono::duration<double, std::milli>{std::chrono::steady_clock::now() - start}
                 .count();
    }
    if (!is_pilot) save_outputs(name);
    // The first run is the warm-up.
    std::sort(times.begin() + 1, times.end());
    return std::to_string(times[times.size() / 2]);
  }

 private:
  Launch with_atomics() const {
    const int* const keys = in_[0].as<int>();
    if (family_ == "count") return atomics(Add<unsigned>{keys, nullptr, out_[0].as<unsigned>()});
    if (family_ == "sum" && is_wide_)
      return atomics(Add<double>{keys, in_[1].as<double>(), out_[0].as<double>()});
    if (family_ == "sum") return atomics(Add<float>{keys, in_[1].as<float>(), out_[0].as<float>()});
    if (family_ == "total")
      return atomics(Add<float>{nullptr, in_[0].as<float>(), out_[0].as<float>()});
    if (family_ == "compact")
      return atomics(Compact{in_[0].as<float>(), out_[0].as<unsigned>(), out_[1].as<float>()});
    return {};
  }

  Launch with_cub() const {
    const int cells = static_cast<int>(out_[0].bytes / 4);
    // It keeps a copy of the cells for each block.
    if (family_ == "count" && cells <= 1 << 16) {
      return cub([this, cells](void* room, size_t& bytes) {
        return cub::DeviceHistogram::HistogramEven(room, bytes, in_[0].as<const int>(),
                                                   out_[0].as<unsigned>(), cells + 1, 0, cells,
                                                   items_);
      });
    }
    if (family_ == "total") {
      return cub([this](void* room, size_t& bytes) {
        return cub::DeviceReduce::Sum(room, bytes, in_[0].as<float>(), out_[0].as<float>(), items_);
      });
    }
    if (family_ == "compact") {
      return cub([this](void* room, size_t& bytes) {
        return cub::DeviceSelect::If(room, bytes, in_[0].as<float>(), out_[1].as<float>(),
                                     out_[0].as<unsigned>(), items_, IsKept{});
      });
    }
    return {};
  }

  template <class Body>
  Launch atomics(Body body) const {
    return [this, body] {
      out_[0].clear();
      for_each_item<<<(items_ + 255) / 256, 256>>>(items_, body);
    };
  }

  static Launch cub(const std::function<cudaError_t(void*, size_t&)>& algorithm) {
    size_t bytes = 0;
    check(algorithm(nullptr, bytes));
    return [algorithm, bytes, room = Array{bytes}]() mutable {
      check(algorithm(room.as<void>(), bytes));
    };
  }

  void save_outputs(const std::string& name) const {
    for (size_t at = 0; at < out_.size(); ++at) {
      std::vector<char> host(out_[at].bytes);
      check(cudaMemcpy(host.data(), out_[at].as<void>(), host.size(), cudaMemcpyDeviceToHost));
      std::ofstream{folder_ + name + std::to_string(at), std::ios::binary}.write(host.data(),
                                                                                 host.size());
    }
  }

  std::string folder_;
  std::string family_;
  bool is_wide_ = false;
  unsigned items_ = 0;
  std::vector<Array> in_;
  std::vector<Array> out_;
};

}  // namespace

int main() {
  std::optional<Workload> workload;
  for (std::string line; std::getline(std::cin, line);) {
    std::istringstream words{line};
    std::string verb;
    words >> verb;
    if (verb == "load") {
      workload.emplace(words);
    } else if (std::string name; words >> name) {
      dprintf(3, "%s\n", workload.value().answer(verb, name).c_str());
    }
  }
}
