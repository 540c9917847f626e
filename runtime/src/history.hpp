#pragma once

#include "fetchop/runtime/launch.hpp"
#include "footprint.hpp"
#include "outcome.hpp"

namespace fetchop::detail {

/// The launches that have used one memory object, as far as later uses must wait for them or
/// inherit their faults.
class History {
 public:
  /// What a new use depends on.
  struct Dependences {
    /// It must start after these.
    Outcomes predecessors;
    /// It reads what these have written.
    Outcomes sources;
  };

  /// For a memory object that has just been made.
  static std::shared_ptr<History> begin(cl_mem memory);
  /// For one that an array may have used already.
  static std::shared_ptr<History> of(cl_mem memory);

  /// Held from `find_dependences` to `add`, so that uses from several threads get one order.
  std::mutex mutex;

  /// `sequence` is as for an `Outcome`.
  void find_dependences(const Footprint& bytes, Usage usage, u64 sequence,
                        Dependences& found) const;
  /// `launch` is null for a write by the host.
  void add(const std::shared_ptr<const Footprint>& bytes, Usage usage, u64 sequence,
           std::shared_ptr<Outcome> launch);

  // These take the lock themselves.

  /// A flag that is set at the next write to any of the bytes.
  std::shared_ptr<const std::atomic<bool>> watch(std::shared_ptr<const Footprint> bytes);
  std::vector<cl::Event> launches_in_flight();
  bool was_written();

 private:
  struct Use {
    std::shared_ptr<const Footprint> bytes;
    bool writes;
    std::shared_ptr<Outcome> launch;
  };
  struct Watch {
    std::shared_ptr<const Footprint> bytes;
    std::weak_ptr<std::atomic<bool>> flag;
  };

  /// The oldest comes first.
  std::vector<Use> uses_;
  std::vector<Watch> watches_;
  bool was_written_ = false;
};

}  // namespace fetchop::detail
