#include "core_loop.hpp"

#include <set>

#include "streams.hpp"

namespace fetchop {
namespace {

constexpr i64 max_prefetched_lines = 16;

}  // namespace

void CoreLoop::sweep(std::span<const IrValue> bounds) {
  grid_.sweep_runs(bounds, [&](std::vector<IrValue> outer, IrValue begin, IrValue end) {
    outer_indices_ = std::move(outer);
    run(begin, end);
  });
}

void CoreLoop::item(IrValue last_index, const Step& step, const Body::Part& part) {
  std::vector<IrValue> indices = outer_indices_;
  indices.push_back(last_index);
  for (const auto& [array, tactic] : tactics_) tactic->before_item(step);
  body_.emit(grid_, indices, step, part);
}

void CoreLoop::each_item(IrValue begin, IrValue end, Step::Mode mode, const Body::Part& part) {
  count(last_axis_name(kernel_), begin, end, end.like(1),
        [&](IrValue index) { item(index, {frame_.number(0), mode}, part); });
}

void CoreLoop::prefetch(IrValue block, i64 items, i64 distance) {
  std::set<SymbolId> arrays;
  for (const Id address : find_streams(frame_)) {
    if (frame_.variant.arrays[kernel_[address].symbol].layout.is_contiguous())
      arrays.insert(kernel_[address].symbol);
  }
  std::vector<IrValue> ahead = outer_indices_;
  ahead.push_back(block + distance);
  for (const SymbolId array : arrays) {
    const std::vector<IrValue> extents = frame_.extents(array);
    const IrValue per_item = extents.size() > ahead.size()
                                 ? product(std::span{extents}.subspan(ahead.size()))
                                 : frame_.number(1);
    const i64 per_line = cache_line_bytes / bytes_of(kernel_[array].type.scalar);
    const i64 per_block = items * per_item.fixed().value_or(0);
    if (per_block > max_prefetched_lines * per_line) continue;
    const IrValue first = row_major(ahead, extents, frame_.index_type()) * per_item;
    for (i64 at = 0; at < per_block; at += per_line) Reference::at(array, first + at).prefetch();
  }
}

}  // namespace fetchop
