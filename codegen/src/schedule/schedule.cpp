#include "schedule.hpp"

#include <algorithm>

#include "core_loop.hpp"
#include "lane_loop.hpp"
#include "settle.hpp"
#include "strategies/strategies.hpp"
#include "strategies/tiles.hpp"
#include "streams.hpp"
#include "sums/spills.hpp"

namespace fetchop {
namespace {

class Scheduler {
 public:
  Scheduler(const KernelData& checked, const Analysis& analysis, const Variant& variant)
      : kernel_{checked},
        analysis_{analysis},
        variant_{variant},
        frame_{checked, analysis, variant},
        workers_{count_workers()},
        tactics_{make_tactics()},
        body_{frame_, tactics_} {
    for (const SymbolId id : variant.arrays.keys()) {
      if (variant.arrays[id].summation == Summation::spilled)
        spill_tables_.emplace_back(frame_, id);
    }
  }

  Plan run() {
    // An array that the main stage leaves alone is filled by it, to save a stage.
    std::vector<SymbolId> filled_first;
    std::vector<SymbolId> filled_late;
    std::vector<IrValue> fill_points;
    std::vector<IrValue> merge_points;
    for (const SymbolId id : kernel_.symbols.keys()) {
      const auto tactic = tactics_.find(id);
      const std::optional<IrValue> merged =
          tactic != tactics_.end() ? tactic->second->merge_points() : std::nullopt;
      if (merged) merge_points.push_back(*merged);
      if (const auto points = merged ? tactic->second->setup_points() : std::nullopt)
        fill_points.push_back(*points);
      if (!frame_.needs_fill(id) || body_.fills(id) || (merged && tactic->second->fills()) ||
          frame_.is_filled_by_settling(id))
        continue;
      (merged ? filled_late : filled_first).push_back(id);
      if (!merged && !variant_.serial) fill_points.push_back(frame_.cells(id));
    }
    std::vector<IrValue> spill_points;
    for (const SpillTable& table : spill_tables_) {
      if (!variant_.serial) spill_points.push_back(table.slots_on_host());
    }
    fill_points.insert(fill_points.end(), spill_points.begin(), spill_points.end());
    const auto spill_groups = plain_groups("spill_groups", spill_points);
    const auto fill_groups = plain_groups("fill_groups", fill_points);
    const auto merge_groups = plain_groups("merge_groups", merge_points);
    std::vector<IrValue> settle_points;
    for (const Shadow& shadow : analysis_.shadows) {
      if (!variant_.serial) settle_points.push_back(settling_points(frame_, shadow));
    }
    const auto settle_groups = plain_groups("settle_groups", settle_points);
    const Body::Part ahead = body_.counting(Tactic::Counts::ahead);
    std::optional<Frame::Derived> scan_groups;
    if (!ahead.nodes.empty()) scan_groups = frame_.derive("scan_groups", frame_.number(1));

    Plan plan = frame_.seal();
    if (fill_groups) {
      plan.program.steps.push_back(
          frame_.stage("fill", *fill_groups, frame_.plain_mapping(),
                       [&](const Grid& grid) { set_up(grid, filled_first); }));
    }
    if (scan_groups) {
      plan.program.steps.push_back(
          frame_.stage("count", workers_.count, main_mapping(),
                       [&](const Grid& grid) { count_ahead(grid, ahead); }));
      plan.program.steps.push_back(
          frame_.stage("scan", *scan_groups, Grid::Mapping::chunks, [&](const Grid& /*grid*/) {
            for (const auto& [array, tactic] : tactics_) tactic->scan();
          }));
    }
    plan.program.steps.push_back(
        frame_.stage("main", workers_.groups, main_mapping(), [&](const Grid& grid) {
          if (variant_.serial) set_up(grid, filled_first);
          if (kernel_.has_groups()) return run_groups(grid);
          run_items(grid);
          fill(grid, filled_late);
          if (!variant_.serial) return;
          apply_spills(grid);
          settle_shadows(grid);
        }));
    if (merge_groups) {
      plan.program.steps.push_back(
          frame_.stage("merge", *merge_groups, frame_.plain_mapping(), [&](const Grid& grid) {
            for (const auto& [array, tactic] : tactics_) tactic->merge(grid);
          }));
    }
    if (spill_groups) {
      plan.program.steps.push_back(frame_.stage("spills", *spill_groups, frame_.plain_mapping(),
                                                [&](const Grid& grid) { apply_spills(grid); }));
    }
    if (settle_groups) {
      plan.program.steps.push_back(frame_.stage("settle", *settle_groups, frame_.plain_mapping(),
                                                [&](const Grid& grid) { settle_shadows(grid); }));
    }
    for (Program::Step& stage : plan.program.steps)
      stage.kernel = insert_spills(stage.kernel, variant_, spill_tables_);
    return plan;
  }

 private:
  [[nodiscard]] bool has_tactics() const {
    return std::ranges::any_of(variant_.arrays, [](const Variant::Array& array) {
      return strategy_info(array.strategy).make != nullptr;
    });
  }

  [[nodiscard]] bool uses(Strategy strategy) const {
    return std::ranges::count(variant_.arrays, strategy, &Variant::Array::strategy) > 0;
  }

  [[nodiscard]] std::optional<SymbolId> split_by_columns() const {
    for (const SymbolId id : variant_.arrays.keys()) {
      if (variant_.arrays[id].strategy == Strategy::columns) return id;
    }
    return std::nullopt;
  }

  [[nodiscard]] Grid::Mapping main_mapping() const {
    return has_tactics() && !analysis_.runs_in_chunks() ? Grid::Mapping::strided
                                                        : frame_.plain_mapping();
  }

  Workers count_workers() {
    const IrValue items = frame_.items();
    IrValue count = kernel_.has_groups() ? items : frame_.groups_for(items);
    if (has_tactics())
      count = items.ceil_div(analysis_.grain()).at_least(1).at_most(analysis_.max_workers());
    if (const auto array = split_by_columns()) {
      const IrValue width = frame_.size(kernel_[kernel_.axes.back()][1]);
      count = (width / column_grain(kernel_[*array])).at_least(1).at_most(analysis_.max_workers());
    }
    const Frame::Derived groups = frame_.derive(variant_.windowed ? "workers" : "groups", count);
    if (!variant_.windowed) {
      Workers workers{groups, {SymbolId::none, frame_.number(1), frame_.number(1)}, groups};
      if (uses(Strategy::ordered) && !analysis_.runs_in_chunks()) {
        const IrValue share = items.ceil_div(count).at_least(1).round_up(analysis_.lanes);
        workers.run_items = frame_.derive("run_items", share).value;
      }
      return workers;
    }
    const Frame::Derived passes = frame_.derive("passes", local_passes(frame_));
    return {groups, passes, frame_.derive("groups", count * passes.formula)};
  }

  Tactics make_tactics() {
    Tactics tactics;
    for (const SymbolId id : kernel_.symbols.keys()) {
      if (const auto make = strategy_info(variant_.arrays[id].strategy).make)
        tactics.emplace(id, make(frame_, workers_, id));
    }
    return tactics;
  }

  /// The groups for the largest of several sweeps; empty if there is none.
  std::optional<Frame::Derived> plain_groups(std::string_view name,
                                             const std::vector<IrValue>& points) {
    if (points.empty()) return std::nullopt;
    IrValue most = points.front();
    for (const IrValue size : points) most = Id{most} == Id{size} ? most : most.at_least(size);
    // Waking a second core costs as much as thousands of cells.
    const bool in_chunks = analysis_.runs_in_chunks();
    return frame_.derive(
        name,
        frame_.groups_for(in_chunks && !uses(Strategy::partitioned) ? most.ceil_div(8192) : most));
  }

  void fill(const Grid& grid, const std::vector<SymbolId>& arrays) {
    for (const SymbolId array : arrays) {
      frame_.ir().at(kernel_[array].position);
      const bool may_collide = !variant_.arrays[array].layout.distinct &&
                               analysis_.target.is_simulator &&
                               kernel_[array].type.scalar != Scalar::boolean && !variant_.serial;
      frame_.sweep_cells(
          grid, array,
          [&](Reference cell, IrValue number) {
            const IrValue value = frame_.initial_value(array, number);
            // Racing stores of one value are harmless, but a race detector reports them.
            if (!may_collide) return cell.set(value);
            cell.atomic(AtomicOp::xchg, {value});
          },
          true);
    }
  }

  std::vector<IrValue> bounds(Axis section, std::size_t operand = 0) {
    std::vector<IrValue> sizes;
    for (const Id axis : kernel_.axes) {
      if (kernel_[axis].axis() != section) continue;
      IrValue size{frame_.ir(), frame_.rewriter()[kernel_[axis][operand]]};
      // Only unchecked code gets here with a negative bound.
      if (operand == 0 && kernel_[axis][0] != kernel_[axis][1]) size = size.at_least(0);
      sizes.push_back(size.to(frame_.index_type()));
    }
    return sizes;
  }

  void run_groups(const Grid& grid) {
    std::vector<IrValue> indices = unravel(grid.group, bounds(Axis::group, 1));
    const std::vector<IrValue> limits = bounds(Axis::group);
    for (std::size_t at = 0; at < limits.size(); ++at) {
      const Node& axis = kernel_[kernel_.axes[at]];
      if (axis[0] != axis[1])
        when(indices[at] >= limits[at], [&] { frame_.ir().jump(Op::return_); });
    }
    for (const IrValue index : unravel(grid.lane, bounds(Axis::lane))) indices.push_back(index);
    body_.emit(grid, indices, {frame_.number(0)}, body_.whole());
  }

  /// Runs a part of the body for each of this work-item's items.
  void sweep_items(const Grid& grid, const Body::Part& part, Step::Mode mode) {
    const std::vector<IrValue> domain = bounds(Axis::item);
    const bool is_chunked = grid.mapping == Grid::Mapping::chunks;
    const auto run_item = [&](std::span<const IrValue> indices) {
      body_.emit(grid, indices, {frame_.number(0), mode}, part);
    };
    if (const auto array = split_by_columns())
      return grid.sweep_columns(domain, column_grain(kernel_[*array]), run_item,
                                last_axis_name(kernel_));
    if (is_chunked && mode == Step::Mode::plain) {
      const bool has_tiles =
          uses(Strategy::ordered) || !body_.counting(Tactic::Counts::each_tile).nodes.empty();
      return (has_tiles ? emit_tile_loop : emit_block_loop)(frame_, grid, domain, body_, tactics_);
    }
    if (!is_chunked && !tactics_.empty())
      return emit_lane_loop(frame_, grid, domain, body_, tactics_, part, mode);
    grid.sweep(domain, run_item, last_axis_name(kernel_));
  }

  void count_ahead(const Grid& grid, const Body::Part& part) {
    for (const auto& [array, tactic] : tactics_) tactic->open_count();
    if (grid.mapping == Grid::Mapping::chunks) {
      sweep_items(grid, part, Step::Mode::counting);
    } else {
      emit_counting_run(frame_, grid, bounds(Axis::item), workers_.run_items, body_, tactics_,
                        part);
    }
    for (const auto& [array, tactic] : tactics_) tactic->close_count(grid);
  }

  void set_up(const Grid& grid, const std::vector<SymbolId>& filled) {
    fill(grid, filled);
    for (const auto& [array, tactic] : tactics_) tactic->set_up(grid);
    for (const SpillTable& table : spill_tables_) table.clear(grid);
  }

  void apply_spills(const Grid& grid) {
    for (const SpillTable& table : spill_tables_) table.apply(grid);
  }

  void settle_shadows(const Grid& grid) {
    for (const Shadow& shadow : analysis_.shadows) settle(frame_, grid, shadow);
  }

  void run_items(const Grid& grid) {
    const bool shares_tiles = std::ranges::any_of(
        variant_.arrays,
        [&](const Variant::Array& array) { return has_tile(analysis_, array.strategy); });
    const auto synchronise = [&] {
      if (shares_tiles) frame_.ir().barrier();
    };
    for (const auto& [array, tactic] : tactics_) tactic->open(grid);
    synchronise();

    Grid slice = grid;
    if (variant_.windowed) {
      slice.group = (grid.group / workers_.passes.value).named("worker");
      slice.groups = workers_.count.value;
      body_.restrict_writes((grid.group % workers_.passes.value).equals(0).named("is_first_pass"));
    }
    if (const Body::Part counting = body_.counting(Tactic::Counts::all_items);
        !counting.nodes.empty()) {
      sweep_items(slice, counting, Step::Mode::counting);
      synchronise();
      for (const auto& [array, tactic] : tactics_) {
        if (tactic->counts() == Tactic::Counts::all_items) tactic->reserve(grid);
      }
      synchronise();
    }
    sweep_items(slice, body_.whole(), Step::Mode::plain);
    synchronise();
    for (const auto& [array, tactic] : tactics_) tactic->close(grid);
  }

  const KernelData& kernel_;
  const Analysis& analysis_;
  const Variant& variant_;
  Frame frame_;
  Workers workers_;
  Tactics tactics_;
  Body body_;
  std::vector<SpillTable> spill_tables_;
};

}  // namespace

Plan schedule(const KernelData& checked, const Analysis& analysis, const Variant& variant) {
  return Scheduler{checked, analysis, variant}.run();
}

}  // namespace fetchop
