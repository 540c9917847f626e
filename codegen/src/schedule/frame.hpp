#pragma once

#include "analysis.hpp"
#include "fetchop/compiler/rewriter.hpp"
#include "grid.hpp"

namespace fetchop {

/// What the stages of a plan share: the kernel's symbols and prelude, and all that the schedule
/// and the strategies add to them. Values made before `seal` can be used in every stage.
class Frame {
 public:
  Frame(const KernelData& checked, const Analysis& for_analysis, const Variant& for_variant);
  Frame(const Frame&) = delete;
  Frame& operator=(const Frame&) = delete;
  ~Frame() = default;

  const Analysis& analysis;
  const Variant& variant;

  /// The checked kernel, whose nodes are not numbered as those of `analysis.kernel` are.
  [[nodiscard]] const KernelData& kernel() const { return rewriter_.source(); }
  Rewriter& rewriter() { return rewriter_; }
  IrBuilder& ir() { return rewriter_.ir(); }

  /// The type of sizes and offsets.
  [[nodiscard]] Scalar index_type() const { return variant.narrow ? Scalar::i32 : Scalar::i64; }
  IrValue number(i64 value) { return integer(ir(), value, index_type()); }
  /// A node of the checked kernel as a size or offset.
  IrValue size(Id old) { return IrValue{ir(), rewriter_[old]}.to(index_type()); }
  std::vector<IrValue> extents(SymbolId array);
  IrValue cells(SymbolId array) { return product(extents(array)); }
  /// The row-major number of the cell that an address of the new kernel points to.
  IrValue cell_number(Id address, std::optional<Scalar> type = {});
  /// The inverse.
  Reference cell_at(SymbolId array, IrValue number);
  /// The atomics on an array, in the checked kernel.
  [[nodiscard]] const std::vector<Id>& sites(SymbolId array) const { return sites_[array]; }
  /// The address of the first atomic on the same array with the same indices.
  [[nodiscard]] Id shared_address(Id site) const { return shared_addresses_.at(site); }
  /// Whether an item can end before the body does.
  [[nodiscard]] bool may_return() const { return may_return_; }
  /// A name for something that serves the array.
  [[nodiscard]] std::string name(SymbolId array, const char* suffix) const {
    return kernel()[array].name + suffix;
  }
  /// The most items that a launch can have.
  IrValue items();

  /// A scalar that the host computes and passes to the stages.
  struct Derived {
    SymbolId symbol;
    /// For further arithmetic on the host.
    IrValue formula;
    /// For the stages.
    IrValue value;
  };
  Derived derive(std::string_view name, IrValue formula);
  SymbolId scratch(const std::string& name, Scalar type, IrValue size);
  /// Declares an array of constant size in the current stage, with no initial content.
  SymbolId declare(const std::string& name, Role role, Scalar type, i64 size);
  /// A local array of one `type` for each lane, shared by all who need one between two barriers.
  SymbolId exchange(Scalar type);

  /// Visits the cells of an array, each with its place and its row-major number. Of a jagged array
  /// it visits the rectangle around the rows, unless `within_rows`.
  void sweep_cells(const Grid& grid, SymbolId array,
                   const std::function<void(Reference, IrValue)>& visit, bool within_rows = false);
  /// What a launch puts in cell number `cell` of an `out` array.
  IrValue initial_value(SymbolId array, IrValue cell);
  [[nodiscard]] bool needs_fill(SymbolId array) const {
    const Symbol& symbol = kernel()[array];
    if (symbol.may_stay_unset && !analysis.options.reproducible) return false;
    return symbol.role == Role::out && (symbol.is_always_set || !analysis.options.keep_outputs);
  }
  [[nodiscard]] bool is_filled_by_settling(SymbolId array) const;

  enum class Sharing : bool { exclusive, atomic };
  /// Says that an operand for the cell with this number has just been added to `accumulator`, in
  /// case the array's sum is spilled.
  void note_sum(SymbolId array, const Reference& accumulator, IrValue cell,
                Sharing sharing = Sharing::exclusive);

  /// How many groups share a domain of `points` that needs no copies.
  IrValue groups_for(IrValue points);
  /// The grid that goes with `groups_for`.
  [[nodiscard]] Grid::Mapping plain_mapping() const;

  /// Ends the shared part. Returns a plan with no stages yet.
  Plan seal();
  Program::Step stage(std::string_view role, const Derived& groups, Grid::Mapping mapping,
                      const std::function<void(const Grid&)>& emit);

 private:
  void find_sites();
  void add_layout_fields(SymbolId array);

  Rewriter rewriter_;
  PerSymbol<std::vector<Id>> sites_;
  std::map<Id, Id> shared_addresses_;
  bool may_return_ = false;
  std::vector<LayoutField> fields_;
  std::optional<IrBuilder> sealed_;
  std::map<Scalar, SymbolId> exchanges_;
};

}  // namespace fetchop
