#pragma once

#include <string>
#include <vector>

#include "fetchop/expr/atomic_operations.hpp"
#include "fetchop/expr/constant.hpp"

namespace fetchop::tools {

/// An operation of the conformance checks: a row of the table, or a custom atomic.
struct Trial {
  std::string_view name;
  /// A custom atomic adds too.
  AtomicOp op;
  enum class Form : u8 { builtin, update, conditional } form = Form::builtin;
};

/// With `only_reductions`, those whose updates may be regrouped.
std::vector<Trial> trials_for(Scalar type, bool only_reductions);

/// One item's part in a trial.
struct Update {
  std::size_t cell;
  Constant value;
  Constant replacement;
};

struct Scenario {
  std::vector<Constant> cells;
  std::vector<Update> updates;
};

/// First one item for each pair of special values, each on its own cell. Then `contenders` items
/// on a few neighbouring cells, whose final values depend on no order if `op` is a reduction.
/// Each run of `group` items keeps to its own run of as many cells, unless `spread`.
Scenario make_scenario(AtomicOp op, Scalar type, std::size_t contenders, std::size_t group,
                       bool spread);

/// One item for each entry of `cell_of_item`, which updates that cell. Final values depend on no
/// order if `op` is a reduction.
Scenario make_contention(AtomicOp op, Scalar type, const std::vector<std::size_t>& cell_of_item);

/// What is wrong with a trial's outcome, or nothing. `returned` is empty for a reduction.
std::string judge(const Trial& trial, const Scenario& scenario,
                  const std::vector<Constant>& returned, const std::vector<Constant>& final_cells,
                  bool divides_exactly);

}  // namespace fetchop::tools
