#pragma once

#include <memory>

#include "schedule/frame.hpp"

namespace fetchop {

/// The items of one block of a CPU core's loop.
inline constexpr i64 staged_items = 64;

/// What the main stage's groups know of the copies that they keep.
struct Workers {
  /// Each has its own share of the items.
  Frame::Derived count;
  /// How many groups go over the same items, each for one window of the local copies.
  Frame::Derived passes;
  /// `count * passes`.
  Frame::Derived groups;
  /// On a GPU: the neighbouring items that one group counts ahead, a multiple of its lanes.
  IrValue run_items{};
};

/// What a copy of the body is for.
struct Step {
  enum class Mode : u8 {
    plain,
    repeating,  ///< neighbouring items probably update the same cells, or nearby ones
    staging,    ///< updates are only noted, and `commit` makes them
    counting,   ///< a run ahead of the real one, which adds up what tickets will take
  };

  /// The item's place in its block; on a GPU, its lane.
  IrValue place;
  Mode mode = Mode::plain;
};

/// A strategy at work on one array. Its constructor adds to the frame, and its members emit code.
class Tactic {
 public:
  Tactic() = default;
  Tactic(const Tactic&) = delete;
  Tactic& operator=(const Tactic&) = delete;
  virtual ~Tactic() = default;

  // The fill stage, for scratch that the groups of the main stage share.
  /// How many work-items `set_up` can keep busy; empty if there is nothing to set up.
  virtual std::optional<IrValue> setup_points() { return std::nullopt; }
  virtual void set_up(const Grid& /*grid*/) {}

  // The main stage. On a GPU, barriers part the items from what comes before and after.
  virtual void open(const Grid& /*grid*/) {}
  virtual void before_item(const Step& /*step*/) {}
  /// Stands for one atomic, whose operands are those of the new kernel, and returns its old value
  /// if that is used. `site` is the atomic in the checked kernel.
  virtual Id update(Id site, const Node& atomic, const Step& step) = 0;
  virtual void close(const Grid& /*grid*/) {}

  // The merge stage. A tactic that has one leaves its array alone until then, unless it `fills`.
  /// How many work-items `merge` can keep busy; empty if there is nothing to merge.
  virtual std::optional<IrValue> merge_points() { return std::nullopt; }
  virtual void merge(const Grid& /*grid*/) {}
  /// Whether it also gives an `out` array its initial value.
  [[nodiscard]] virtual bool fills() const { return false; }

  // What the loop of a CPU core offers.
  /// Readies `Mode::repeating`, which adds to `changes` whenever updates move on from where the
  /// ones before went. Returns how many updates an item it watches so.
  virtual i64 watch_repeats(const Reference& /*changes*/, bool /*is_staged*/) { return 0; }
  [[nodiscard]] virtual bool can_stage() const { return false; }
  virtual void prepare_staging() {}
  virtual void commit(IrValue /*place*/) {}
  /// Commits a whole block whose cells probably repeat, and returns true; or has no way to.
  virtual bool commit_repeating() { return false; }
  /// Comes every few thousand items, where `watch_repeats` has returned more than 0.
  virtual void end_stretch() {}

  // What the loop of a GPU's lanes offers.
  /// Whether it wants `after_item`, which all lanes of a group reach together.
  [[nodiscard]] virtual bool converges() const { return false; }
  virtual void after_item() {}

  // Tickets.
  enum class Counts : u8 { never, all_items, each_tile, ahead };
  [[nodiscard]] virtual Counts counts() const { return Counts::never; }
  /// Between `Mode::counting` and the real run of the same items.
  virtual void reserve(const Grid& /*grid*/) {}

  // The two stages before the main one, for `Counts::ahead`.
  virtual void open_count() {}
  /// On a GPU. All lanes reach it together, each with the number of its item.
  virtual void after_counted_item(const Grid& /*grid*/, IrValue /*point*/, IrValue /*exists*/) {}
  virtual void close_count(const Grid& /*grid*/) {}
  /// One work-item runs it.
  virtual void scan() {}
};

using Tactics = std::map<SymbolId, std::unique_ptr<Tactic>>;

}  // namespace fetchop
