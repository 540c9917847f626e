#pragma once

#include <string>
#include <vector>

#include "fetchop/codegen/layout.hpp"

namespace fetchop {

enum class FaultKind : u8 {
  index,
  row_index,  ///< past the end of a jagged row
  list_entry,
  component,
  zero_divisor,
  nan_to_integer,
  zero_step,
  negative_bound,
};

/// A check in generated code.
struct FaultSite {
  FaultKind kind;
  std::string file;
  u32 line;
  u32 column;
  /// Empty where the fault concerns no array.
  std::string array;
  std::size_t dimension;
  bool index_is_signed;
};

/// The words that a fault is written to. The first fault claims them, and writes `site` last.
struct FaultRecord {
  u32 claimed = 0;
  u32 index_low = 0;
  u32 index_high = 0;
  u32 extent_low = 0;
  u32 extent_high = 0;
  u32 site = 0;
};

/// One OpenCL kernel of a plan, run over a one-dimensional range.
struct Stage {
  std::string name;
  /// The IR after all passes.
  Kernel code;
  /// The scalar that holds the number of work-groups. With none, the stage is skipped.
  SymbolId groups;
  i64 lanes;
  std::vector<SymbolId> arguments;
};

/// All that is needed to run a kernel, as plain data. The runtime knows no strategy: it gives a
/// value to each symbol of `recipe`, and enqueues the stages in order.
struct Plan {
  /// The kernel's own symbols, under the same ids, then those that the passes added. Its prelude
  /// computes the derived scalars and the scratch sizes.
  Kernel recipe;
  std::vector<LayoutField> layout_fields{};
  /// A `FaultRecord`, and the number that the first of `sites` has in it.
  SymbolId fault_record = SymbolId::none;
  SymbolId first_site = SymbolId::none;
  std::vector<FaultSite> sites{};
  std::vector<Stage> stages{};
  std::string build_options{};
  std::string opencl{};

  /// OpenCL C that compiles as it stands, with the launch recipe in comments.
  [[nodiscard]] const std::string& source() const { return opencl; }
  /// The stages in the text form, with the operations that only passes make.
  [[nodiscard]] std::string ir() const;
};

}  // namespace fetchop
