#include "loops/blocks.hpp"

#include <algorithm>

#include "loops/passes.hpp"
#include "loops/prefetch.hpp"

namespace fetchop {
namespace {

bool suits_blocks(const Editor& editor, Id loop) {
  const KernelData& kernel = editor.main;
  // A loop inside the body has enough work of its own to hide the latency of each item.
  if (std::ssize(kernel.inside(loop)) > editor.model.max_blocked_nodes ||
      has_loop_inside(kernel, loop))
    return false;
  // In `sums[keys[i], j] += x[i, j]`, the plain loop over `j` vectorises as it is.
  const auto scatters = [&](Id id) {
    if (kernel[id].op != Op::atomic) return false;
    const Node& address = kernel[kernel[id][0]];
    return address[kernel[address.symbol].rank() - 1] != loop;
  };
  return !find_nodes(kernel.inside(loop), scatters).empty();
}

}  // namespace

void each_place_unrolled(Editor& editor, const std::function<void(IrValue)>& visit) {
  const IrValue items = editor.number(editor.model.block_items);
  const IrValue unrolled = items.at_most(editor.model.unrolled_items);
  count(
      "part", editor.number(0), items, unrolled,
      [&](IrValue first) {
        count("place", unrolled, [&](IrValue place) { visit(first + place); }, Hint::unroll);
      },
      Hint::no_unroll);
}

std::vector<Id> loops_with(const KernelData& kernel, Hint hint) {
  return find_nodes(kernel.body(), [&](Id id) { return has_hint(kernel[id], hint); });
}

Program replace_loops(Editor& editor, std::span<const Id> loops,
                      const std::function<void(Rewriter&, Id loop)>& replace) {
  if (loops.empty()) return editor.finish();
  editor.rewrite_main([&](Rewriter& from, const Grid& /*grid*/) {
    replay_replacing(from, editor.main.body(), [&](Id id) {
      const bool is_replaced = std::ranges::binary_search(loops, id);
      if (is_replaced) replace(from, id);
      return is_replaced;
    });
  });
  return editor.finish();
}

Program block_items(const Program& program, const Lowering& lowering) {
  std::vector<Id> loops = loops_with(main_of(program), Hint::items);
  if (loops.empty() || !lowering.schedule.runs(LoopPass::blocks)) return program;
  Editor editor{program, lowering};
  std::erase_if(loops, [&](Id loop) { return !suits_blocks(editor, loop); });
  const i64 items = editor.model.block_items;
  return replace_loops(editor, loops, [&](Rewriter& from, Id loop) {
    const std::vector<IrValue> bounds = operands_of(editor.ir(), from.translated(loop));
    const IrValue end = bounds[1];
    const IrValue blocks_end = (end - ((end - bounds[0]) & (items - 1))).named("blocks_end");
    const std::string_view name = counter_name(editor.main, loop);
    const auto emit_block = [&](IrValue block) {
      prefetch_streams(editor, from, loop, block + editor.model.prefetch_items, items);
      count(
          "place", editor.number(items),
          [&](IrValue place) { replay_trip(from, loop, (block + place).named(name)); },
          Hint::places);
    };
    count("block", bounds[0], blocks_end, end.like(items), emit_block, Hint::blocks);
    count(name, blocks_end, end, end.like(1),
          [&](IrValue index) { replay_trip(from, loop, index); });
  });
}

Program unroll_blocks(const Program& program, const Lowering& lowering) {
  std::vector<Id> loops = loops_with(main_of(program), Hint::places);
  if (loops.empty()) return program;
  Editor editor{program, lowering};
  std::erase_if(loops, [&](Id loop) {
    return std::ssize(editor.main.inside(loop)) > editor.model.max_unrolled_nodes;
  });
  return replace_loops(editor, loops, [&](Rewriter& from, Id loop) {
    each_place_unrolled(editor, [&](IrValue place) { replay_trip(from, loop, place); });
  });
}

}  // namespace fetchop
