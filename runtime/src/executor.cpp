#include "executor.hpp"

#include <fmt/format.h>

#include <thread>

#include "fault_reports.hpp"

namespace fetchop::detail {
namespace {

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

Executor::Executor(QueueState& queue, std::span<const cl_event> wait_for, Location call)
    : queue_{queue},
      call_{call},
      waits_for_caller_{!wait_for.empty()},
      wait_list_{wait_for.begin(), wait_for.end()} {
  require_own_driver();
}

template <class Command>
void Executor::enqueue(std::string_view action, Command command) {
  // The C calls take the handles as they are, with no retain and release for each.
  cl_event previous = last_command_() != nullptr ? last_command_()
                      : last_launch_             ? last_launch_->event()()
                                                 : nullptr;
  std::span<const cl_event> after{&previous, previous != nullptr ? 1U : 0U};
  if (!wait_list_.empty()) {
    wait_list_.insert(wait_list_.end(), after.begin(), after.end());
    after = wait_list_;
  }
  cl_event event = nullptr;
  check(command(static_cast<cl_uint>(after.size()), after.empty() ? nullptr : after.data(), &event),
        action);
  wait_list_.clear();
  last_command_ = event;
  if (queue_.is_timed() && first_command_() == nullptr) first_command_ = last_command_;
}

Event Executor::run(const Program& program, std::span<BoundStep> steps) {
  if (steps.empty()) return run(Commands{[](cl_command_queue) {}, {}});
  static std::atomic<u64> runs = 0;
  if (steps.size() > 1) run_ = ++runs;
  run_steps(program, steps);
  return finish();
}

Event Executor::run(BoundStep& step) {
  run_step(step);
  return finish();
}

Event Executor::run(const Commands& commands) {
  call_library(commands);
  return finish();
}

void Executor::run_steps(const Program& program, const Frame& frame) {
  for (std::size_t at = 0; at < program.steps.size(); ++at) {
    if (const auto* const source = std::get_if<std::span<BoundStep>>(&frame)) {
      run_step((*source)[at]);
    } else {
      enqueue_kernel(*std::get<const Executable::Frame*>(frame), at);
    }
  }
}

void Executor::run_step(BoundStep& step) {
  step.commands_ ? call_library(*step.commands_) : launch(step);
}

void Executor::launch(BoundStep& step) {
  Executable& code = *step.code_;
  const Plan& plan = code.plan();
  queue_.ledger().tidy();
  bool is_first_launch = false;
  {
    const std::scoped_lock lock{queue_.launching()};
    const ArrayUses::Claim claim{step.binding_.uses, queue_.sequence()};
    Outcomes sources = await(claim);
    Outcome::Checks checks{plan.sites.empty() ? FaultSlot{} : queue_.take_fault_slot(), {}, run_};
    ScratchPool::Lease scratch{queue_.scratch(), ScratchPool::Term::launch,
                               step.compiled_->generator.scratch_budget()};
    is_first_launch = !code.has_run();

    // After an error too, the commands that were enqueued use the arrays and the scratch.
    const auto account = [&] {
      scratch.end(last_command_);
      if (last_command_() == nullptr) return;
      if (checks.slot.page) {
        checks.describe = [compiled = step.compiled_, &plan, call = call_,
                           scalars = std::move(step.binding_.launch_arguments.scalars)](
                              const FaultRecord& found) {
          return describe_fault(found, plan, compiled->generator.kernel(), scalars, call);
        };
      }
      record(claim, std::move(checks), std::move(sources));
    };
    try {
      const Executable::Frame frame =
          code.bind(step.binding_, checks.slot, scratch, *queue_.context());
      run_steps(plan.program, &frame);
      if (last_command_() == nullptr) {
        enqueue("enqueue a marker", [this](auto... events) {
          return clEnqueueMarkerWithWaitList(queue_.queue()(), events...);
        });
      }
    } catch (const DeviceError& error) {
      account();
      refuse_if_too_many_lanes(*step.kernel_, code, queue_.context()->device(), error);
      throw;
    } catch (...) {
      account();
      throw;
    }
    account();
  }
  check(queue_.queue().flush(), "flush the queue");
  if (is_first_launch && queue_.context()->compiles_in_background() && !waits_for_caller_)
    outlast_background_compile(last_launch_->event());
}

void Executor::enqueue_kernel(const Executable::Frame& frame, std::size_t step) {
  const Executable::Range range = frame.code.set_arguments(step, frame);
  if (range.work_items == 0) return;
  enqueue("enqueue a kernel", [&](auto... events) {
    return clEnqueueNDRangeKernel(queue_.queue()(), range.kernel, 1, nullptr, &range.work_items,
                                  &range.lanes, events...);
  });
}

void Executor::call_library(const Commands& commands) {
  ArrayUses uses;
  for (const auto& [array, usage] : commands.uses) uses.add(array.details(), usage);
  queue_.ledger().tidy();
  const cl::CommandQueue& queue = queue_.queue();
  // The commands may compile, or call the queue, so no lock is held while they run.
  Outcomes sources = await(ArrayUses::Claim{uses, queue_.sequence()});
  if (last_launch_) wait_list_.push_back(last_launch_->event()());
  if (!wait_list_.empty()) {
    check(clEnqueueBarrierWithWaitList(queue(), static_cast<cl_uint>(wait_list_.size()),
                                       wait_list_.data(), nullptr),
          "enqueue a barrier");
    wait_list_.clear();
  }
  if (queue_.is_timed() && first_command_() == nullptr)
    check(queue.enqueueMarkerWithWaitList(nullptr, &first_command_), "enqueue a marker");
  commands.enqueue(queue());
  {
    const std::scoped_lock lock{queue_.launching()};
    const ArrayUses::Claim claim{uses, queue_.sequence()};
    // Without a wait list, a marker comes after all commands on the queue.
    check(queue.enqueueMarkerWithWaitList(nullptr, &last_command_), "enqueue a marker");
    record(claim, {}, std::move(sources));
  }
  check(queue.flush(), "flush the queue");
}

void Executor::clear(const std::shared_ptr<const Buffer>& buffer) {
  const AnyArray bytes = dense_view(buffer, Type{Scalar::u8}, {buffer->bytes});
  ArrayUses uses;
  uses.add(bytes.details(), Usage::overwrite);
  queue_.ledger().tidy();
  {
    const std::scoped_lock lock{queue_.launching()};
    const ArrayUses::Claim claim{uses, queue_.sequence()};
    Outcomes sources = await(claim);
    enqueue("fill a buffer", [&](auto... events) {
      const u32 zero = 0;
      return clEnqueueFillBuffer(queue_.queue()(), buffer->handle(), &zero, sizeof zero, 0,
                                 static_cast<std::size_t>(buffer->bytes), events...);
    });
    record(claim, {}, std::move(sources));
  }
  check(queue_.queue().flush(), "flush the queue");
}

Outcomes Executor::await(const ArrayUses::Claim& claim) {
  History::Dependences dependences = claim.dependences();
  for (std::shared_ptr<Outcome>& launch : dependences.predecessors) {
    // One that was cancelled would cancel whatever waited for it.
    if (launch == last_launch_ || has_ended(launch->event())) continue;
    wait_list_.push_back(launch->event()());
    awaited_.push_back(std::move(launch));
  }
  return std::move(dependences.sources);
}

void Executor::record(const ArrayUses::Claim& claim, Outcome::Checks checks, Outcomes sources) {
  if (last_launch_) earlier_launches_.push_back(std::move(last_launch_));
  last_launch_ =
      std::make_shared<Outcome>(cl::Event{std::exchange(last_command_(), nullptr)},
                                queue_.sequence(), std::move(checks), std::move(sources));
  claim.record(last_launch_);
  queue_.ledger().add(last_launch_);
}

Event Executor::finish() {
  return {queue_.shared_from_this(), std::move(earlier_launches_), std::move(last_launch_),
          std::exchange(first_command_(), nullptr)};
}

}  // namespace fetchop::detail
