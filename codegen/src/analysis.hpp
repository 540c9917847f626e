#pragma once

#include <algorithm>

#include "fetchop/codegen/generator.hpp"
#include "shadow.hpp"

namespace fetchop {

/// In a narrow variant no size or offset exceeds this, which leaves `i32` room for a grid's stride.
inline constexpr i64 narrow_limit = i64{1} << 30;

inline constexpr i64 cache_line_bytes = 64;
/// CPU drivers keep a whole group's private memory on one thread's stack.
inline constexpr i64 max_private_bytes_per_group = 1 << 20;

/// The bytes of the local arrays, private arrays or tables.
i64 declared_bytes(const KernelData& kernel, Role role);

/// The trips of a loop that is short, constant and plain enough to be written out.
std::optional<i64> unrolled_trips(const KernelData& kernel, Id loop);

/// Whether a node is an atomic that adds one.
inline bool is_unit_step(const KernelData& kernel, const Node& node) {
  return node.op == Op::atomic &&
         (node.atomic() == AtomicOp::inc ||
          (node.atomic() == AtomicOp::add && kernel.integer(node[1]) == 1));
}

/// What is known of a kernel on a target before any launch.
struct Analysis {
  Analysis(const Kernel& analysed, const Target& for_target, const CompileOptions& with_options,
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
  /// In a form that `to_shadows` has made.
  std::vector<Shadow> shadows;

  struct Update {
    SymbolId array;
    /// No branch or jump can keep an item from it.
    bool is_sure;
  };
  /// A stretch of the body that runs some number of times an item: the body itself, or a loop.
  struct Region {
    Id marker;
    std::size_t parent;
    /// How many copies of it an item has once loops are unrolled; 0 inside a loop that stays.
    i64 copies = 1;
    i64 nodes = 0;
    /// One for each of the region's own atomics.
    std::vector<Update> updates{};
  };
  /// Parents come before their children.
  std::vector<Region> regions;

  bool has_barrier = false;
  i64 private_bytes = 0;
  /// The work-group size of code for a GPU.
  i64 lanes = 1;
  /// What stops the body from running twice for one item with its writes held back, or `none`.
  Id unrepeatable = Id::none;

  /// For each array whose old values are used: what stops its updates from being counted ahead.
  PerSymbol<Id> uncountable;

  /// For each array: the last axis or a loop, if every access has it as the last index, as in
  /// `sums[keys[i], j]`. Otherwise `none`.
  PerSymbol<Id> row_counters;
  /// For each array: the axes and loops that are, by themselves, one index of all its accesses. A
  /// cell then gets only the updates of one value of each.
  PerSymbol<std::vector<Id>> own_counters;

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

  /// Whether any loop stays after unrolling.
  [[nodiscard]] bool has_loops() const {
    return std::ranges::count(regions, 0, &Region::copies) > 0;
  }
  /// The most updates of an array that one item makes; empty if a loop decides.
  [[nodiscard]] std::optional<i64> updates_per_item(SymbolId array) const;
  /// Subgroups can combine their updates.
  [[nodiscard]] bool can_combine() const {
    return target.subgroups != Extension::none &&
           (target.subgroups != Extension::ptx || lanes % 32 == 0);
  }
  [[nodiscard]] bool is_forced(Strategy strategy) const { return options.strategy == strategy; }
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
    return target.is_cpu() && !kernel.has_groups() && !is_forced(Strategy::direct);
  }
  /// The fewest items worth a work-group that keeps copies.
  [[nodiscard]] i64 grain() const { return runs_in_chunks() ? 1 : lanes * (has_loops() ? 1 : 16); }
  /// The most work-groups that keep copies.
  [[nodiscard]] i64 max_workers() const {
    return target.compute_units * (runs_in_chunks() ? 1 : 4);
  }
  [[nodiscard]] i64 scratch_budget() const {
    return options.scratch_bytes.value_or(target.default_scratch_bytes());
  }
};

}  // namespace fetchop
