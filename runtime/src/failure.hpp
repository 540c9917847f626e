#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>

#include "fetchop/runtime/errors.hpp"

namespace fetchop::detail {

/// A thread, as one who is told of faults.
class Witness {
 public:
  static std::shared_ptr<Witness> this_thread();

  /// From now on, it may read what the faults that it has been told of have spoilt.
  void accept_known_faults() { ++acceptances_; }
  [[nodiscard]] u64 acceptances() const { return acceptances_; }

 private:
  std::atomic<u64> acceptances_ = 0;
};

/// The fault of one launch, and who knows of it.
class Failure {
 public:
  Failure(Fault fault, u64 run) : fault_{std::move(fault)}, run_{run} {}

  [[nodiscard]] bool is_within(u64 run) const { return run != 0 && run == run_; }

  const Fault& report_to(const std::shared_ptr<Witness>& witness);
  [[nodiscard]] bool is_reported() const;
  /// Whether the thread has been told of it, and has called `clear_fault` since.
  [[nodiscard]] bool is_accepted_by(const std::shared_ptr<Witness>& witness) const;

 private:
  Fault fault_;
  u64 run_;
  mutable std::mutex mutex_;
  /// With the acceptances that each had made when it was first told.
  std::map<std::shared_ptr<Witness>, u64> witnesses_;
};

}  // namespace fetchop::detail
