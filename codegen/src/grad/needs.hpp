#pragma once

#include <set>

#include "problem.hpp"

namespace fetchop {

/// What must run again, within one scope, to get some values.
struct Needs {
  std::set<Id> nodes;
  /// The values and variables from before the scope that those use.
  std::set<Id> outside;
  /// Those of the variables that `nodes` assign.
  std::set<Id> changed;
};

/// Finds the least of the forward kernel that the adjoint must run again.
class Planner {
 public:
  explicit Planner(const Problem& problem);

  /// Whether the adjoint has work for a node, or for any in the statement that it opens.
  [[nodiscard]] bool has_work(Id statement) const;
  /// What the work of a scope reads. `marker` may be the launch.
  const Needs& of_work(Id marker);
  /// What decides the trips of a loop that can end early; empty for any other.
  Needs of_exit(Id loop) const;
  /// All that the work of a branch or loop reads from before it.
  std::set<Id> outside_of(Id statement);
  /// Throws a `KernelError` if a value can be neither computed again nor read from a record.
  [[nodiscard]] Needs of(Id marker, std::vector<Id> values) const;

 private:
  [[nodiscard]] bool is_work(Id id) const;
  [[nodiscard]] Id exit_of(Id loop) const;
  void add_reads(Id id, std::vector<Id>& values) const;
  void follow(Id id, std::vector<Id>& pending) const;

  const Problem& problem_;
  const KernelData& kernel_;
  /// For each node, how many before it are work.
  PerNode<u32> work_before_;
  std::multimap<Id, Id> assignments_;
  std::map<Id, Id> openers_;
  std::map<Id, Needs> known_;
};

}  // namespace fetchop
