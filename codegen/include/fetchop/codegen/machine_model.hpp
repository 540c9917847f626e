#pragma once

#include <string>
#include <string_view>

#include "fetchop/expr/type.hpp"

namespace fetchop {

/// Every number that a choice of code depends on. Each is a knob that `set` can change: it may make
/// a kernel slower or faster, but never changes what the kernel means.
struct MachineModel {
  // The memory and vector units. A device reports the first three.
  i64 cache_line_bytes = 64;
  i64 last_level_cache_bytes = 32 << 20;
  i64 vector_bytes = 32;
  /// What a core's own caches hold. The cells of a larger private copy are prefetched.
  i64 core_cache_bytes = 2 << 20;
  /// The part of the last-level cache that an array can fill before its updates start to miss.
  double usable_cache_share = 0.625;
  /// Keeps neighbouring copies off each other's cache lines, and off the lines fetched with them.
  i64 padding_cells = 32;
  /// How many cache lines the hardware fetches beyond those that a core reads in order.
  double lines_fetched_ahead = 8;

  // Costs, in units of one plain update of a cell that is in cache.
  /// One operation of a kernel's body.
  double operation_cost = 0.5;
  /// A plain update of a cell that is not in cache.
  double missed_update_cost = 6;
  /// Moving one byte of an array that is read or written in order.
  double streamed_byte_cost = 0.1;
  /// Starting on a row of neighbouring cells, which vector code then takes a cache line at a time.
  double row_cost = 2;
  double native_atomic_cost = 12;
  double looping_atomic_cost = 20;
  /// Passing a cache line from one core to another.
  double handover_cost = 20;
  /// The read with which an update finds out that it would change nothing.
  double filter_read_cost = 3;
  /// The atomic that follows such a read, which has fetched its cache line.
  double filtered_atomic_cost = 10;
  double register_update_cost = 0.25;
  double owned_update_cost = 0.01;
  /// Appending an update to its bucket, and setting up one page of a bucket.
  double append_cost = 3;
  double page_cost = 20;
  /// Taking an old value by index, and from a cursor that is kept for each cell.
  double ordered_ticket_cost = 4;
  double cursor_ticket_cost = 2;
  /// What neighbouring cores lose on each row that they split, with and without a shared line.
  double split_row_cost = 2;
  double shared_line_cost = 12;
  /// Enqueueing one more step.
  double step_cost = 20'000;
  /// The part of a direct atomic's cost that remains when subgroups combine their updates.
  double combined_share = 0.8;
  /// Running the body again for another window of cells: for each operation, and for each update.
  double window_share = 0.0625;
  double window_update_cost = 0.375;

  // Estimating the work of a launch, in operations.
  /// An operation that is one slow instruction, such as `sqrt`, and a function such as `sin`.
  i64 slow_instruction_operations = 4;
  i64 library_function_operations = 32;
  double fill_operations = 0.25;
  /// The trips of a loop whose length depends on the data.
  double guessed_trips = 16;
  /// How often a cell changes under `min` or `max`, however many updates it gets.
  double changes_per_cell = 4;
  /// A launch of at most so many runs in one work-item. Waking other cores takes about as long.
  double max_serial_operations = 200'000;

  // Sharing out the items.
  i64 preferred_lanes = 256;
  /// The work-groups on each compute unit of a GPU that keep accumulators.
  i64 workers_per_unit = 4;
  /// The fewest items for each lane that are worth such a group.
  i64 min_items_per_lane = 16;
  /// More chunks than cores even out the load, where no chunk needs a copy of its own.
  i64 chunks_per_core = 4;
  /// Larger domains are covered by a grid-stride loop.
  i64 max_groups = 1 << 20;
  /// The fewest cells that are worth waking a core to fill or merge.
  i64 min_cells_per_core = 8192;

  // Loops of the user's that are written out.
  i64 max_unrolled_trips = 16;
  i64 max_unrolled_effects = 48;
  i64 max_unrolled_loop_nodes = 2000;

  // The loop of a CPU core over its items.
  /// The items whose cells are computed together by vector code.
  i64 block_items = 64;
  /// A larger body gains nothing from blocks, and would only take longer to compile.
  i64 max_blocked_nodes = 400;
  /// Blocks that are not vector code are unrolled by so many items, if the body is small.
  i64 unrolled_items = 16;
  i64 max_unrolled_nodes = 70;
  /// The operations for each update that pay for buffering it.
  i64 min_operations_per_buffered_update = 4;
  /// The items that share one decision on whether keys repeat.
  i64 stretch_items = 4096;
  /// Keys count as repeating if the cell changes at most once in so many updates.
  i64 min_run = 32;
  /// The most updates in a body that each get code of their own for repeating keys.
  i64 max_specialised_updates = 8;
  /// With more updates in a body than this, the code that follows each is not written out for each.
  i64 max_inlined_updates = 2;
  /// Testing before each update pays once a cell gets so many, or so many for each of its bits.
  double min_updates_to_test = 100;
  double min_updates_a_bit_to_test = 50;
  /// The items whose tickets are counted and reserved together, while they are still in cache.
  i64 strip_items = 2048;
  /// How far ahead inputs are prefetched, and the most lines of one input for each 16 items.
  i64 prefetch_items = 512;
  i64 max_prefetched_lines = 16;

  // Accumulators.
  /// The most cells that are kept in registers, and the most counters.
  i64 max_register_cells = 16;
  i64 max_shared_counters = 8;
  /// So many `f64` cells stay in a core's nearest caches, and cost no more than `f32` ones.
  i64 max_wide_cells = 1 << 14;
  /// Up to so many, copies in `f64` cost less than spilling does after each item's only update.
  i64 max_wide_cells_of_one_update = 1 << 16;
  /// A float accumulator is spilled after one update in so many, on average.
  i64 spill_interval = 2048;
  /// The groups of a GPU spill to several entries of a cell, so that they seldom meet on one.
  i64 spill_entries_a_cell = 16;

  // Partitioning.
  i64 bucket_cells = 1 << 16;
  i64 page_entries = 1024;
  /// How far ahead each bucket is prefetched, as the hardware follows only a few streams.
  i64 prefetched_entries = 32;

  // The loop of a GPU's lanes over their items.
  /// Each lane reads the inputs of so many items before it runs them.
  i64 batch_items = 4;
  /// Reading ahead from more inputs would cost registers, and so lanes.
  i64 max_batched_streams = 4;
  i64 max_batched_nodes = 120;
  /// A group folds or scans its lanes' values in segments of so many.
  i64 segment_lanes = 16;

  // A GPU's local memory.
  /// More would leave room for too few groups on a compute unit.
  i64 max_local_bytes = 48 << 10;
  /// For the driver, and for folding registers.
  i64 reserved_local_bytes = 4 << 10;
  /// An array of at most so many cells gets no more, and leaves the rest to larger ones.
  i64 small_tile_cells = 256;
  i64 max_replicas = 32;
  /// Each window of cells reads the input again.
  i64 max_windows = 16;

  // Compile time.
  /// With fewer checks, a branch for each compiles quickly enough, and runs faster than a call.
  i64 min_checks_to_batch = 200;
  i64 checks_in_batch = 32;
  /// Larger kernels take long to compile, and gain little from fusion.
  i64 max_fused_nodes = 2000;

  /// Changes knobs, given as `name = value` and parted by line breaks or commas; `#` starts a
  /// comment. Throws an `ArgumentError`, and changes nothing, if a name or value is not valid.
  void set(std::string_view knobs);
  /// Throws an `ArgumentError` if a knob lies outside its range.
  void require_valid() const;

  bool operator==(const MachineModel&) const = default;
};

/// Every knob, in the form that `MachineModel::set` reads.
std::string to_string(const MachineModel& model);

}  // namespace fetchop
