#pragma once

#include "outcome.hpp"

namespace fetchop::detail {

/// The launches of one queue that have not been looked at yet, and the faults of those that have.
class Ledger {
 public:
  Ledger() = default;
  Ledger(const Ledger&) = delete;
  Ledger& operator=(const Ledger&) = delete;
  ~Ledger() { close(); }

  void add(std::shared_ptr<Outcome> launch);
  /// Now and then, looks at the launches that have ended, so that they do not pile up.
  void tidy();
  [[nodiscard]] Outcomes open_launches() const;
  /// Waits for all launches so far.
  void settle();

  /// Reports the first fault that has not been cleared, if there is one.
  std::optional<Fault> report_first_fault();
  void clear_reported_faults();
  /// Settles, and prints the faults that nobody has been told of.
  void close() noexcept;

 private:
  void retire(const Outcomes& launches);

  mutable std::mutex mutex_;
  /// Both are in the order of launch.
  Outcomes open_;
  Outcomes faulted_;
  std::size_t next_tidying_ = FaultPage::capacity;
};

}  // namespace fetchop::detail
