#include "choose/costs.hpp"

#include <cmath>

#include "atomics/accumulator.hpp"
#include "atomics/passes.hpp"
#include "atomics/record_exchange.hpp"
#include "choose/accuracy.hpp"
#include "choose/obstacles.hpp"
#include "choose/tiles.hpp"

namespace fetchop {

namespace {

double real(i64 number) { return static_cast<double>(number); }

bool is_native(const ArrayInLaunch& subject) {
  const Node& first = subject.analysis.kernel[subject.effects().atomic];
  return first.op == Op::atomic &&
         subject.analysis.target.support(first.atomic(), first.type) == Support::native;
}

/// The cost of an array's updates as plain arithmetic, spread over `bytes` of memory.
double plain_cost(const ArrayInLaunch& subject, i64 bytes) {
  const MachineModel& model = subject.model();
  const bool is_cached =
      real(bytes) <= real(model.last_level_cache_bytes) * model.usable_cache_share;
  const double line_cost = is_cached ? 1 : model.missed_update_cost;
  const double run = subject.sizes.arrays[subject.array].run;
  const double lines = std::ceil(run * real(subject.cell_bytes()) / real(model.cache_line_bytes));
  // Along a row, vector code takes a cache line at a time.
  return subject.updates() * std::min(line_cost, (model.row_cost + lines * line_cost) / run);
}

/// The operations that setting the `out` arrays takes.
double fill_operations(const Analysis& analysis, const LaunchSizes& sizes) {
  double cells = 0;
  for (const SymbolId id : analysis.kernel.symbols.keys()) {
    if (analysis.kernel[id].role == Role::out) cells += real(sizes.arrays[id].cells);
  }
  return cells * analysis.model().fill_operations;
}

double floats_in_vector(const MachineModel& model) {
  return real(model.vector_bytes / bytes_of(Scalar::f32));
}

/// Whether a CPU core can work on several items at once. A real atomic prevents that, and so does a
/// ticket that each item takes from the one before.
bool overlaps_items(const Analysis& analysis, const LaunchSizes& sizes, const Schedule& schedule) {
  if (!analysis.runs_in_chunks()) return false;
  for (const SymbolId id : schedule.arrays.keys()) {
    const ArrayEffects& effects = analysis.effects[id];
    const Strategy strategy = schedule.arrays[id].strategy;
    const bool stays_atomic = effects.atomic != Id::none &&
                              (strategy == Strategy::direct || strategy == Strategy::filtered);
    if (stays_atomic || (effects.used_old_value != Id::none && sizes.arrays[id].sure_updates > 0))
      return false;
  }
  return true;
}

/// Running what leads to an array's tickets once more.
double counting_cost(const ArrayInLaunch& subject) {
  return subject.updates() * subject.analysis.counting_costs[subject.array];
}

/// The work-items of the main step, where its groups keep accumulators.
i64 work_items(const ArrayInLaunch& subject) {
  return subject.sizes.workers * (subject.analysis.runs_in_chunks() ? 1 : subject.analysis.lanes);
}

/// The bytes of so many full copies of the array, or nothing if they are past a limit.
std::optional<i64> bytes_of_copies(const ArrayInLaunch& subject, i64 copies,
                                   Summation summation = Summation::plain) {
  const Analysis& analysis = subject.analysis;
  const Accumulator accumulator{analysis, subject.array, summation};
  const double cells = real(subject.cells() + 2 * subject.model().padding_cells) * real(copies);
  const double bytes = cells * real(accumulator.bytes());
  const double largest_index = analysis.runs_in_chunks()
                                   ? real(subject.sizes.arrays[subject.array].widest)
                                   : cells * real(accumulator.width());
  const bool fits = bytes <= real(std::min(subject.scratch_left, analysis.target.buffer_bytes)) &&
                    largest_index <= real(narrow_limit);
  return fits ? std::optional{static_cast<i64>(bytes)} : std::nullopt;
}

/// A wide value moves through a `RecordExchange` with two atomics for each word, and two more.
double atomics_per_update(const ArrayInLaunch& subject) {
  if (cell_width(subject.symbol()) == 1) return 1;
  return real(2 * RecordExchange::words_of(*subject.symbol().monoid) + 2);
}

/// `direct` for cells that are too wide for any atomic. `cost` is that of the updates.
Estimate with_records(const ArrayInLaunch& subject, double cost) {
  const Analysis& analysis = subject.analysis;
  // Another array may have the items run once for each of its windows.
  const i64 windows = analysis.runs_in_chunks() ? 1 : subject.model().max_windows;
  const i64 records =
      subject.cells() +
      (analysis.can_loop_over_groups ? work_items(subject) * windows : subject.sizes.items);
  if (records > RecordExchange::max_records)
    return Estimate::refused("its cells and work-items together are more than 2^30");
  const i64 record_bytes = records * RecordExchange::bytes_of_record(*subject.symbol().monoid);
  const i64 bytes = record_bytes + subject.cells() * bytes_of(Scalar::u32);
  if (bytes > subject.scratch_left || record_bytes > analysis.target.buffer_bytes)
    return Estimate::refused(
        "the records that its updates go through would exceed the scratch budget");
  return Estimate::costs(cost + 2 * (real(subject.cells()) + subject.model().step_cost), bytes,
                         narrow_limit);
}

}  // namespace

bool is_small(const Analysis& analysis, const LaunchSizes& sizes) {
  return sizes.operations + fill_operations(analysis, sizes) <=
             analysis.model().max_serial_operations &&
         (sizes.predictable || sizes.items <= 1);
}

double cost_beside_atomics(const Analysis& analysis, const LaunchSizes& sizes,
                           const Schedule& schedule) {
  const MachineModel& model = analysis.model();
  double bytes = 0;
  for (const SymbolId id : analysis.kernel.symbols.keys()) {
    if (!analysis.effects[id].accesses.empty()) bytes += real(sizes.arrays[id].bytes);
  }
  const bool overlaps = overlaps_items(analysis, sizes, schedule);
  const bool is_vector_code = overlaps && !analysis.has_loops() && analysis.gathers.empty();
  double operations = sizes.arithmetic / (is_vector_code ? floats_in_vector(model) : 1);
  // Otherwise each update waits for its index and its check.
  for (const LaunchSizes::Array& array : sizes.arrays)
    operations += overlaps ? 0 : 2 * array.updates;
  return model.step_cost + operations * model.operation_cost + bytes * model.streamed_byte_cost;
}

double idle_cost(const Analysis& analysis, const LaunchSizes& sizes) {
  // A body whose updates all go along rows is vector code.
  double width = floats_in_vector(analysis.model());
  for (const LaunchSizes::Array& array : sizes.arrays) {
    if (array.updates > 0) width = std::min(width, array.run);
  }
  return (sizes.operations / width + fill_operations(analysis, sizes)) *
         analysis.model().operation_cost * real(sizes.workers - 1);
}

bool pays_to_test_first(const ArrayInLaunch& subject) {
  // A cell changes about as often as the logarithm of its updates, and each change is mispredicted.
  // Under `and` and `or`, it changes once for each bit.
  const ArrayEffects& effects = subject.effects();
  const bool is_bitwise =
      effects.combines_by(AtomicOp::bit_and) || effects.combines_by(AtomicOp::bit_or);
  const double min_updates_a_cell =
      is_bitwise ? subject.model().min_updates_a_bit_to_test * bits_of(subject.type())
                 : subject.model().min_updates_to_test;
  return Accumulator{subject.analysis, subject.array}.monoid().is_idempotent &&
         subject.updates() >=
             min_updates_a_cell * real(subject.cells()) * real(work_items(subject));
}

bool pays_to_prefetch(const ArrayInLaunch& subject) {
  return subject.analysis.runs_in_chunks() &&
         subject.analysis.row_counters[subject.array] == Id::none &&
         subject.bytes() > subject.model().core_cache_bytes;
}

i64 column_grain(const ArrayInLaunch& subject) {
  // Cores fetch cache lines in pairs.
  const auto element_bytes = static_cast<i64>(subject.symbol().type.bytes());
  return std::max<i64>(2 * subject.model().cache_line_bytes / element_bytes, 1);
}

Estimate estimate_direct(const ArrayInLaunch& subject) {
  const MachineModel& model = subject.model();
  double each = is_native(subject) ? model.native_atomic_cost : model.looping_atomic_cost;
  if (subject.analysis.target.is_cpu()) {
    // A cache line serves one core at a time, while the others wait for it.
    const i64 cells =
        subject.effects().fixed_cells ? std::ssize(subject.effects().accesses) : subject.cells();
    const i64 lines = cells * subject.cell_bytes() / model.cache_line_bytes + 1;
    each = std::max(each, model.handover_cost * subject.workers() / real(lines));
  }
  const double cost = subject.updates() * each * atomics_per_update(subject);
  return cell_width(subject.symbol()) > 1 ? with_records(subject, cost) : Estimate::costs(cost);
}

Estimate estimate_filtered(const ArrayInLaunch& subject) {
  const ArrayEffects& effects = subject.effects();
  if (!is_monotonic(effects))
    return Estimate::refused("it is for atomic_min, atomic_max, atomic_and and atomic_or");
  if (effects.misfit != Id::none)
    return Estimate::refused("another kind of update could undo these", effects.misfit);
  if (effects.store != Id::none)
    return Estimate::refused("a store could undo these updates", effects.store);
  if (subject.layout.overlaps) return Estimate::refused("the array overlaps another argument");
  if (!is_native(subject)) return Estimate::refused("the compare-and-swap loop reads first anyway");
  const MachineModel& model = subject.model();
  const double changes =
      std::min(subject.updates(), model.changes_per_cell * real(subject.cells()));
  return Estimate::costs(model.filter_read_cost * subject.updates() +
                         model.filtered_atomic_cost * changes);
}

Estimate estimate_combined(const ArrayInLaunch& subject) {
  const Analysis& analysis = subject.analysis;
  for (const Estimate& obstacle : {reduction_obstacle(subject), groups_obstacle(analysis)}) {
    if (!obstacle.is_legal()) return obstacle;
  }
  if (!analysis.has_subgroups()) return Estimate::refused("the target has no subgroups");
  if (!subgroups_can_combine(analysis, subject.array))
    return Estimate::refused("subgroups combine only sums, minima and maxima");
  if (subject.layout.is_indexed())
    return Estimate::refused("an index list can fault, which would part the lanes");
  if (!analysis.updates_per_item(subject.array))
    return Estimate::refused("the updates are in a loop");
  // It wins only on some keys, and then by far; on the others it costs a vote.
  return Estimate::costs(subject.model().combined_share * estimate_direct(subject).cost +
                         subject.model().step_cost);
}

Estimate estimate_serial(const ArrayInLaunch& subject) {
  if (const Estimate obstacle = serial_obstacle(subject.analysis); !obstacle.is_legal())
    return obstacle;
  return Estimate::costs(plain_cost(subject, subject.bytes()) * subject.workers());
}

Estimate estimate_owned(const ArrayInLaunch& subject) {
  if (!subject.effects().owned) return Estimate::refused("two items may touch one cell");
  if (!subject.layout.distinct)
    return Estimate::refused("in this layout, two indices may be one cell");
  return Estimate::costs(subject.updates() * subject.model().owned_update_cost);
}

Estimate estimate_columns(const ArrayInLaunch& subject) {
  const Analysis& analysis = subject.analysis;
  const KernelData& kernel = analysis.kernel;
  if (!analysis.runs_in_chunks() || analysis.row_counters[subject.array] != kernel.axes.back())
    return Estimate::refused("the last index is not always the last axis of a parallel domain");
  if (!subject.layout.is_contiguous() || subject.any_overlap)
    return Estimate::refused("the array is not contiguous, or two arguments overlap");
  // Other strategies count on each core having a chunk of neighbouring items.
  for (const SymbolId id : kernel.symbols.keys()) {
    if (id != subject.array && analysis.effects[id].atomic != Id::none)
      return Estimate::refused("another array has atomics", analysis.effects[id].atomic);
  }
  if (analysis.needs_order(subject.array, subject.layout))
    return Estimate::refused("old values must go by index");

  const MachineModel& model = subject.model();
  const double run = subject.sizes.arrays[subject.array].run;
  const double row_lines = run * real(subject.cell_bytes()) / real(model.cache_line_bytes);
  const double workers = subject.workers();
  const double shares = std::clamp(std::floor(row_lines / 2), 1.0, workers);
  const double rows = subject.updates() / run;
  // Where shares do not end on cache lines, neighbours fight over one line of each row. A core also
  // fetches ahead into its neighbour's share of the inputs.
  const double each_row =
      (row_lines == std::floor(row_lines) ? model.split_row_cost : model.shared_line_cost) +
      model.split_row_cost * std::min(row_lines, model.lines_fetched_ahead);
  const double idle_share = (workers / shares - 1) / std::max(workers - 1, 1.0);
  return Estimate::costs((plain_cost(subject, subject.bytes()) + rows * each_row * (shares - 1)) *
                             workers / shares +
                         idle_cost(analysis, subject.sizes) * idle_share);
}

Estimate estimate_registers(const ArrayInLaunch& subject) {
  const Analysis& analysis = subject.analysis;
  const MachineModel& model = subject.model();
  if (const Estimate obstacle = reduction_obstacle(subject); !obstacle.is_legal()) return obstacle;
  const bool is_fixed = subject.effects().fixed_cells;
  if (!is_fixed && subject.cells() != 1) return Estimate::refused("the cell depends on the item");
  const i64 cells = is_fixed ? analysis.fixed_addresses[subject.array] : 1;
  if (cells > model.max_register_cells)
    return Estimate::refused("there are too many cells for registers");
  if (!has_room_to_fold(analysis))
    return Estimate::refused("local memory has no room to fold the lanes' registers");
  const Summation summation = choose_summation(subject, Strategy::registers);
  const i64 bytes =
      cells * subject.sizes.workers * Accumulator{analysis, subject.array, summation}.bytes();
  if (bytes > subject.scratch_left)
    return Estimate::refused("the totals would exceed the scratch budget");
  return Estimate::costs(subject.updates() * model.register_update_cost + model.step_cost, bytes,
                         is_fixed ? max_extent : 1);
}

Estimate estimate_private_copies(const ArrayInLaunch& subject) {
  if (const Estimate obstacle = reduction_obstacle(subject); !obstacle.is_legal()) return obstacle;
  const i64 copies = work_items(subject);
  const auto bytes =
      bytes_of_copies(subject, copies, choose_summation(subject, Strategy::private_copies));
  if (!bytes) return Estimate::refused("the copies would exceed the scratch budget");
  const double copied = real(subject.cells()) * real(copies);
  return Estimate::costs(plain_cost(subject, *bytes) + copied + subject.model().step_cost, *bytes,
                         narrow_limit);
}

Estimate estimate_local_copies(const ArrayInLaunch& subject) {
  const Analysis& analysis = subject.analysis;
  const MachineModel& model = subject.model();
  if (const Estimate obstacle = reduction_obstacle(subject); !obstacle.is_legal()) return obstacle;
  if (cell_width(subject.symbol()) == 1 &&
      !analysis.target.missing_extension(subject.type()).empty())
    return Estimate::refused("the device has no 64-bit atomics");
  const i64 windows = subject.tile_cells == 0
                          ? max_extent
                          : (subject.cells() + subject.tile_cells - 1) / subject.tile_cells;
  if (windows > (analysis.kernel.has_groups() ? 1 : model.max_windows))
    return Estimate::refused("the array is too large for local memory");
  if (windows > 1 && analysis.unrepeatable != Id::none) {
    return Estimate::refused(
        "the items would run once for each part of the array, but the kernel reads what it writes",
        analysis.unrepeatable);
  }
  if (windows > 1 && subject.any_overlap) {
    return Estimate::refused(
        "the items would run once for each part of the array, but two arguments overlap");
  }
  const auto bytes = bytes_of_copies(subject, subject.sizes.workers);
  if (!bytes) return Estimate::refused("the copies would exceed the scratch budget");
  const double copied = real(subject.cells()) * subject.workers();
  const double repeats =
      real(std::max<i64>(windows - 1, 0)) * (subject.sizes.arithmetic * model.window_share +
                                             subject.updates() * model.window_update_cost);
  return Estimate::costs(
      subject.updates() * atomics_per_update(subject) + repeats + copied + model.step_cost, *bytes,
      narrow_limit);
}

Estimate estimate_partitioned(const ArrayInLaunch& subject) {
  const Analysis& analysis = subject.analysis;
  const MachineModel& model = subject.model();
  for (const Estimate& obstacle : {reduction_obstacle(subject), groups_obstacle(analysis)}) {
    if (!obstacle.is_legal()) return obstacle;
  }
  if (!subject.layout.distinct || subject.symbol().jagged)
    return Estimate::refused("in this layout, cells cannot be shared out by number");
  const auto per_item = analysis.updates_per_item(subject.array);
  if (!per_item) return Estimate::refused("a loop decides how many updates there are");
  if (subject.sizes.arrays[subject.array].widest > narrow_limit)
    return Estimate::refused("the array has more than 2^30 cells");

  // Each core may leave a page of each bucket, and a few more, all but empty.
  const double spare_pages = subject.workers() * real(subject.cells() / model.bucket_cells + 4);
  const double entries =
      real(subject.sizes.items) * real(*per_item) + spare_pages * real(model.page_entries);
  const double operand_bytes = entries * real(Accumulator{analysis, subject.array}.bytes());
  const double links_and_cursors = entries / real(model.page_entries) + 2 * spare_pages +
                                   subject.workers() * real(model.padding_cells);
  const double bytes = operand_bytes + entries * sizeof(u16) + links_and_cursors * sizeof(i64);
  if (bytes > real(subject.scratch_left) || operand_bytes > real(analysis.target.buffer_bytes))
    return Estimate::refused("the buckets would exceed the scratch budget");
  // With few buckets, few cores have anything to merge.
  const double buckets = std::max(real(subject.cells()) / real(model.bucket_cells), 1.0);
  const double merge_cost = std::max(subject.workers() / buckets, 1.0);
  return Estimate::costs(subject.updates() * (model.append_cost + merge_cost) +
                             model.page_cost * spare_pages + model.step_cost,
                         static_cast<i64>(bytes), narrow_limit);
}

Estimate estimate_tickets(const ArrayInLaunch& subject) {
  const Analysis& analysis = subject.analysis;
  const MachineModel& model = subject.model();
  const Estimate obstacle =
      ticket_obstacle(analysis, subject.array, subject.layout, subject.any_overlap);
  if (!obstacle.is_legal()) return obstacle;
  const double counting = counting_cost(subject);
  if (analysis.reserves_by_strip(subject.array))
    return Estimate::costs(subject.updates() + counting);

  const bool has_copies = analysis.runs_in_chunks();
  const auto bytes = has_copies ? bytes_of_copies(subject, subject.sizes.workers) : 0;
  if (!bytes) return Estimate::refused("the cursors would exceed the scratch budget");
  if (!has_copies && std::max<i64>(subject.cells(), 1) > subject.tile_cells)
    return Estimate::refused("the array is too large for local memory");
  const double reservations = real(subject.cells()) * subject.workers();
  return Estimate::costs(model.cursor_ticket_cost * subject.updates() + counting +
                             model.native_atomic_cost * reservations,
                         *bytes, narrow_limit);
}

Estimate estimate_ordered(const ArrayInLaunch& subject) {
  const Analysis& analysis = subject.analysis;
  const MachineModel& model = subject.model();
  const Estimate obstacle =
      ordering_obstacle(analysis, subject.array, subject.layout, subject.any_overlap);
  if (!obstacle.is_legal()) return obstacle;
  const LaunchSizes& sizes = subject.sizes;
  const i64 bytes_each = (sizes.workers + (analysis.runs_in_chunks() ? 0 : sizes.items)) *
                         bytes_of(promoted(subject.type()));
  const i64 bytes = bytes_each * analysis.fixed_addresses[subject.array];
  if (bytes > subject.scratch_left || bytes_each > analysis.target.buffer_bytes)
    return Estimate::refused("the counts would exceed the scratch budget");
  return Estimate::costs(
      model.ordered_ticket_cost * subject.updates() + counting_cost(subject) + 2 * model.step_cost,
      bytes);
}

}  // namespace fetchop
