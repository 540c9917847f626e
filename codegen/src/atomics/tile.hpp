#pragma once

#include "program/editor.hpp"

namespace fetchop {

/// How an array's partials lie in a group's local memory.
///
/// A small array is replicated, with neighbouring lanes on neighbouring banks, so that lanes seldom
/// meet even on equal keys. A large one is split into windows. All values are for use in the steps.
struct Tile {
  Tile(Editor& editor, SymbolId array);

  /// The number of the first cell in this group's window.
  [[nodiscard]] IrValue first_cell(const Grid& grid) const { return grid.group % windows * cells; }

  /// The same for all arrays of a launch.
  IrValue windows;
  /// The cells of one window.
  IrValue cells;
  /// A power of two.
  IrValue replicas;
};

}  // namespace fetchop
