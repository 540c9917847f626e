#include "failure.hpp"

namespace fetchop::detail {

std::shared_ptr<Witness> Witness::this_thread() {
  // Static destructors may still wait and download, after the thread's own objects have gone.
  thread_local bool has_gone = false;
  struct Holder {
    std::shared_ptr<Witness> witness = std::make_shared<Witness>();

    Holder() = default;
    Holder(const Holder&) = delete;
    Holder& operator=(const Holder&) = delete;
    ~Holder() { has_gone = true; }
  };
  if (has_gone) return std::make_shared<Witness>();
  thread_local const Holder holder;
  return holder.witness;
}

const Fault& Failure::report_to(const std::shared_ptr<Witness>& witness) {
  const std::scoped_lock lock{mutex_};
  witnesses_.try_emplace(witness, witness->acceptances());
  return fault_;
}

bool Failure::is_reported() const {
  const std::scoped_lock lock{mutex_};
  return !witnesses_.empty();
}

bool Failure::is_accepted_by(const std::shared_ptr<Witness>& witness) const {
  const std::scoped_lock lock{mutex_};
  const auto told = witnesses_.find(witness);
  return told != witnesses_.end() && witness->acceptances() > told->second;
}

}  // namespace fetchop::detail
