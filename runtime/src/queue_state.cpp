#include "queue_state.hpp"

#include <fmt/format.h>

#include <thread>

#include "fetchop/compiler/evaluate.hpp"
#include "notifier.hpp"

namespace fetchop::detail {
namespace {

u64 new_sequence(const cl::CommandQueue& queue) {
  static std::atomic<u64> sequences = 0;
  const bool is_in_order =
      (query<CL_QUEUE_PROPERTIES>(queue) & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) == 0;
  return is_in_order ? ++sequences : 0;
}

/// The caller's events, and those of the launches that are still running. One that was cancelled
/// would cancel whatever waited for it.
std::vector<cl_event> wait_list(std::span<const cl_event> given, const Outcomes& predecessors) {
  std::vector<cl_event> events{given.begin(), given.end()};
  for (const auto& launch : predecessors) {
    if (!has_ended(launch->event())) events.push_back(launch->event()());
  }
  return events;
}

std::vector<Fault::Coordinate> item_numbered(i64 number, const KernelData& kernel,
                                             std::vector<Constant> scalars) {
  if (number < 0) return {};
  const HostValues values{kernel, scalars};
  std::vector<Fault::Coordinate> item(kernel.axes.size());
  for (std::size_t at = item.size(); at-- > 0;) {
    const Node& axis = kernel[kernel.axes[at]];
    const i64 bound = std::max<i64>(values[axis[1]], 1);
    item[at] = {kernel.names[axis.name], number % bound};
    number /= bound;
  }
  return item;
}

Fault describe_fault(const FaultRecord& record, const Plan& plan, const KernelData& kernel,
                     const std::vector<Constant>& scalars, Location call) {
  // Only a kernel without checks can have written anything else there.
  FaultSite site = record.site <= plan.sites.size()
                       ? plan.sites[record.site - 1]
                       : FaultSite{FaultKind::record_overwritten, {}, 0, 0, {}, 0, false};
  if (site.line == 0)
    site = {site.kind,  std::string{call.file}, call.line,           call.column,
            site.array, site.dimension,         site.index_is_signed};
  return {kernel.name, site, record.index, record.extent,
          item_numbered(record.item, kernel, scalars)};
}

/// Drivers understate a kernel's limit, so a user's own lane count is tried before it is judged.
void refuse_if_too_many_lanes(const KernelData& kernel, const Executable& code,
                              const Device& device, const DeviceError& error) {
  if (error.status() != CL_INVALID_WORK_GROUP_SIZE && error.status() != CL_OUT_OF_RESOURCES) return;
  const std::optional<i64> limit = code.lane_limit(device);
  if (!limit) return;
  throw CapabilityError{
      kernel.locate(kernel.launch),
      fmt::format(
          "kernel '{}' needs {} lanes in a group, but the limit for it on this device is {}",
          kernel.name, kernel.lanes(), *limit)};
}

/// Where the process cannot be made to wait at its exit, the launch waits now for what the driver
/// compiles in the background. It may be held back for ever, so it is given only so long.
void outlast_background_compile(const cl::Event& first_launch) {
  if (guard_exit()) return;
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds{5};
  while (!has_ended(first_launch) && std::chrono::steady_clock::now() < deadline)
    std::this_thread::sleep_for(std::chrono::milliseconds{1});
  guard_exit();
}

}  // namespace

std::shared_ptr<QueueState> QueueState::make(std::shared_ptr<Context> context,
                                             cl::CommandQueue queue) {
  const std::shared_ptr<QueueState> state{new QueueState{std::move(context), std::move(queue)},
                                          DeleteUnlessForked{}};
  drain_at_exit(state);
  return state;
}

QueueState::QueueState(std::shared_ptr<Context> context, cl::CommandQueue queue)
    : context_{std::move(context)},
      queue_{std::move(queue)},
      sequence_{new_sequence(queue_)},
      is_timed_{(query<CL_QUEUE_PROPERTIES>(queue_) & CL_QUEUE_PROFILING_ENABLE) != 0},
      scratch_{*context_, sequence_ != 0},
      fault_pages_{context_} {}

QueueState::~QueueState() {
  if (!Notifier::is_this_thread()) {
    Notifier::instance().wait_for_actions_of(this);
    drain();
    return;
  }
  // A callback owned the last copy. Launches may be waiting for later callbacks, so the ledger is
  // closed by whichever ends last.
  try {
    for (const auto& launch : ledger_->open_launches())
      Notifier::instance().after(launch->event(), nullptr, [ledger = ledger_] {});
  } catch (const DeviceError&) {
    ledger_->close();
  }
}

QueueStatistics QueueState::statistics() {
  const std::scoped_lock lock{mutex_};
  return {compiles_, array_allocations_, scratch_.allocations(), scratch_.bytes()};
}

std::shared_ptr<CompiledKernel> QueueState::compiled(const Kernel& kernel,
                                                     const LaunchOptions& options) {
  require_own_driver();
  return kernels_.find(kernel, options.target ? *options.target : context_->device().target(),
                       {options.strategy, options.unchecked, options.keep_outputs,
                        options.scratch_bytes, options.reproducible, options.ordered_tickets});
}

Executable& QueueState::executable(CompiledKernel& compiled, const Kernel& kernel,
                                   const Binding& binding) {
  return compiled.executable(kernel, binding.situation, *context_, compiles_);
}

Event QueueState::launch(const Kernel& kernel, std::span<const Argument> arguments,
                         const LaunchOptions& options) {
  const auto known = compiled(kernel, options);
  Binding binding{known->generator, arguments, context_->handle()(), options};
  Executable& code = executable(*known, kernel, binding);
  ledger_->tidy();

  cl::Event first;
  std::shared_ptr<Outcome> outcome;
  bool is_first_launch = false;
  {
    const std::scoped_lock lock{mutex_};
    const ArrayUses::Claim claim{binding.uses, sequence_};
    History::Dependences dependences = claim.dependences();
    const std::vector<cl_event> after = wait_list(options.wait_for, dependences.predecessors);
    Outcome::Checks checks{code.plan().sites.empty() ? FaultSlot{} : fault_pages_.take(),
                           {},
                           options.enclosure.number};
    is_first_launch = !code.has_run();

    // After an error too, the stages that were enqueued use the arrays and the scratch.
    cl::Event last;
    const auto account = [&] {
      scratch_.finish_launch(last);
      if (last() == nullptr) return;
      if (checks.slot.page) {
        checks.describe = [known, &plan = code.plan(), call = options.enclosure.call,
                           scalars =
                               std::move(binding.situation.scalars)](const FaultRecord& record) {
          return describe_fault(record, plan, known->generator.kernel(), scalars, call);
        };
      }
      outcome = std::make_shared<Outcome>(std::move(last), sequence_, std::move(checks),
                                          std::move(dependences.sources));
      claim.record(outcome);
      ledger_->add(outcome);
    };
    try {
      code.enqueue(binding,
                   {*context_, queue_(), scratch_, known->generator.scratch_budget(), checks.slot,
                    is_timed_ ? &first : nullptr},
                   after, last);
    } catch (const DeviceError& error) {
      account();
      refuse_if_too_many_lanes(*kernel, code, context_->device(), error);
      throw;
    } catch (...) {
      account();
      throw;
    }
    account();
  }
  check(queue_.flush(), "flush the queue");
  if (is_first_launch && context_->compiles_in_background() && options.wait_for.empty())
    outlast_background_compile(outcome->event());
  return {shared_from_this(), std::move(outcome), std::exchange(first(), nullptr)};
}

Event QueueState::enqueue(const std::function<void(cl_command_queue)>& commands,
                          std::span<const cl_event> wait_for, const ArrayUses& uses) {
  require_own_driver();
  ledger_->tidy();
  // The commands may compile, or call the queue, so no lock is held while they run.
  History::Dependences dependences = ArrayUses::Claim{uses, sequence_}.dependences();
  if (const std::vector<cl_event> after = wait_list(wait_for, dependences.predecessors);
      !after.empty()) {
    check(clEnqueueBarrierWithWaitList(queue_(), static_cast<cl_uint>(after.size()), after.data(),
                                       nullptr),
          "enqueue a barrier");
  }
  cl::Event first;
  if (is_timed_) check(queue_.enqueueMarkerWithWaitList(nullptr, &first), "enqueue a marker");
  commands(queue_());

  std::shared_ptr<Outcome> outcome;
  {
    const std::scoped_lock lock{mutex_};
    const ArrayUses::Claim claim{uses, sequence_};
    cl::Event marker;
    check(queue_.enqueueMarkerWithWaitList(nullptr, &marker), "enqueue a marker");
    outcome = std::make_shared<Outcome>(std::move(marker), sequence_, Outcome::Checks{},
                                        std::move(dependences.sources));
    claim.record(outcome);
    ledger_->add(outcome);
  }
  check(queue_.flush(), "flush the queue");
  return {shared_from_this(), std::move(outcome), std::exchange(first(), nullptr)};
}

cl::Buffer QueueState::allocate_array(i64 bytes) {
  require_own_driver();
  ++array_allocations_;
  return context_->allocate(bytes);
}

void QueueState::finish() {
  require_own_driver();
  // Rusticl's clFinish does not wait for what has been flushed already.
  ledger_->settle();
  check(queue_.finish(), "finish the queue's commands");
}

void QueueState::drain() noexcept {
  ledger_->close();
  context_->save_programs();
}

}  // namespace fetchop::detail
