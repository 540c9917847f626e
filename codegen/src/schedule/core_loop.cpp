// A compiler vectorises a plain loop well enough, but not one that scatters. Such a loop is
// unrolled here, and prefetches the inputs that it streams through.
//
// Where a tactic has a second form for repeating keys, the loop chooses as it goes. That form
// counts how often the cell changes, so one block of it serves as the sample for the next stretch.

#include "core_loop.hpp"

#include <algorithm>
#include <set>

namespace fetchop {
namespace {

/// A larger body gains nothing from unrolling, and would only take longer to compile.
constexpr std::size_t max_unrolled_nodes = 160;
constexpr i64 prefetch_distance = 512;
constexpr i64 cache_line_bytes = 64;
constexpr i64 stretch_items = 1024;
/// Keys count as repeating if the cell changes at most once in this many updates.
constexpr i64 min_run = 8;

class CoreLoop {
 public:
  CoreLoop(Frame& frame, const Grid& grid, Body& body, const Tactics& tactics)
      : frame_{frame}, kernel_{frame.kernel()}, grid_{grid}, body_{body} {
    // Its own loops keep a body busy.
    unrolls_ = !tactics.empty() && kernel_.body().size() <= max_unrolled_nodes &&
               !frame.analysis.has_loops();
    if (!unrolls_) return;
    changes_ = Cell::variable("changes", frame.number(0));
    for (const auto& [array, tactic] : tactics) watched_ += tactic->watch_repeats(changes_);
    if (watched_ > 0)
      repeating_ = Cell::variable("repeating", constant(frame.ir(), Constant::of(false)));
  }

  void run(const std::vector<Val>& outer, Val begin, Val end) {
    outer_ = outer;
    if (unrolls_) {
      const Val blocks_end = (end - (end - begin) % unrolled_items).named("blocks_end");
      if (watched_ > 0) {
        sampled_blocks(begin, blocks_end);
      } else {
        blocks(begin, blocks_end, false);
      }
      begin = blocks_end;
    }
    count(axis_name(), begin, end, end.like(1), [&](Val last) { item(last, {frame_.number(0)}); });
  }

 private:
  [[nodiscard]] std::string_view axis_name() const {
    const u32 name = kernel_[kernel_.axes.back()].name;
    return name != 0 ? std::string_view{kernel_.names[name]} : "i";
  }

  void item(Val last, const Step& step) {
    std::vector<Val> indices = outer_;
    indices.push_back(last);
    body_.emit(grid_, indices, step);
  }

  /// Prefetches the contiguous inputs whose leading indices are the item's.
  void prefetch(Val block) {
    std::set<SymbolId> streams;
    for (const Id id : kernel_.body()) {
      if (kernel_[id].op != Op::load) continue;
      const Node& address = kernel_[kernel_[id][0]];
      const bool follows_item =
          address.operands().size() >= kernel_.axes.size() &&
          std::ranges::equal(address.operands().first(kernel_.axes.size()), kernel_.axes);
      if (follows_item && kernel_[address.symbol].role == Role::in &&
          frame_.variant.arrays[address.symbol].layout.is_contiguous())
        streams.insert(address.symbol);
    }
    std::vector<Val> ahead = outer_;
    ahead.push_back(block + prefetch_distance);
    for (const SymbolId array : streams) {
      const std::vector<Val> extents = frame_.extents(array);
      const Val per_item = extents.size() > ahead.size()
                               ? product(std::span{extents}.subspan(ahead.size()))
                               : frame_.number(1);
      const i64 per_line = cache_line_bytes / bytes_of(kernel_[array].type.scalar);
      const i64 per_block = unrolled_items * per_item.fixed().value_or(0);
      if (per_block > 8 * per_line) continue;
      const Val first = row_major(ahead, extents, frame_.index_type()) * per_item;
      for (i64 at = 0; at < per_block; at += per_line)
        frame_.ir().append(
            Node::make(Op::prefetch, Scalar::none, {Cell::at(array, first + at).place()}));
    }
  }

  void blocks(Val begin, Val end, bool repeating) {
    count("block", begin, end, end.like(unrolled_items), [&](Val block) {
      prefetch(block);
      count(
          "unrolled", frame_.number(unrolled_items),
          [&](Val place) { item(block + place, {place, repeating}); }, Hint::unroll);
    });
  }

  void sampled_blocks(Val begin, Val end) {
    count("stretch", begin, end, end.like(stretch_items), [&](Val stretch) {
      const Val stretch_end = (stretch + stretch_items).at_most(end).named("stretch_end");
      const Val sample_end =
          repeating_.get().pick(stretch_end, stretch + unrolled_items).named("sample_end");
      changes_.set(frame_.number(0));
      blocks(stretch, sample_end, true);
      const Val updates = (sample_end - stretch) * watched_;
      repeating_.set(changes_.get() * min_run <= updates);
      blocks(sample_end, stretch_end, false);
    });
  }

  Frame& frame_;
  const KernelData& kernel_;
  const Grid& grid_;
  Body& body_;
  bool unrolls_ = false;
  /// The updates an item whose changes of cell are counted.
  i64 watched_ = 0;
  Cell changes_;
  Cell repeating_;
  std::vector<Val> outer_;
};

}  // namespace

void emit_core_loop(Frame& frame, const Grid& grid, std::span<const Val> bounds, Body& body,
                    const Tactics& tactics) {
  CoreLoop loop{frame, grid, body, tactics};
  grid.sweep_runs(bounds, [&](const std::vector<Val>& outer, Val begin, Val end) {
    loop.run(outer, begin, end);
  });
}

}  // namespace fetchop
