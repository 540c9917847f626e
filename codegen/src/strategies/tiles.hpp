#pragma once

#include "schedule/frame.hpp"

namespace fetchop {

// How the arrays of a launch share a GPU group's local memory.

/// What an array with `Variant::Array::has_small_tile` gets.
inline constexpr i64 small_tile_cells = 256;

inline bool has_tile(const Analysis& analysis, Strategy strategy) {
  return strategy == Strategy::local_copies ||
         (strategy == Strategy::tickets && !analysis.runs_in_chunks());
}

/// The cells in the tile of an array that has one. All but the small ones have equally many.
i64 tile_capacity(const Analysis& analysis, const Variant& variant, SymbolId array);

/// How many windows the largest array needs.
IrValue local_passes(Frame& frame);

}  // namespace fetchop
