// Shared counters on a CPU core: count a tile's tickets, reserve them, and run the tile.
//
// Tickets mostly stand in a branch that depends on the data, and mispredicting it would cost more
// than all the rest. So if the body ends in that branch, what comes before it only sorts the items
// into a list for each side, without branching. Each side then runs over its list.

#include "core_loop.hpp"
#include "slice.hpp"
#include "streams.hpp"

namespace fetchop {
namespace {

constexpr i64 tile_items = 2048;

class TileLoop final : public CoreLoop {
 public:
  TileLoop(Frame& frame, const Grid& grid, Body& body, const Tactics& tactics)
      : CoreLoop{frame, grid, body, tactics}, counting_{body.counting(Tactic::Counts::each_tile)} {
    find_sides();
    for (Side& side : sides_)
      side.list = frame.declare("listed", Role::private_, Scalar::u16, tile_items + 1);
  }

 private:
  struct Side {
    Body::Part running;
    Body::Part counting;
    SymbolId list = SymbolId::none;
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
  [[nodiscard]] bool lists_keep_order() const {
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
        !lists_keep_order())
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

  /// Runs what comes before the branch, and returns the lengths of the lists.
  std::vector<Val> sort_into_lists(Val tile, Val end) {
    std::vector<Cell> lengths;
    for (std::size_t side = 0; side < sides_.size(); ++side)
      lengths.push_back(Cell::variable("length", frame_.number(0)));
    Body::Part before = body_.whole();
    std::erase_if(before.nodes, [&](Id id) { return id >= branch_; });
    before.epilogue = [&] {
      const Val place =
          (Val{frame_.ir(), frame_.rewriter()[kernel_.axes.back()]} - tile).to(Scalar::u16);
      const Val condition{frame_.ir(), frame_.rewriter()[kernel_[branch_][0]]};
      for (std::size_t side = 0; side < sides_.size(); ++side) {
        const Val length = lengths[side].get();
        Cell::at(sides_[side].list, length).set(place);
        lengths[side].set(length + (side == 0 ? condition : !condition).to(length.type()));
      }
    };
    in_blocks(tile, end, [&](Val index) { item(index, {frame_.number(0)}, before); }, true);
    std::vector<Val> values;
    for (const Cell& length : lengths) values.push_back(length.get());
    return values;
  }

  /// A loop that is unrolled if the body is small.
  void in_blocks(Val begin, Val end, const std::function<void(Val)>& visit, bool streams) {
    constexpr i64 block_items = 16;
    constexpr std::size_t max_unrolled_nodes = 40;
    if (kernel_.body().size() <= max_unrolled_nodes && !frame_.analysis.has_loops()) {
      const Val blocks_end = end - ((end - begin) & (block_items - 1));
      count("block", begin, blocks_end, end.like(block_items), [&](Val block) {
        if (streams) prefetch(block, block_items);
        count(
            "place", frame_.number(block_items), [&](Val place) { visit(block + place); },
            Hint::unroll);
      });
      begin = blocks_end;
    }
    count(streams ? last_axis_name(kernel_) : "at", begin, end, end.like(1), visit);
  }

  void run(Val begin, Val end) override {
    count("tile", begin, end, end.like(tile_items), [&](Val tile) {
      const Val tile_end = (tile + tile_items).at_most(end).named("tile_end");
      if (sides_.empty()) {
        if (counting_.nodes.empty()) {
          const auto visit = [&](Val index) { item(index, {frame_.number(0)}, body_.whole()); };
          return in_blocks(tile, tile_end, visit, true);
        }
        each_item(tile, tile_end, Step::Mode::counting, counting_);
        reserve();
        return each_item(tile, tile_end, Step::Mode::plain, body_.whole());
      }
      const std::vector<Val> lengths = sort_into_lists(tile, tile_end);
      const auto listed = [&](std::size_t side, Val at) {
        return tile + Cell::at(sides_[side].list, at).get().to(tile.type());
      };
      for (std::size_t side = 0; side < sides_.size(); ++side) {
        if (counting_.nodes.empty()) continue;
        count("at", lengths[side], [&](Val at) {
          item(listed(side, at), {frame_.number(0), Step::Mode::counting}, sides_[side].counting);
        });
      }
      reserve();
      for (std::size_t side = 0; side < sides_.size(); ++side) {
        in_blocks(
            frame_.number(0), lengths[side],
            [&](Val at) { item(listed(side, at), {frame_.number(0)}, sides_[side].running); },
            false);
      }
    });
  }

  Body::Part counting_;
  Id branch_ = Id::none;
  /// Empty if the items are not sorted into lists.
  std::vector<Side> sides_;
};

}  // namespace

void emit_tile_loop(Frame& frame, const Grid& grid, std::span<const Val> bounds, Body& body,
                    const Tactics& tactics) {
  TileLoop{frame, grid, body, tactics}.sweep(bounds);
}

}  // namespace fetchop
