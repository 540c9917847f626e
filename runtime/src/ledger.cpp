#include "ledger.hpp"

#include <algorithm>

namespace fetchop::detail {

void Ledger::add(std::shared_ptr<Outcome> launch, std::vector<std::shared_ptr<History>> adopted) {
  const std::scoped_lock lock{mutex_};
  open_.push_back({std::move(launch), std::move(adopted)});
}

Outcomes Ledger::open_launches() const {
  const std::scoped_lock lock{mutex_};
  Outcomes launches;
  launches.reserve(open_.size());
  for (const Entry& entry : open_) launches.push_back(entry.launch);
  return launches;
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
  std::erase_if(open_, [this](const Entry& entry) {
    if (!entry.launch->is_resolved()) return false;
    if (entry.launch->own_failure() || (!entry.launch->is_sound() && !entry.adopted.empty()))
      unsound_.push_back(entry);
    return true;
  });
  next_tidying_ = std::max(FaultPage::capacity, 2 * open_.size());
}

std::optional<Fault> Ledger::report_first_fault() {
  const std::scoped_lock lock{mutex_};
  for (const Entry& entry : unsound_) {
    if (const auto failure = entry.launch->own_failure())
      return failure->report_to(Witness::this_thread());
  }
  return std::nullopt;
}

void Ledger::clear_reported_faults() {
  const std::scoped_lock lock{mutex_};
  std::erase_if(unsound_, [](const Entry& entry) {
    const auto failure = entry.launch->own_failure();
    return !failure || failure->is_reported();
  });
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
  for (const Entry& entry : unsound_) {
    const auto failure = entry.launch->own_failure();
    if (!failure || failure->is_reported()) continue;
    const Fault& fault = failure->report_to(std::make_shared<Witness>());
    if (++printed <= max_printed) print_unheard(fault, "nobody waited for this fault");
  }
}

}  // namespace fetchop::detail
