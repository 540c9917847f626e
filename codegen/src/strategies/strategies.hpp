#pragma once

#include <memory>

#include "choice.hpp"
#include "schedule/frame.hpp"

namespace fetchop {

/// Items that the loop of a CPU core runs unrolled.
inline constexpr i64 unrolled_items = 16;

/// What the main stage's groups know of the copies that they keep.
struct Workers {
  /// Each has its own share of the items.
  Frame::Derived count;
  /// How many groups go over the same items, each for one window of the local copies.
  Frame::Derived passes;
  /// `count * passes`.
  Frame::Derived groups;
};

/// Where in the schedule's loops a copy of the body stands.
struct Step {
  /// The item's place in an unrolled block.
  Val unrolled;
  /// Neighbouring items probably update the same cells.
  bool repeating = false;
};

/// A strategy at work on one array. Its constructor adds to the frame; its members are called in
/// the order below, and emit into the main stage and then the merge stage.
class Tactic {
 public:
  Tactic() = default;
  Tactic(const Tactic&) = delete;
  Tactic& operator=(const Tactic&) = delete;
  virtual ~Tactic() = default;

  /// Before the items; on a GPU, a barrier follows.
  virtual void open(const Grid& /*grid*/) {}
  /// Stands for one atomic, whose operands are those of the new kernel. `site` is the old node.
  virtual void update(Id site, const Node& atomic, const Step& step) = 0;
  /// After the items; on a GPU, after a barrier.
  virtual void close(const Grid& /*grid*/) {}
  virtual void merge(const Grid& grid) = 0;

  /// How many work-items `merge` can keep busy.
  virtual Val merge_points() = 0;
  /// Whether `merge` also gives an `out` array its initial value.
  [[nodiscard]] virtual bool fills() const { return false; }
  /// Whether it does better with `Step::repeating`. It then adds to `changes` whenever an update
  /// goes to another cell than the one before, and returns the updates an item that it counts.
  virtual i64 watch_repeats(const Cell& /*changes*/) { return 0; }
};

struct StrategyInfo {
  /// For `explain`.
  std::string_view title;
  std::string_view summary;
  bool (*suits)(const Target&);
  /// Whether it is legal, and what it costs.
  Verdict (*assess)(const Case&);
  /// Null for those that only change the atomic itself.
  std::unique_ptr<Tactic> (*make)(Frame&, const Workers&, SymbolId array);
};

/// In the order of `Strategy`.
extern const std::array<StrategyInfo, strategy_names.size()> strategy_table;

inline const StrategyInfo& strategy_info(Strategy strategy) {
  return strategy_table[static_cast<u8>(strategy)];
}

/// `serial` is all or nothing for a launch.
Verdict assess_serial(const Analysis& analysis, const Workload& workload);

Verdict assess_registers(const Case& subject);
std::unique_ptr<Tactic> make_registers(Frame& frame, const Workers& workers, SymbolId array);
Verdict assess_private_copies(const Case& subject);
std::unique_ptr<Tactic> make_private_copies(Frame& frame, const Workers& workers, SymbolId array);

}  // namespace fetchop
