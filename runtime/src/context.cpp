#include "context.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "disk_cache.hpp"
#include "process.hpp"

namespace fetchop::detail {
namespace {

/// Queues keep the programs of live kernels themselves; this many more wait to be asked for again.
constexpr std::size_t max_programs = 256;
/// PoCL compiles a program a second time when asked for its binary. That would take seconds for one
/// with more source than this, which is therefore left to PoCL's own cache.
constexpr std::size_t max_recompiled_bytes = 32 << 10;

}  // namespace

std::shared_ptr<Context> Context::of(const Device& device, cl_context adopted) {
  require_own_driver();
  static std::mutex mutex;
  static std::vector<std::weak_ptr<Context>> known;
  const std::scoped_lock lock{mutex};
  std::erase_if(known, [](const auto& context) { return context.expired(); });
  for (const auto& candidate : known) {
    auto context = candidate.lock();
    if (context && context->device_.handle() == device.handle() &&
        (adopted != nullptr ? context->handle_() == adopted : context->is_own_))
      return context;
  }
  cl::Context handle = adopted != nullptr ? cl::Context{adopted, true}
                                          : create<cl::Context>("create a context",
                                                                cl::Device{device.handle(), true},
                                                                nullptr, nullptr, nullptr);
  auto context = std::make_shared<Context>(device, std::move(handle), adopted == nullptr);
  known.push_back(context);
  return context;
}

Context::Context(Device device, cl::Context handle, bool is_own)
    : device_{std::move(device)},
      handle_{std::move(handle)},
      is_own_{is_own},
      side_queue_{make_queue()} {}

cl::CommandQueue Context::make_queue(cl_command_queue_properties properties) const {
  return create<cl::CommandQueue>("create a command queue", handle_,
                                  cl::Device{device_.handle(), true}, properties);
}

cl::Buffer Context::allocate(i64 bytes) const {
  if (bytes > device_.limits().buffer_bytes) {
    throw DeviceError{fmt::format("cannot allocate {} bytes; the largest buffer on {} has {}",
                                  bytes, device_.name(), device_.limits().buffer_bytes),
                      CL_INVALID_BUFFER_SIZE};
  }
  const auto padded =
      static_cast<std::size_t>(std::max<i64>((bytes + 3) / 4 * 4, bytes == 0 ? 8 : 4));
  return create<cl::Buffer>("allocate a buffer", handle_, cl_mem_flags{CL_MEM_READ_WRITE}, padded,
                            nullptr);
}

std::shared_ptr<Context::Entry> Context::entry(const std::string& key) {
  const std::scoped_lock lock{mutex_};
  const auto found = std::ranges::find(programs_, key, &Entry::key);
  if (found != programs_.end()) {
    programs_.splice(programs_.begin(), programs_, found);
  } else {
    programs_.push_front(std::make_shared<Entry>());
    programs_.front()->key = key;
    if (programs_.size() > max_programs) programs_.pop_back();
  }
  return programs_.front();
}

/// Null if the driver does not take the binary.
cl::Program Context::from_binary(const std::vector<unsigned char>& binary, const Plan& plan) const {
  const std::vector devices{cl::Device{device_.handle(), true}};
  cl_int status = CL_SUCCESS;
  const cl::Program program{handle_, devices, cl::Program::Binaries{binary}, nullptr, &status};
  return status == CL_SUCCESS && program.build(devices, plan.build_options.c_str()) == CL_SUCCESS
             ? program
             : cl::Program{};
}

cl::Program Context::from_source(const Plan& plan) const {
  const std::vector devices{cl::Device{device_.handle(), true}};
  auto program = create<cl::Program>("create a program", handle_, plan.source(), false);
  // Some drivers print their warnings, which are about the user's logic and not ours to show.
  const cl_int status = program.build(devices, (plan.build_options + " -w").c_str());
  if (status == CL_SUCCESS) return program;
  throw BuildError{fmt::format("the driver of {} could not build kernel '{}' (error {}); set "
                               "FETCHOP_DUMP to a folder to get the source. Its log:\n{}",
                               device_.name(), plan.program.signature.name(), status,
                               program.getBuildInfo<CL_PROGRAM_BUILD_LOG>(devices.front())),
                   status};
}

cl::Program Context::program(const Plan& plan, std::atomic<u64>& compiles) {
  const std::string key =
      digest(fmt::format("{}\n{}\n{}\n{}\n{}", device_.platform(), device_.name(), device_.driver(),
                         plan.build_options, plan.source()));
  const std::shared_ptr<Entry> slot = entry(key);
  const std::scoped_lock lock{slot->building};
  if (slot->program() != nullptr) return slot->program;

  // A program's binaries are those of all its context's devices, and only one was built.
  const auto disk = query<CL_CONTEXT_NUM_DEVICES>(handle_) == 1 ? DiskCache::open() : std::nullopt;
  if (const auto binary = disk ? disk->load(key) : std::nullopt)
    slot->program = from_binary(*binary, plan);
  if (slot->program() != nullptr) return slot->program;

  slot->program = from_source(plan);
  ++compiles;
  slot->is_unsaved =
      disk && (!compiles_in_background() || plan.source().size() <= max_recompiled_bytes);
  // A binary is worth more once it has the machine code of the first launch.
  if (!compiles_in_background()) save(*slot);
  return slot->program;
}

void Context::save(Entry& entry) {
  const auto disk = std::exchange(entry.is_unsaved, false) ? DiskCache::open() : std::nullopt;
  if (!disk) return;
  const auto binaries = entry.program.getInfo<CL_PROGRAM_BINARIES>();
  if (binaries.size() == 1 && !binaries.front().empty()) disk->store(entry.key, binaries.front());
}

void Context::save_programs() noexcept {
  const std::scoped_lock lock{mutex_};
  for (const auto& entry : programs_) {
    const std::scoped_lock building{entry->building};
    try {
      save(*entry);
    } catch (const std::exception&) {
      // The cache is only a shortcut, and this runs in destructors.
      return;
    }
  }
}

}  // namespace fetchop::detail
