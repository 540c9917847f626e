#pragma once

#include "program/editor.hpp"

// The strategies. Each pass takes atomics and leaves atomics: fewer of them, or ones that fewer
// work-items share. That is why any set of them works together. Those that are left exclusive
// become arithmetic in the last pass, `make_plain`.
//
// An *exclusive* atomic is one whose cell no other work-item touches meanwhile. A *ticket* is an
// old value of an integer sum. A *worker* is a work-group that keeps accumulators. `partial[k]`
// stands for the updates that cell `k` has had so far, wherever a later pass decides to keep them.

namespace fetchop {

/// Marks the atomics that the schedule has made exclusive by how it shares out the items.
///
///   atomic_add(&y[i], x);                  exclusive atomic_add(&y[i], x);
Pass mark_exclusive;

/// Gives out tickets by index. A first step runs only what leads to them, and adds up what each
/// worker will take. A second turns those totals into each worker's first ticket.
///
///   t = atomic_inc(&count[0]);             count: wanted += 1;    scan: firsts = prefix sums;
///                                          main:  next = firsts[group];
///                                                 t = exclusive atomic_inc(&next);
Pass prefix_sum;

/// Each worker counts what its items will take from each cell, reserves that with one atomic a
/// cell, and hands out tickets from the range. The old values are those of a serial order in which
/// a worker's updates of a cell come one after another.
///
///   for i { t = atomic_inc(&a[k]); }       for i { cursor[k] += 1; }
///                                          for c { cursor[c] = atomic_add(&a[c], cursor[c]); }
///                                          for i { t = exclusive atomic_inc(&cursor[k]); }
Pass reserve_by_cell;

/// The same on a CPU for counters that all items share, one strip of items at a time.
Pass reserve_by_strip;

/// Accumulates cells whose indices all items share in registers.
///
///   for i { atomic_add(&a[0], x[i]); }     for i { sum += x[i]; }  totals[group] = sum;
///                                          merge: a[0] += all totals;
Pass keep_in_registers;

/// Points the updates that will be regrouped at partials, with their operands in the accumulators'
/// type and their indices as one number.
///
///   atomic_sub(&a[y, x], v);               atomic_add(&partial[y * width + x], -f64(v));
Pass to_partials;

/// When neighbouring items hit one cell, each update waits for the store of the one before. So a
/// CPU core samples its keys, and where they repeat, it keeps the current cell in a register.
///
///   atomic_add(&partial[k], x);            if k != cell {
///                                            atomic_add(&partial[cell], run); cell = k; run = 0;
///                                          }
///                                          run += x;
Pass coalesce_runs;

/// An update waits until the lanes meet after their items. A subgroup whose lanes all have the same
/// cell, as with equal or sorted keys, then makes one atomic in place of one a lane.
///
///   atomic_add(&partial[k], x);            if all lanes have one k { x = subgroup sum of x; }
///                                          if not, or if leader { atomic_add(&partial[k], x); }
Pass combine_in_subgroups;

/// Whether the target has a subgroup function for the array's updates.
bool subgroups_can_combine(const Analysis& analysis, SymbolId array);

/// For arrays that no cache holds: one radix pass. Each core appends its updates to the bucket of
/// their cell. The merge then gives each bucket to one core, whose part of the array stays in
/// cache.
///
///   atomic_add(&partial[k], x);            append (k, x) to bucket k / 65536;
///                                          merge: for (k, x) in bucket {
///                                                   exclusive atomic_add(&partial[k], x);
///                                                 }
Pass partition;

/// Where an array is larger than its tile, several groups go over the same items, each keeping the
/// updates that fall in its own window of cells. Only the first makes the other writes.
///
///   atomic_add(&partial[k], x);            if k in window { atomic_add(&partial[k], x); }
///   y[i] = x;                              if is_first_window { y[i] = x; }
Pass select_windows;

/// Keeps hot cells of large `f32` sums accurate, at almost no cost to the others. After an update
/// that is picked at random, the accumulator is emptied into a table of compensated sums. It thus
/// takes about `spill_interval` operands at a time, whatever the keys are.
///
///   atomic_add(&partial[k], x);            atomic_add(&partial[k], x);
///                                          countdown -= 1;
///                                          if countdown <= 0 {
///                                            table[k] += atomic_xchg(&partial[k], -0.0); ...
///                                          }
Pass spill_hot_cells;

/// Keeps partials in a private copy for each work-item, and adds a step that merges the copies.
///
///   atomic_add(&partial[k], x);            exclusive atomic_add(&copies[own + k], x);
Pass privatize;

/// Keeps partials in a tile of local memory for each group, and adds a step that merges those.
///
///   atomic_add(&partial[k], x);            atomic_add(&tile[k * replicas + replica], x);
Pass privatize_in_tiles;

/// Applies the remaining updates of partials to their arrays. Values that are too wide for any
/// atomic get there through a `RecordExchange`.
///
///   atomic_add(&partial[k], x);            atomic_add(&a[k / width, k % width], x);
Pass write_through;

/// A cell under `min`, `max`, `and` or `or` only ever moves one way, so an update that would not
/// change it now never will.
///
///   atomic_max(&a[k], x);                  if x > a[k] { atomic_max(&a[k], x); }
Pass filter;

/// Turns exclusive atomics into arithmetic, and a user's reduction of shared cells into
/// `atomic_if`.
///
///   exclusive atomic_add(&a[k], x);        a[k] = a[k] + x;
Pass make_plain;

/// The arrays to which the schedule has given a strategy.
inline std::vector<SymbolId> arrays_with(const Lowering& lowering, Strategy strategy) {
  std::vector<SymbolId> arrays;
  for (const SymbolId id : lowering.schedule.arrays.keys()) {
    if (lowering.analysis.effects[id].atomic != Id::none &&
        lowering.schedule.arrays[id].strategy == strategy)
      arrays.push_back(id);
  }
  return arrays;
}

/// The atomics on an array within a stretch of nodes.
inline std::vector<Id> atomics_on(const KernelData& kernel, SymbolId array, Keys<Id> nodes) {
  return find_nodes(
      nodes, [&](Id id) { return kernel[id].op == Op::atomic && kernel.array_of(id) == array; });
}

}  // namespace fetchop
