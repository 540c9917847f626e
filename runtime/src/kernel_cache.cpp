#include "kernel_cache.hpp"

#include <fmt/format.h>

#include <cstdlib>
#include <fstream>

#include "disk_cache.hpp"
#include "fetchop/expr/text.hpp"

namespace fetchop::detail {
namespace {

/// Serves `FETCHOP_DUMP`. Schedules of one kernel get names of their own.
void dump_if_asked(const Kernel& kernel, const Plan& plan, const Generator& generator,
                   const LaunchArguments& launch_arguments) {
  const char* const folder = std::getenv("FETCHOP_DUMP");
  if (folder == nullptr || *folder == '\0') return;
  std::error_code ignored;
  std::filesystem::create_directories(folder, ignored);
  const std::string stem = fmt::format("{}-{}", kernel.name(), digest(plan.source()).substr(0, 8));
  for (const auto& [extension, text] : {std::pair{".fop", to_text(kernel)},
                                        {".cl", plan.source()},
                                        {".txt", generator.explain(launch_arguments)}}) {
    const std::filesystem::path path = std::filesystem::path{folder} / (stem + extension);
    if (!(std::ofstream{path, std::ios::binary} << text).flush())
      throw Error{fmt::format("FETCHOP_DUMP: cannot write '{}'", path.string())};
  }
}

}  // namespace

Executable& CompiledKernel::executable(const Kernel& kernel,
                                       const LaunchArguments& launch_arguments, Context& context,
                                       std::atomic<u64>& compiles) {
  const std::scoped_lock lock{mutex_};
  if (latest_choice_ == nullptr || launch_arguments != latest_arguments_) {
    latest_choice_ = nullptr;
    latest_arguments_ = launch_arguments;
    latest_choice_ = &choose_and_build(kernel, launch_arguments, context, compiles);
  }
  return *latest_choice_;
}

Executable& CompiledKernel::choose_and_build(const Kernel& kernel,
                                             const LaunchArguments& launch_arguments,
                                             Context& context, std::atomic<u64>& compiles) {
  const Schedule schedule = generator.choose(launch_arguments);
  for (auto& [known, executable] : schedules_) {
    if (known == schedule) return executable;
  }
  // A kernel that needs many registers may get fewer lanes than the device has.
  for (Target limited = target;;) {
    Plan plan = limited == target ? generator.plan(schedule)
                                  : Generator{kernel, limited, options}.plan(schedule);
    dump_if_asked(kernel, plan, generator, launch_arguments);
    const cl::Program program = context.program(plan, compiles);
    Executable built{std::move(plan), program};
    if (const auto limit =
            generator.keeps_lanes() ? std::nullopt : built.lane_limit(context.device())) {
      limited.max_lanes = *limit;
      continue;
    }

    return schedules_.emplace_back(schedule, std::move(built)).second;
  }
}

std::shared_ptr<CompiledKernel> KernelCache::find(const Kernel& kernel, const Target& target,
                                                  const CompileOptions& options) {
  const std::scoped_lock lock{mutex_};
  // The weak pointer holds the kernel's allocation, so no other kernel can have its address.
  if (const auto known = entries_.find(&*kernel); known != entries_.end()) {
    for (const auto& compiled : known->second.compiled) {
      if (compiled->target == target && compiled->options == options) return compiled;
    }
  }
  std::erase_if(entries_, [](const auto& entry) { return entry.second.kernel.expired(); });
  auto compiled = std::make_shared<CompiledKernel>(kernel, target, options);
  Entry& entry = entries_[&*kernel];
  entry.kernel = kernel.identity();
  entry.compiled.push_back(compiled);
  return compiled;
}

}  // namespace fetchop::detail
