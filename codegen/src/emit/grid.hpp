#pragma once

#include "emit/ir_value.hpp"

namespace fetchop {

/// The work-items of one step, and how they share out a domain.
struct Grid {
  enum class Mapping : u8 {
    chunks,    ///< each group is one work-item, with one contiguous chunk
    strided,   ///< lanes take neighbouring points, and step by the size of the grid
    one_each,  ///< the grid is at least as large as the domain
  };
  using Visit = std::function<void(std::span<const IrValue> indices)>;
  Mapping mapping;
  IrValue group;
  IrValue groups;
  IrValue lane;
  i64 lanes;

  /// The number of this work-item in the grid.
  [[nodiscard]] IrValue work_item() const { return group * lanes + lane; }

  /// Emits code that visits this work-item's points of a domain.
  void sweep(std::span<const IrValue> bounds, const Visit& visit, std::string_view name = "at",
             Hint innermost = Hint::none) const;
  /// Gives each group the same columns of every row, a multiple of `grain` of them.
  void sweep_columns(std::span<const IrValue> bounds, i64 grain, const Visit& visit,
                     std::string_view name) const;
  /// Shares `0..end` among the lanes of this group alone.
  void share(std::string_view name, IrValue end, const std::function<void(IrValue)>& visit) const;
};

}  // namespace fetchop
