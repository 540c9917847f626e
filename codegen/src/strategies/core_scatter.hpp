#pragma once

#include "reduction.hpp"

namespace fetchop {

/// What the CPU strategies for scattered reductions share: they take each update as a cell number
/// and a partial, and can stage a block of them in private arrays first.
class CoreScatter : public Tactic {
 public:
  [[nodiscard]] bool can_stage() const override { return true; }
  void prepare_staging() override;
  void before_item(const Step& step) override;
  Id update(Id site, const Node& atomic, const Step& step) override;
  void commit(IrValue place) override;

 protected:
  CoreScatter(Frame& frame, SymbolId array)
      : frame_{frame}, array_{array}, reduction_{frame, array} {}

  /// Each has a form of its own for repeating keys, with two registers.
  static constexpr std::size_t max_watched_sites = 8;

  virtual void deliver(IrValue cell, IrValue partial) = 0;
  /// The first of `padding_cells` cells that take updates which are to have no effect.
  virtual IrValue spare_cells() = 0;

  /// The cell of an atomic that has passed its checks. Going through `u32` saves extending a sign.
  IrValue number_of(const Node& atomic) {
    return frame_.cell_number(atomic[0], Scalar::u32).to(frame_.index_type());
  }
  /// The partial of a site whose operand is a constant.
  std::optional<IrValue> fixed_partial(Id site);

  // A staged block.
  /// A `u32`, which is a spare cell for an update that the item has left out.
  [[nodiscard]] IrValue staged_cell(Id site, IrValue place) const {
    return Reference::at(staged_.at(site).cells, place).get();
  }
  IrValue is_made(Id site, IrValue cell);
  /// The identity for an update that the item has left out.
  IrValue staged_partial(Id site, IrValue place);
  void commit_site(Id site, IrValue place);
  void each_place(const std::function<void(IrValue)>& visit, Hint hint = Hint::none) {
    count("place", frame_.number(staged_items), visit, hint);
  }

  Frame& frame_;
  SymbolId array_;
  Reduction reduction_;

 private:
  struct Staged {
    SymbolId cells;
    /// `none` for a fixed partial.
    SymbolId partials;
  };
  /// Whether an item may leave out the site, whose staged cell is then a spare one.
  [[nodiscard]] bool is_optional(Id site) const;

  std::map<Id, Staged> staged_;
};

}  // namespace fetchop
