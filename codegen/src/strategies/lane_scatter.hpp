#pragma once

#include "reduction.hpp"

namespace fetchop {

/// What the GPU strategies for scattered reductions share. Where the target has subgroups, an
/// update waits until the lanes meet after their items. A subgroup whose lanes all have the same
/// cell, as with equal or sorted keys, then makes one atomic in place of one a lane.
class LaneScatter : public Tactic {
 public:
  [[nodiscard]] bool converges() const override { return !pending_.empty(); }
  void before_item(const Step& step) override;
  Id update(Id site, const Node& atomic, const Step& step) override;
  void after_item() override;

  /// Whether the subgroup functions can combine this array's partials.
  static bool can_combine(const Analysis& analysis, SymbolId array);

 protected:
  LaneScatter(Frame& frame, SymbolId array);

  virtual void deliver(IrValue cell, IrValue partial) = 0;
  /// Whether combining is worth its test; the same for all lanes.
  virtual IrValue is_contended() { return truth(frame_.ir(), true); }

  Frame& frame_;
  SymbolId array_;
  Reduction reduction_;

 private:
  struct Pending {
    /// Negative while the site has not run.
    Reference cell;
    Reference partial;
  };
  void combine(const Pending& pending);
  void where_it_saves_work(IrValue condition, const std::function<void()>& emit) const;
  IrValue collective(Collective kind, Scalar type, std::initializer_list<Id> operands);

  std::map<Id, Pending> pending_;
};

}  // namespace fetchop
