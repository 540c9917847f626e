#include <algorithm>
#include <map>

#include "loops/item.hpp"
#include "loops/passes.hpp"

namespace fetchop {
namespace {

/// Whether each item reads its own part of an `in` array at this address: the leading indices are
/// the item's, and the others constants. It is in range for every item, and so may be read early,
/// whatever branch it stands in.
bool is_stream(const KernelData& kernel, const Node& address, const Layout& layout) {
  const Symbol& array = kernel[address.symbol];
  if (array.rank() < kernel.axes.size() || layout.storage > Storage::strided ||
      layout.is_indexed() || layout.overlaps)
    return false;
  for (std::size_t at = 0; at < array.extents.size(); ++at) {
    const auto fixed = kernel.integer(address[at]);
    const bool follows_item =
        at < kernel.axes.size()
            ? address[at] == kernel.axes[at] && array.extents[at] == kernel[address[at]][1]
            : fixed >= 0 && fixed < kernel.integer(array.extents[at]);
    if (!follows_item) return false;
  }
  return true;
}

/// The loop of a GPU's lanes, where few groups share all the items. No lane leaves it early but to
/// the code that follows.
///
/// A check keeps the compiler from moving the next item's loads above it, which leaves too few in
/// flight to fill the memory bus. So each lane first reads the streams of a *batch* of items, every
/// read coalesced across the lanes, and then runs those items.
class LaneLoop {
 public:
  LaneLoop(Editor& editor, Rewriter& from, const Grid& grid)
      : editor_{editor},
        from_{from},
        kernel_{from.source()},
        grid_{grid},
        bounds_{bounds_of(editor, from, Axis::item)} {
    const MachineModel& model = editor.model;
    if (std::ssize(kernel_.body()) > model.max_batched_nodes || editor.analysis.has_loops()) return;
    for (const Id id : kernel_.body()) {
      if (kernel_[id].op != Op::load) continue;
      const Id address = kernel_[id][0];
      const SymbolId array = kernel_[address].symbol;
      if (kernel_[array].role != Role::in || buffers_.contains(address) ||
          std::ssize(buffers_) == model.max_batched_streams ||
          !is_stream(kernel_, kernel_[address], editor.schedule.arrays[array].layout))
        continue;
      batch_ = model.batch_items;
      buffers_[address] = editor.declare(editor.name(array, "_ahead"), Role::private_,
                                         kernel_[array].type.scalar, batch_);
    }
  }

  void emit() {
    IrBuilder& ir = editor_.ir();
    const i64 group_items = grid_.lanes * batch_;
    IrValue end = product(bounds_);
    IrValue begin = grid_.group * group_items;
    IrValue step = grid_.groups * group_items;
    if (editor_.schedule.distribution == Distribution::runs) {
      const IrValue run_items = end.ceil_div(grid_.groups).round_up(group_items).named("run_items");
      begin = (grid_.group * run_items).named("begin");
      end = (begin + run_items).at_most(end).named("end");
      step = editor_.number(group_items);
    }
    ir.name(ir.begin_block(Hint::catches_faults), "items_done");
    count("batch", begin, end, step, [&](IrValue first) {
      if (!buffers_.empty())
        each_place(first, [&](IrValue place, IrValue point) {
          when(point < end, [&] { read_ahead(point, place); });
        });
      each_place(first, [&](IrValue place, IrValue point) {
        ir.name(ir.begin_block(Hint::one_item), "turn_done");
        when(point < end, [&] { run_item(point, place); });
        ir.end();
      });
    });
    ir.end();
  }

 private:
  void each_place(IrValue first, const std::function<void(IrValue place, IrValue point)>& visit) {
    const std::string_view name =
        bounds_.size() == 1 ? counter_name(kernel_, kernel_.axes.back()) : "point";
    const auto at = [&](IrValue place) {
      visit(place, (first + place * grid_.lanes + grid_.lane).named(name));
    };
    if (batch_ == 1) return at(editor_.number(0));
    count("place", editor_.number(batch_), at, Hint::unroll);
  }

  void read_ahead(IrValue point, IrValue place) {
    bind_axes(from_, unravel(point, bounds_));
    for (const auto& [address, buffer] : buffers_) {
      const IrValue value = Reference{editor_.ir(), from_.copy(address)}.get();
      Reference::at(buffer, place).set(value);
    }
  }

  void run_item(IrValue point, IrValue place) {
    emit_item(editor_, from_, unravel(point, bounds_), false, [&](Id id) -> std::optional<Id> {
      if (kernel_[id].op != Op::load || !buffers_.contains(kernel_[id][0])) return std::nullopt;
      return Reference::at(buffers_.at(kernel_[id][0]), place).get();
    });
  }

  Editor& editor_;
  Rewriter& from_;
  const KernelData& kernel_;
  const Grid& grid_;
  std::vector<IrValue> bounds_;
  i64 batch_ = 1;
  /// For the address of each stream, the private array that holds a batch of its values.
  std::map<Id, SymbolId> buffers_;
};

}  // namespace

Program map_items(const Program& program, const Lowering& lowering) {
  if (lowering.analysis.kernel.has_groups()) return program;
  Editor editor{program, lowering};
  const Schedule& schedule = lowering.schedule;
  Rewriter from = editor.import(editor.main);
  const IrValue groups = editor.groups_for_items();
  const Grid::Mapping mapping =
      schedule.has_workers() ? editor.looping_mapping() : editor.plain_mapping();
  editor.remove(editor.main);
  editor.add_step(Phase::main, groups, mapping, [&](const Grid& grid) {
    if (schedule.has_workers() && mapping != Grid::Mapping::chunks)
      return LaneLoop{editor, from, grid}.emit();
    const std::vector<IrValue> bounds = bounds_of(editor, from, Axis::item);
    const std::string_view name = counter_name(editor.main, editor.main.axes.back());
    const auto run_item = [&](std::span<const IrValue> indices) {
      emit_item(editor, from, indices, false);
    };
    if (schedule.distribution == Distribution::columns)
      return grid.sweep_columns(bounds, schedule.column_grain, run_item, name);
    grid.sweep(bounds, run_item, name, schedule.has_workers() ? Hint::items : Hint::none);
  });
  return editor.finish();
}

}  // namespace fetchop
