#pragma once

#include "fetchop/compiler/generator.hpp"

namespace fetchop {

/// An array whose updates go to a stand-in of another type.
struct Shadow {
  Shadowing kind;
  SymbolId array;
  /// A temporary that a last step brings into the array, or the array itself if the launch passed
  /// exact accumulators for it.
  SymbolId stand_in;
  /// Each cell has one more limb, which counts the operands other than -0. Without any, the cell
  /// keeps its bits.
  bool counts_operands = false;
  /// Where two indices may be one cell, the stand-in follows the buffer and not the indices. These
  /// extents give the part of it that it covers.
  SymbolId span_begin = SymbolId::none;
  SymbolId span_size = SymbolId::none;

  [[nodiscard]] bool is_kept() const { return stand_in == array; }
  [[nodiscard]] bool follows_buffer() const { return span_begin != SymbolId::none; }
};

/// A stamp is a `u64` with 32 bits of a value, and above them one more than the item's number.
inline constexpr int stamp_value_bits = 32;
inline constexpr i64 max_stamped_items = (i64{1} << 32) - 1;

constexpr int stamps_for(Scalar type) { return bytes_of(type) == 8 ? 2 : 1; }

}  // namespace fetchop
