#pragma once

#include "journal.hpp"
#include "outside_peers.hpp"
#include "workload.hpp"

namespace fetchop::bench {

/// Who may take part in a trial.
struct Field {
  /// Forced on fetchop.
  std::optional<Strategy> strategy{};
  /// Without `direct`, the OpenCL peers and OpenMP.
  bool alone = false;
  std::vector<OutsidePeers*> outside{};
};

/// One workload on the device, and its contenders.
class Trial {
 public:
  /// The contenders that already have one of `outcomes` are left out.
  Trial(Queue& queue, const Workload& workload, const Field& field, Journal& journal,
        Outcomes outcomes);

  /// The least that must move: each array once.
  [[nodiscard]] double bytes() const { return bytes_; }
  /// What fetchop's first run has left in the queue's pool.
  [[nodiscard]] double scratch_bytes() const { return scratch_bytes_; }

  /// A rough time for each contender, whose results are not verified.
  std::map<std::string, double> pilot();
  /// Verifies and times each contender.
  Outcomes measure();

 private:
  void place_arrays();
  void enter(const std::string& name, const std::function<Run()>& prepare);
  /// Calls `visit` for each peer in another process that is not left out.
  void for_outside_peers(const std::function<void(OutsidePeers&, const std::string&)>& visit);
  [[nodiscard]] const AnyArray& output(std::size_t at) const;
  Run launcher(const LaunchOptions& options);
  Results first_results(const std::string& name, const Run& run);

  Queue& queue_;
  const Workload& workload_;
  const Field& field_;
  Journal& journal_;
  Outcomes outcomes_;
  Kernel kernel_;
  std::vector<AnyArray> arrays_;
  std::vector<AnyArray> cleared_;
  /// Where OpenMP writes.
  HostArray host_output_;
  std::map<std::string, Run> runs_;
  double bytes_ = 0;
  double scratch_bytes_ = 0;
};

}  // namespace fetchop::bench
