#pragma once

#include <variant>

#include "workload.hpp"

namespace fetchop::bench {

struct WorkloadRow {
  Entry entry;
  i64 items;
};
struct Overheads {};
struct RandomGraphs {};
struct CompileRow {
  int loads;
};
/// What is measured in one go.
using Job = std::variant<WorkloadRow, Overheads, RandomGraphs, CompileRow>;

struct Selection {
  std::vector<i64> sizes;
  /// A part of the rows' names, or `overheads`.
  std::string only{};
  /// A `.npy` file of keys, for further rows.
  std::string keys{};
  /// For a run that may be cut short.
  bool telling_first = false;
};

/// The jobs in the order in which they run. Throws if there is none.
std::vector<Job> agenda(const Selection& selection);

/// Different for each job.
std::string name_of(const Job& job);

}  // namespace fetchop::bench
