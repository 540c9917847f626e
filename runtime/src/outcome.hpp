#pragma once

#include <functional>

#include "failure.hpp"
#include "fault_pages.hpp"

namespace fetchop::detail {

class Outcome;
using Outcomes = std::vector<std::shared_ptr<Outcome>>;

/// What becomes of one launch: its own fault, and those of the launches whose results it reads.
/// Neither is known until it is resolved.
class Outcome {
 public:
  /// How to find out whether the launch has failed a check.
  struct Checks {
    FaultSlot slot;
    std::function<Fault(const FaultRecord&)> describe;
    /// The same for all launches in one run of a program, and 0 for a launch on its own. A check
    /// that fails on what an earlier one of them has spoilt is no new fault.
    u64 run = 0;
  };

  /// `sequence` is the same for launches that run one after another anyway, and else 0.
  Outcome(cl::Event last_command, u64 sequence, Checks checks, Outcomes sources)
      : event_{std::move(last_command)},
        sequence_{sequence},
        checks_{std::move(checks)},
        sources_{std::move(sources)} {}
  Outcome(const Outcome&) = delete;
  Outcome& operator=(const Outcome&) = delete;
  ~Outcome();

  [[nodiscard]] const cl::Event& event() const { return event_; }
  [[nodiscard]] bool runs_in_order_with(u64 sequence) const {
    return sequence != 0 && sequence == sequence_;
  }

  /// Waits for the launches and for their sources, and reads their records.
  static void resolve(std::span<const std::shared_ptr<Outcome>> launches);
  [[nodiscard]] bool is_resolved() const { return is_resolved_; }
  /// It is resolved, and no fault has had a part in its results.
  [[nodiscard]] bool is_sound() const { return is_resolved_ && failures_.empty(); }

  // Once it is resolved:

  /// Null if none of its own checks has failed.
  [[nodiscard]] std::shared_ptr<Failure> own_failure() const {
    return has_own_failure_ ? failures_.back() : nullptr;
  }
  /// Reports the first fault behind its results that the thread has not accepted, if there is one.
  [[nodiscard]] std::optional<Fault> report_unaccepted(
      const std::shared_ptr<Witness>& witness) const;

 private:
  static std::vector<Outcome*> unresolved_among(std::span<const std::shared_ptr<Outcome>> launches);
  void conclude(const FaultRecord& record);

  cl::Event event_;
  u64 sequence_;
  Checks checks_;
  Outcomes sources_;
  std::atomic<bool> is_resolved_ = false;
  bool is_visited_ = false;
  bool has_own_failure_ = false;
  /// Causes come before what they have led to.
  std::vector<std::shared_ptr<Failure>> failures_;
};

}  // namespace fetchop::detail
