#pragma once

#include <array>
#include <bitset>
#include <span>
#include <string_view>

#include "fetchop/codegen/layout.hpp"
#include "fetchop/codegen/options.hpp"

namespace fetchop {

/// In a narrow schedule no size or offset exceeds this, which leaves `i32` room for a grid's
/// stride.
inline constexpr i64 narrow_limit = i64{1} << 30;

/// A shadow is an array of another type that takes an array's updates while the items run. A last
/// step brings it into the array.
enum class Shadowing : u8 {
  none,
  limbs,    ///< integers that hold a float sum exactly
  singles,  ///< a sum in `f32`
  doubles,  ///< a sum in `f64`
  stamps,   ///< each value with the number of the item that stored it, of which the highest wins
};

/// What keeps a float sum from drifting as it takes operand after operand.
enum class Summation : u8 {
  plain,        ///< no accumulator takes enough operands to drift
  wide,         ///< the accumulators are `f64`
  compensated,  ///< each accumulator carries its rounding error along
  spilled,      ///< now and then an accumulator is emptied into a table of compensated sums
};

/// How a launch's items are shared out among work-items.
enum class Distribution : u8 {
  serial,   ///< one work-item runs them all
  spread,   ///< over as many work-groups as keep the device busy
  workers,  ///< over few work-groups, so that each can keep accumulators of its own
  runs,     ///< the same, and each takes neighbouring items in order
  columns,  ///< each core takes the same columns of every row
};

/// The passes over a CPU core's loop that a schedule can leave out.
enum class LoopPass : u8 { blocks, branches, runs, fission };
inline constexpr auto loop_pass_names =
    std::to_array<std::string_view>({"blocks", "branches", "runs", "fission"});
using LoopPasses = std::bitset<loop_pass_names.size()>;

/// Every decision that shapes a kernel's code, with the sizes for which it is valid. Many sizes
/// share one schedule, so a new size is seldom a new compile.
struct Schedule {
  struct Array {
    Layout layout;
    Strategy strategy{};
    /// The schedule is valid only while the array has at most so many cells.
    i64 most_cells = max_extent;
    /// The cells that its tile holds. A tile is a work-group's copy in local memory.
    i64 tile_cells = 0;
    /// Its cells get so many updates that few change anything, and it pays to test for that first.
    bool tests_first = false;
    /// Its private copies are so large that a block's cells are prefetched before they are updated.
    bool prefetches_cells = false;
    Shadowing shadowing = Shadowing::none;
    Summation summation = Summation::plain;
    /// Where loops decide how many updates there are, the table for spills has 2^this slots.
    int spill_bits = 0;

    bool operator==(const Array&) const = default;
  };

  PerSymbol<Array> arrays;
  Distribution distribution = Distribution::spread;
  /// Under `Distribution::columns`, a core's columns are a multiple of this.
  i64 column_grain = 0;
  /// Every size and offset is within `narrow_limit`, and index arithmetic is 32 bits wide.
  bool narrow = false;
  /// Tiles hold one window of their arrays at a time, and the items run once for each window.
  bool windowed = false;
  /// The most bits that an operand of an exact sum adds to one limb; 0 if no sum is exact.
  int piece_bits = 0;
  LoopPasses left_out{};

  [[nodiscard]] bool has_workers() const {
    return distribution == Distribution::workers || distribution == Distribution::runs;
  }
  [[nodiscard]] bool runs(LoopPass pass) const { return !left_out[static_cast<u8>(pass)]; }

  bool operator==(const Schedule&) const = default;
};

/// Between them, these use a target's subgroup functions, or its float atomics, in every way that
/// generated code does. A device's probes force them.
std::span<const Strategy> strategies_with_subgroups();
std::span<const Strategy> strategies_with_float_atomics();

}  // namespace fetchop
