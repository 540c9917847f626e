// The peers on CUDA: its own atomics, and CUB. outside_peers.hpp describes the protocol.

#include <algorithm>
#include <chrono>
#include <cub/cub.cuh>
#include <fstream>
#include <functional>
#include <iostream>
#include <memory>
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

class Request {
 public:
  explicit Request(const std::string& line)
      : folder_{std::string{std::getenv("PEERS_FOLDER")} + "/"} {
    std::istringstream words{line};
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

  void serve() const {
    const int* const keys = in_[0].as<int>();
    if (family_ == "count") {
      const int cells = static_cast<int>(out_[0].bytes / 4);
      atomics(Add<unsigned>{keys, nullptr, out_[0].as<unsigned>()});
      // It keeps a copy of the cells for each block.
      if (cells > 1 << 16) return;
      cub([&](void* room, size_t& bytes) {
        return cub::DeviceHistogram::HistogramEven(room, bytes, keys, out_[0].as<unsigned>(),
                                                   cells + 1, 0, cells, items_);
      });
    } else if (family_ == "sum" && is_wide_) {
      atomics(Add<double>{keys, in_[1].as<double>(), out_[0].as<double>()});
    } else if (family_ == "sum") {
      atomics(Add<float>{keys, in_[1].as<float>(), out_[0].as<float>()});
    } else if (family_ == "total") {
      atomics(Add<float>{nullptr, in_[0].as<float>(), out_[0].as<float>()});
      cub([&](void* room, size_t& bytes) {
        return cub::DeviceReduce::Sum(room, bytes, in_[0].as<float>(), out_[0].as<float>(), items_);
      });
    } else if (family_ == "compact") {
      atomics(Compact{in_[0].as<float>(), out_[0].as<unsigned>(), out_[1].as<float>()});
      cub([&](void* room, size_t& bytes) {
        return cub::DeviceSelect::If(room, bytes, in_[0].as<float>(), out_[1].as<float>(),
                                     out_[0].as<unsigned>(), items_, IsKept{});
      });
    }
  }

 private:
  template <class Body>
  void atomics(Body body) const {
    measure("CUDA", [&] {
      out_[0].clear();
      for_each_item<<<(items_ + 255) / 256, 256>>>(items_, body);
    });
  }

  void cub(const std::function<cudaError_t(void*, size_t&)>& algorithm) const {
    size_t bytes = 0;
    check(algorithm(nullptr, bytes));
    const Array room{bytes};
    measure("CUB", [&] { check(algorithm(room.as<void>(), bytes)); });
  }

  void measure(const std::string& name, const std::function<void()>& launch) const {
    for (const Array& output : out_) output.clear();
    std::vector<double> times(8);
    for (double& time : times) {
      const auto start = std::chrono::steady_clock::now();
      launch();
      check(cudaDeviceSynchronize());
      time = std::chrono::duration<double, std::milli>{std::chrono::steady_clock::now() - start}
                 .count();
    }
    for (size_t at = 0; at < out_.size(); ++at) {
      std::vector<char> host(out_[at].bytes);
      check(cudaMemcpy(host.data(), out_[at].as<void>(), host.size(), cudaMemcpyDeviceToHost));
      std::ofstream{folder_ + name + std::to_string(at), std::ios::binary}.write(host.data(),
                                                                                 host.size());
    }
    // The first run is the warm-up.
    std::sort(times.begin() + 1, times.end());
    dprintf(3, "%s %f\n", name.c_str(), times[times.size() / 2]);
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
  for (std::string line; std::getline(std::cin, line);) {
    Request{line}.serve();
    dprintf(3, "done\n");
  }
}
