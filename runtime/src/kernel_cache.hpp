#pragma once

#include <unordered_map>

#include "executable.hpp"

namespace fetchop::detail {

/// One kernel with one set of options on one queue, and the schedules of it that have been built.
class CompiledKernel {
 public:
  CompiledKernel(const Kernel& kernel, const Target& for_target, const CompileOptions& with_options)
      : target{for_target}, options{with_options}, generator{kernel, target, options} {}

  const Target target;
  const CompileOptions options;
  const Generator generator;

  /// The code for a launch of `kernel`, which is built if this is the first to need it.
  Executable& executable(const Kernel& kernel, const LaunchArguments& launch_arguments,
                         Context& context, std::atomic<u64>& compiles);

 private:
  Executable& choose_and_build(const Kernel& kernel, const LaunchArguments& launch_arguments,
                               Context& context, std::atomic<u64>& compiles);

  std::mutex mutex_;
  std::list<std::pair<Schedule, Executable>> schedules_;
  /// Most launches repeat the sizes of the one before, and choosing is a third of their cost.
  LaunchArguments latest_arguments_;
  Executable* latest_choice_ = nullptr;
};

/// Finds what was compiled of a kernel by its identity, and drops that once it is gone.
class KernelCache {
 public:
  std::shared_ptr<CompiledKernel> find(const Kernel& kernel, const Target& target,
                                       const CompileOptions& options);

 private:
  struct Entry {
    std::weak_ptr<const KernelData> kernel;
    std::vector<std::shared_ptr<CompiledKernel>> compiled;
  };

  std::mutex mutex_;
  std::unordered_map<const KernelData*, Entry> entries_;
};

}  // namespace fetchop::detail
