#include "fault_pages.hpp"

#include <algorithm>

namespace fetchop::detail {
namespace {

/// Aligned as drivers want it for sharing.
struct alignas(4096) HostPage {
  FaultPage::Records records{};
};

}  // namespace

FaultPage::FaultPage(std::shared_ptr<const Context> context) : context_{std::move(context)} {
  auto memory = std::make_unique<HostPage>();
  const bool may_share = context_->device().limits().is_cpu();
  const cl_mem_flags flags =
      CL_MEM_READ_WRITE | (may_share ? CL_MEM_USE_HOST_PTR : CL_MEM_COPY_HOST_PTR);
  buffer_ = create<cl::Buffer>("allocate a buffer", context_->handle(), flags, sizeof(HostPage),
                               memory.get());
  if (!may_share) return;

  check(
      buffer_.setDestructorCallback(
          [](cl_mem, void* page) { std::default_delete<HostPage>{}(static_cast<HostPage*>(page)); },
          memory.get()),
      "set a callback");
  const Records& candidate = memory.release()->records;
  // A driver may keep a copy, so see whether what the device writes shows up here. Only a record's
  // site has to stay zero.
  check(context_->side_queue().enqueueFillBuffer(buffer_, i64{1}, offsetof(FaultRecord, index),
                                                 sizeof(i64)),
        "fill a buffer");
  check(context_->side_queue().finish(), "fill a buffer");
  if (candidate.front().index == 1) shared_ = &candidate;
}

FaultPage::Records FaultPage::download() const {
  Records records;
  check(
      context_->side_queue().enqueueReadBuffer(buffer_, CL_TRUE, 0, sizeof records, records.data()),
      "read the fault records");
  return records;
}

FaultSlot FaultPages::take() {
  if (taken_ == FaultPage::capacity) {
    const auto is_idle = [](const auto& page) { return page.use_count() == 1; };
    std::erase_if(pages_, [&](const auto& page) { return is_idle(page) && page->is_spoilt; });
    const auto idle = std::ranges::find_if(
        pages_, [&](const auto& page) { return is_idle(page) && !page->is_spoilt; });
    if (idle == pages_.end()) {
      pages_.push_back(std::make_shared<FaultPage>(context_));
    } else {
      std::swap(*idle, pages_.back());
    }
    taken_ = 0;
  }
  return {pages_.back(), taken_++};
}

}  // namespace fetchop::detail
