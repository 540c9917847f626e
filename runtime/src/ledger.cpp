#include "ledger.hpp"

#include <algorithm>

namespace fetchop::detail {

void Ledger::add(std::shared_ptr<Outcome> launch) {
  const std::scoped_lock lock{mutex_};
  open_.push_back(std::move(launch));
}

Outcomes Ledger::open_launches() const {
  const std::scoped_lock lock{mutex_};
  return open_;
}

void Ledger::tidy() {
  {
    const std::scoped_lock lock{mutex_};
    if (open_.size() < next_tidying_) return;
  }
  Outcomes launches = open_launches();
  std::erase_if(launches, [](const auto& launch) {
    return !launch->is_resolved() && !has_ended(launch->event());
  });
  retire(launches);
}

void Ledger::settle() { retire(open_launches()); }

void Ledger::retire(const Outcomes& launches) {
  Outcome::resolve(launches);
  const std::scoped_lock lock{mutex_};
  std::erase_if(open_, [this](const auto& launch) {
    if (!launch->is_resolved()) return false;
    if (launch->own_failure()) faulted_.push_back(launch);
    return true;
  });
  next_tidying_ = std::max(FaultPage::capacity, 2 * open_.size());
}

std::optional<Fault> Ledger::report_first_fault() {
  const std::scoped_lock lock{mutex_};
  if (faulted_.empty()) return std::nullopt;
  return faulted_.front()->own_failure()->report_to(Witness::this_thread());
}

void Ledger::clear_reported_faults() {
  const std::scoped_lock lock{mutex_};
  std::erase_if(faulted_, [](const auto& launch) { return launch->own_failure()->is_reported(); });
}

void Ledger::close() noexcept {
  try {
    settle();
  } catch (const DeviceError& error) {
    print_unheard(error, "a queue has ended with launches that may have failed");
  }
  const std::scoped_lock lock{mutex_};
  // A loop of bad launches should not flood the terminal.
  constexpr int max_printed = 10;
  int printed = 0;
  for (const auto& launch : faulted_) {
    const auto failure = launch->own_failure();
    if (failure->is_reported()) continue;
    const Fault& fault = failure->report_to(std::make_shared<Witness>());
    if (++printed <= max_printed) print_unheard(fault, "nobody waited for this fault");
  }
}

}  // namespace fetchop::detail
