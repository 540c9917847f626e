// Shared counters on a CPU core: count a tile's tickets, reserve them, and run the tile.
//
// Tickets mostly stand in a branch that depends on the data, and mispredicting it would cost more
// than all the rest. So if the body ends in that branch, what comes before it only sets a bit for
// the side that each item takes, which vectorises. Each side then runs over its bits.

#include "core_loop.hpp"
#include "fetchop/expr/term.hpp"
#include "slice.hpp"
#include "streams.hpp"

namespace fetchop {
namespace {

constexpr i64 tile_items = 2048;
constexpr int word_bits = 6;
constexpr i64 word_items = i64{1} << word_bits;

class TileLoop final : public CoreLoop {
 public:
  TileLoop(Frame& frame, const Grid& grid, Body& body, const Tactics& tactics)
      : CoreLoop{frame, grid, body, tactics}, counting_{body.counting(Tactic::Counts::each_tile)} {
    find_sides();
    for (Side& side : sides_)
      side.marks = frame.declare("marks", Role::private_, Scalar::u64, tile_items / word_items);
  }

 private:
  struct Side {
    Body::Part running;
    Body::Part counting;
    /// A bit for each item of the tile.
    SymbolId marks = SymbolId::none;
  };

  /// The `if` that the body ends in, or `none`.
  [[nodiscard]] Id final_branch() const {
    Id last = Id::none;
    for (const Id id : kernel_.body()) {
      if (kernel_[id].scope == kernel_.launch && !closes_scope(kernel_[id].op)) last = id;
    }
    return last != Id::none && kernel_[last].op == Op::if_ ? last : Id::none;
  }

  /// Whether each counter whose old values go by index is used on one side of the branch alone.
  [[nodiscard]] bool sides_keep_order() const {
    std::map<Id, bool> is_on_first_side;
    for (const Id id : body_.counting(Tactic::Counts::ahead).nodes) {
      if (kernel_[id].op != Op::atomic) continue;
      const bool here = kernel_.inside(branch_).contains(id);
      if (id < branch_ ||
          is_on_first_side.try_emplace(frame_.shared_address(id), here).first->second != here)
        return false;
    }
    return true;
  }

  void find_sides() {
    branch_ = final_branch();
    const auto is_early_ticket = [&](Id id) {
      return kernel_[id].op == Op::atomic && id < branch_;
    };
    if (branch_ == Id::none || std::ranges::any_of(counting_.nodes, is_early_ticket) ||
        !sides_keep_order())
      return;
    std::vector<Id> markers{branch_};
    if (kernel_[kernel_[branch_].end].op == Op::else_) markers.push_back(kernel_[branch_].end);
    for (const Id marker : markers) {
      const Keys<Id> inside = kernel_.inside(marker);
      // What comes before the branch runs again for its values; it has passed its checks already.
      std::vector<Id> earlier;
      for (const Id id : inside) {
        for (const Id operand : kernel_[id].operands()) {
          if (operand < branch_) earlier.push_back(operand);
        }
        const bool is_private =
            kernel_[id].op == Op::address && kernel_[kernel_[id].symbol].role == Role::private_;
        if (is_private) return sides_.clear();
      }
      const Slice again = Slice::of_values(kernel_, earlier, branch_);
      if (again.obstacle() != Id::none) return sides_.clear();
      Side side;
      std::ranges::copy_if(again.nodes(), std::back_inserter(side.running.nodes),
                           [&](Id id) { return kernel_[id].op != Op::check; });
      for (const Id id : inside) side.running.nodes.push_back(id);
      std::ranges::copy_if(counting_.nodes, std::back_inserter(side.counting.nodes),
                           [&](Id id) { return id < branch_ || inside.contains(id); });
      sides_.push_back(std::move(side));
    }
  }

  void reserve() {
    for (const auto& [array, tactic] : tactics_) {
      if (tactic->counts() == Tactic::Counts::each_tile) tactic->reserve(grid_);
    }
  }

  /// Runs what comes before the branch, and notes in a word of each side which items take it.
  void mark_word(IrValue word, IrValue first, IrValue items) {
    std::vector<Reference> masks;
    for (std::size_t side = 0; side < sides_.size(); ++side)
      masks.push_back(Reference::variable("mask", integer(frame_.ir(), 0, Scalar::u64)));
    Body::Part before = body_.whole();
    std::erase_if(before.nodes, [&](Id id) { return id >= branch_; });
    const auto mark_item = [&](IrValue place) {
      before.epilogue = [&] {
        const IrValue condition{frame_.ir(), frame_.rewriter()[kernel_[branch_][0]]};
        for (std::size_t side = 0; side < sides_.size(); ++side) {
          const IrValue bit = (side == 0 ? condition : !condition).to(Scalar::u64);
          const IrValue placed = bit << place.to(Scalar::u64);
          masks[side].set(masks[side].get() | placed);
        }
      };
      item(first + place, {frame_.number(0)}, before);
    };
    count("place", items, mark_item, items.fixed() ? Hint::vectorise : Hint::none);
    for (std::size_t side = 0; side < sides_.size(); ++side)
      Reference::at(sides_[side].marks, word).set(masks[side].get());
  }

  void mark_tile(IrValue tile, IrValue items) {
    const IrValue whole_words = (items >> word_bits).named("whole_words");
    count("word", whole_words, [&](IrValue word) {
      const IrValue first = (tile + word * word_items).named("first");
      mark_word(word, first, frame_.number(word_items));
    });
    const IrValue rest = (items & (word_items - 1)).named("rest");
    when(rest.differs(0), [&] { mark_word(whole_words, tile + (items - rest), rest); });
  }

  void each_marked(const Side& side, IrValue tile, IrValue items, Step::Mode mode) {
    IrBuilder& ir = frame_.ir();
    const Body::Part& part = mode == Step::Mode::counting ? side.counting : side.running;
    if (part.nodes.empty()) return;
    count("word", (items + (word_items - 1)) >> word_bits, [&](IrValue word) {
      const IrValue first = (tile + word * word_items).named("first");
      // Fetching the next tile now overlaps its reads with this one's writes.
      if (mode == Step::Mode::plain && &side == &sides_.front())
        prefetch(first, word_items, tile_items);
      const Reference left = Reference::variable("left", Reference::at(side.marks, word).get());
      ir.begin_loop();
      const IrValue marks = left.get();
      ir.break_unless(marks.differs(0));
      const IrValue place{ir, term::apply(ir, Op::ctz, {term::of(ir, marks)})[0]};
      left.set(marks & marks.wrapping(Op::sub, 1));
      item(first + place.to(first.type()), {frame_.number(0), mode}, part);
      ir.end();
    });
  }

  /// A loop that is unrolled if the body is small.
  void in_blocks(IrValue begin, IrValue end, const std::function<void(IrValue)>& visit) {
    constexpr i64 block_items = 16;
    constexpr std::size_t max_unrolled_nodes = 40;
    if (kernel_.body().size() <= max_unrolled_nodes && !frame_.analysis.has_loops()) {
      const IrValue blocks_end = end - ((end - begin) & (block_items - 1));
      count("block", begin, blocks_end, end.like(block_items), [&](IrValue block) {
        prefetch(block, block_items);
        count(
            "place", frame_.number(block_items), [&](IrValue place) { visit(block + place); },
            Hint::unroll);
      });
      begin = blocks_end;
    }
    count(last_axis_name(kernel_), begin, end, end.like(1), visit);
  }

  void run(IrValue begin, IrValue end) override {
    count("tile", begin, end, end.like(tile_items), [&](IrValue tile) {
      const IrValue tile_end = (tile + tile_items).at_most(end).named("tile_end");
      if (sides_.empty()) {
        if (counting_.nodes.empty()) {
          const auto visit = [&](IrValue index) { item(index, {frame_.number(0)}, body_.whole()); };
          return in_blocks(tile, tile_end, visit);
        }
        each_item(tile, tile_end, Step::Mode::counting, counting_);
        reserve();
        return each_item(tile, tile_end, Step::Mode::plain, body_.whole());
      }
      const IrValue items = (tile_end - tile).named("items");
      mark_tile(tile, items);
      for (const Side& side : sides_) each_marked(side, tile, items, Step::Mode::counting);
      reserve();
      for (const Side& side : sides_) each_marked(side, tile, items, Step::Mode::plain);
    });
  }

  Body::Part counting_;
  Id branch_ = Id::none;
  /// Empty if the items are not sorted into sides.
  std::vector<Side> sides_;
};

}  // namespace

void emit_tile_loop(Frame& frame, const Grid& grid, std::span<const IrValue> bounds, Body& body,
                    const Tactics& tactics) {
  TileLoop{frame, grid, body, tactics}.sweep(bounds);
}

}  // namespace fetchop
