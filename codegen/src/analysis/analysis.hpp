#pragma once

#include <algorithm>

#include "analysis/shadow.hpp"
#include "fetchop/compiler/generator.hpp"

namespace fetchop {

/// CPU drivers keep a whole group's private memory on one thread's stack.
inline constexpr i64 max_private_bytes_per_group = 1 << 20;

/// The bytes of the local arrays, private arrays or tables.
i64 declared_bytes(const KernelData& kernel, Role role);

bool has_barrier_or_local_memory(const KernelData& kernel);

/// The scalars that one update of the array changes together, which make up one *cell*.
inline i64 cell_width(const Symbol& array) {
  return array.monoid ? std::ssize(array.monoid->identity) : 1;
}

/// Whether a node is an atomic that adds one.
inline bool is_unit_step(const KernelData& kernel, const Node& node) {
  return node.op == Op::atomic &&
         (node.atomic() == AtomicOp::inc ||
          (node.atomic() == AtomicOp::add && kernel.integer(node[1]) == 1));
}

/// What is known of a kernel on a target before any launch.
struct Analysis {
  Analysis(const Kernel& analysed, const Target& for_target, CompileOptions with_options,
           std::vector<Shadow> with_shadows = {});
  Analysis(const Analysis&) = delete;
  Analysis& operator=(const Analysis&) = delete;
  ~Analysis() = default;

  /// A copy, so that a cache that holds the analysis does not keep the user's kernel alive.
  KernelData kernel;
  Target target;
  CompileOptions options;
  Ranges ranges;
  PerSymbol<ArrayEffects> effects;
  /// The shadows that `to_shadows` has given the kernel.
  std::vector<Shadow> shadows;

  struct Update {
    SymbolId array;
    /// No branch or jump can keep an item from it.
    bool is_sure;
  };

  /// A stretch of the body that runs some number of times for each item: the body itself, or a
  /// loop.
  struct Region {
    Id marker;
    std::size_t parent;
    /// Its work, in additions, without that of the loops in it.
    i64 operations = 0;
    /// The part of that which computes values, and so is the same in a fused kernel as in its
    /// parts.
    i64 arithmetic = 0;
    /// One for each of the region's own atomics.
    std::vector<Update> updates{};
  };
  /// Parents come before their children.
  std::vector<Region> regions;

  /// Whether the lanes work together, through barriers or local memory.
  bool lanes_cooperate = false;
  /// Whether a work-group can run several of the user's groups in turn, and go on afterwards.
  bool can_loop_over_groups = true;
  /// The loads whose index comes from data. Their checks stand in the way of vector code.
  std::vector<Id> gathers;
  i64 private_bytes = 0;
  /// The work-group size of code for a GPU.
  i64 lanes = 1;

  /// What stops the body from running twice for one item with its writes held back, or `none`.
  Id unrepeatable = Id::none;
  /// For each array whose old values are used: what stops its updates from being counted ahead.
  PerSymbol<Id> uncountable;
  /// For each such array: what it costs to run what leads to an update again, in order to count it.
  PerSymbol<double> counting_costs;
  /// For each array whose indices all items share: how many different addresses it is accessed at.
  PerSymbol<i64> fixed_addresses;
  /// For each array: the last axis or a loop, if every access has it as the last index, as in
  /// `sums[keys[i], j]`. Otherwise `none`.
  PerSymbol<Id> row_counters;
  /// For each array: the axes and loops that are, by themselves, one index of all its accesses. A
  /// cell then gets only the updates of one value of each.
  PerSymbol<std::vector<Id>> own_counters;

  [[nodiscard]] const MachineModel& model() const { return target.model; }

  /// Whether the kernel does nothing with the array but add floats narrower than `f64` to it.
  [[nodiscard]] bool is_narrow_sum(SymbolId array) const {
    const Scalar type = kernel[array].type.scalar;
    return kernel[array].is_global() && effects[array].is_reduction() &&
           effects[array].combines_by(AtomicOp::add) && is_float(type) && type != Scalar::f64;
  }

  /// Adding in `f64` costs no more than in `f32`.
  [[nodiscard]] bool has_cheap_doubles() const {
    return target.is_cpu() && target.missing_extension(Scalar::f64).empty();
  }

  [[nodiscard]] bool has_loops() const { return regions.size() > 1; }

  /// The most updates of an array that one item makes; empty if a loop decides.
  [[nodiscard]] std::optional<i64> updates_per_item(SymbolId array) const;

  /// Whether all items use the same few cells, and different addresses surely are different cells.
  [[nodiscard]] bool has_shared_counters(SymbolId array) const;

  /// Whether a core can keep the array's next tickets in registers, for a strip of items at a time.
  [[nodiscard]] bool reserves_by_strip(SymbolId array) const {
    return runs_in_chunks() && has_shared_counters(array);
  }

  /// PTX's subgroup functions need whole warps.
  [[nodiscard]] bool has_subgroups() const {
    constexpr i64 warp_lanes = 32;
    return target.subgroups != Extension::none &&
           (target.subgroups != Extension::ptx || lanes % warp_lanes == 0);
  }

  [[nodiscard]] bool orders_tickets() const {
    return options.reproducible || options.ordered_tickets;
  }

  /// Whether the options ask for the array's old values to go by index.
  [[nodiscard]] bool needs_order(SymbolId array, const Layout& layout) const {
    const ArrayEffects& uses = effects[array];
    return orders_tickets() && uses.used_old_value != Id::none && uses.fixed_cells &&
           !(uses.owned && layout.distinct);
  }

  /// Items go to cores in long chunks, not to lanes.
  [[nodiscard]] bool runs_in_chunks() const {
    return target.is_cpu() && !kernel.has_groups() && !options.runs_as_written();
  }

  /// The fewest items that are worth a work-group with accumulators of its own.
  [[nodiscard]] i64 grain() const {
    if (runs_in_chunks()) return 1;
    return lanes * (has_loops() || kernel.has_groups() ? 1 : model().min_items_per_lane);
  }

  /// The most work-groups that keep accumulators.
  [[nodiscard]] i64 max_workers() const {
    return target.compute_units * (runs_in_chunks() ? 1 : model().workers_per_unit);
  }

  [[nodiscard]] i64 scratch_budget() const {
    return options.scratch_bytes.value_or(target.default_scratch_bytes());
  }
};

}  // namespace fetchop
