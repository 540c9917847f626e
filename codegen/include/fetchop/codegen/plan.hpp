#pragma once

#include <string>
#include <vector>

#include "fetchop/codegen/layout.hpp"
#include "fetchop/expr/program.hpp"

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
  index_overflow,
  loops_cut_short,
  record_overwritten,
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

  auto operator<=>(const FaultSite&) const = default;
};

/// Where a launch reports its first fault. It is zero before the launch, and is read after it.
struct FaultRecord {
  /// One more than the check's place in `Plan::sites`.
  u64 site = 0;
  i64 index = 0;
  i64 extent = 0;
  /// The item's row-major number in the domain, or -1 where no item was running.
  i64 item = 0;
};

/// All that is needed to run a kernel, as plain data. The runtime knows no strategy: it gives a
/// value to each symbol of the program's signature, and enqueues the steps in order.
struct Plan {
  /// The signature has the kernel's own symbols, under the same ids, then those that the passes
  /// added. Each step is one OpenCL kernel, run over a one-dimensional range.
  Program program;
  std::vector<LayoutField> layout_fields{};
  /// A buffer of `u64`, and where in it this launch's `FaultRecord` starts.
  SymbolId fault_record = SymbolId::none;
  SymbolId fault_offset = SymbolId::none;
  std::vector<FaultSite> sites{};
  /// For each step, the symbols that its OpenCL kernel takes, in order.
  std::vector<std::vector<SymbolId>> arguments{};
  /// Set where the device cannot take so many arguments. Each step then takes only its arrays and
  /// the fault record, and after them two buffers. The second holds all scratch arrays. The first
  /// has a `u64` for each slot, with a scalar's bits, and then one for each symbol, with the byte
  /// at which a scratch array starts.
  bool packs_arguments = false;
  std::string build_options{};
  std::string opencl{};

  /// OpenCL C that compiles as it stands, with the launch recipe in comments.
  [[nodiscard]] const std::string& source() const { return opencl; }
  /// The program in the text form, with the operations that only passes make.
  [[nodiscard]] std::string ir() const { return to_text(program); }
  /// Whether a step's argument travels in the two buffers of `packs_arguments`.
  [[nodiscard]] bool is_packed(SymbolId argument) const {
    const Symbol& symbol = (*program.signature)[argument];
    return packs_arguments && argument != fault_record &&
           (symbol.is_scalar() || symbol.role == Role::scratch);
  }
  /// Where in the first of those buffers it is described.
  [[nodiscard]] std::size_t packed_place(SymbolId argument) const {
    const Symbol& symbol = (*program.signature)[argument];
    return symbol.is_scalar() ? symbol.slot
                              : program.signature->slots + static_cast<std::size_t>(argument);
  }
};

}  // namespace fetchop
