#pragma once

#include <atomic>
#include <list>
#include <mutex>

#include "fetchop/runtime/device.hpp"
#include "opencl.hpp"

namespace fetchop::detail {

/// One device in one OpenCL context, with the programs built for it. Its queues share it.
class Context {
 public:
  /// Without a handle, the context that fetchop makes for the device.
  static std::shared_ptr<Context> of(const Device& device, cl_context adopted = nullptr);

  Context(Device device, cl::Context handle, bool is_own);

  [[nodiscard]] const Device& device() const { return device_; }
  [[nodiscard]] const cl::Context& handle() const { return handle_; }
  /// For transfers that must not wait behind the caller's commands.
  [[nodiscard]] const cl::CommandQueue& side_queue() const { return side_queue_; }

  [[nodiscard]] cl::CommandQueue make_queue(cl_command_queue_properties properties = 0) const;
  /// PoCL makes machine code at a kernel's first launch, on a thread of its own.
  [[nodiscard]] bool compiles_in_background() const {
    return device_.platform() == "Portable Computing Language";
  }

  /// Padded to whole words, which short atomics need, and never empty.
  [[nodiscard]] cl::Buffer allocate(i64 bytes) const;

  /// From memory, else from the disk cache, else compiled, which adds one to `compiles`. Threads
  /// that ask for one program at once share one build.
  cl::Program program(const Plan& plan, std::atomic<u64>& compiles);
  /// Writes the programs that are still missing from the disk cache.
  void save_programs() noexcept;

 private:
  struct Entry {
    std::string key;
    std::mutex building;
    cl::Program program;
    bool is_unsaved = false;
  };

  std::shared_ptr<Entry> entry(const std::string& key);
  static void save(Entry& entry);
  [[nodiscard]] cl::Program from_binary(const std::vector<unsigned char>& binary,
                                        const Plan& plan) const;
  [[nodiscard]] cl::Program from_source(const Plan& plan) const;

  Device device_;
  cl::Context handle_;
  bool is_own_;
  cl::CommandQueue side_queue_;
  std::mutex mutex_;
  /// The most recently used comes first.
  std::list<std::shared_ptr<Entry>> programs_;
};

}  // namespace fetchop::detail
