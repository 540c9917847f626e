#include "fault_log.hpp"

#include <thread>

namespace fetchop::detail {

FaultLog::FaultLog(std::shared_ptr<const Context> context) : context_{std::move(context)} {
  if (!context_->device().limits().is_cpu()) {
    buffer_ = context_->allocate(sizeof(FaultRecord));
    write({});
    return;
  }
  auto memory = std::make_unique<SharedRecord>();
  buffer_ = create<cl::Buffer>("allocate a buffer", context_->handle(),
                               cl_mem_flags{CL_MEM_READ_WRITE | CL_MEM_USE_HOST_PTR},
                               sizeof(SharedRecord), memory.get());
  check(buffer_.setDestructorCallback(
            [](cl_mem, void* record) {
              std::default_delete<SharedRecord>{}(static_cast<SharedRecord*>(record));
            },
            memory.get()),
        "set a callback");
  SharedRecord* const candidate = memory.release();
  // A driver may keep a copy, so see whether what the device writes shows up here.
  check(context_->side_queue().enqueueFillBuffer(buffer_, u32{1}, 0, sizeof(FaultRecord)),
        "fill a buffer");
  check(context_->side_queue().finish(), "fill a buffer");
  if (candidate->record.site == 1) shared_ = candidate;
  write({});
}

void FaultLog::write(const FaultRecord& record) {
  check(context_->side_queue().enqueueWriteBuffer(buffer_, CL_TRUE, 0, sizeof record, &record),
        "clear the fault record");
  // A blocking write may return before other queues can see it.
  check(context_->side_queue().finish(), "clear the fault record");
}

FaultRecord FaultLog::fetch() {
  if (shared_ != nullptr && std::atomic_ref{shared_->record.claimed}.load() == 0) return {};
  FaultRecord record;
  check(context_->side_queue().enqueueReadBuffer(buffer_, CL_TRUE, 0, sizeof record, &record),
        "read the fault record");
  return record;
}

u32 FaultLog::add_sites(const Plan& plan, std::weak_ptr<const void> owner) {
  const std::scoped_lock lock{mutex_};
  if (!plan.sites.empty()) sites_[next_site_] = {plan.recipe.name(), plan.sites, std::move(owner)};
  return std::exchange(next_site_, next_site_ + static_cast<u32>(plan.sites.size()));
}

std::vector<u32> FaultLog::unused() const {
  const std::scoped_lock lock{mutex_};
  std::vector<u32> firsts;
  for (const auto& [first, sites] : sites_) {
    if (sites.owner.expired()) firsts.push_back(first);
  }
  return firsts;
}

void FaultLog::forget(const std::vector<u32>& firsts) {
  const std::scoped_lock lock{mutex_};
  for (const u32 first : firsts) sites_.erase(first);
}

std::optional<Fault> FaultLog::known() const {
  const std::scoped_lock lock{mutex_};
  return fault_;
}

std::optional<Fault> FaultLog::read() {
  if (auto fault = known()) return fault;
  if (fetch().claimed == 0) return std::nullopt;
  // A launch that is still running may be halfway through its report.
  for (FaultRecord record = fetch(); record.claimed != 0 && record.site == 0; record = fetch())
    std::this_thread::yield();
  return accept(fetch());
}

std::optional<Fault> FaultLog::accept(const FaultRecord& record) {
  const std::scoped_lock lock{mutex_};
  if (fault_ || record.site == 0) return fault_;
  const auto after = sites_.upper_bound(record.site);
  if (after == sites_.begin() ||
      record.site - std::prev(after)->first >= std::prev(after)->second.sites.size()) {
    throw DeviceError{
        "the fault record was overwritten; an unchecked kernel has probably written out of bounds"};
  }
  const auto& [first, owner] = *std::prev(after);
  const auto joined = [](u32 low, u32 high) { return static_cast<i64>(u64{high} << 32 | low); };
  fault_.emplace(owner.kernel, owner.sites[record.site - first],
                 joined(record.index_low, record.index_high),
                 joined(record.extent_low, record.extent_high));
  return fault_;
}

void FaultLog::clear() {
  write({});
  const std::scoped_lock lock{mutex_};
  fault_.reset();
}

}  // namespace fetchop::detail
