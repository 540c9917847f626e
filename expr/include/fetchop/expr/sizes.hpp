#pragma once

#include <functional>
#include <span>
#include <vector>

#include "fetchop/expr/kernel.hpp"

namespace fetchop {

/// The extents of an array, slowest first.
using Shape = std::vector<i64>;

std::string to_string(std::span<const i64> shape);

/// The parameter or extent with this name. Throws an `ArgumentError` if there is none.
SymbolId parameter_named(const KernelData& kernel, std::string_view name);

/// The shape of an array, from the kernel's scalars by `Symbol::slot`.
Shape shape_given(const KernelData& kernel, SymbolId array, std::vector<Constant> scalars);

/// An extent expression such as `2 * n + 1`, as the steps that lead from its value back to the one
/// extent in it that is not known yet.
struct Inversion {
  struct Step {
    Op op;
    /// The operand whose value is known.
    Id known;
    bool is_known_first;
  };
  SymbolId extent;
  std::vector<Step> steps;
};

/// Empty unless exactly one extent is unknown, and is only added to, subtracted and multiplied.
std::optional<Inversion> invert_extent(const KernelData& kernel, Id expression,
                                       const std::function<bool(SymbolId)>& is_known);

/// Gathers a kernel's scalars and extents from its arguments, and checks that they agree. Every
/// misfit is an `ArgumentError` that names both sides.
class SizeBinder {
 public:
  explicit SizeBinder(const KernelData& kernel);

  /// Binds a scalar or extent. One component serves for all.
  void bind_scalar(SymbolId scalar, std::span<const Literal> components);
  /// Checks an array's type and rank, and binds the extents that it names. `shape` must outlive
  /// the binder.
  void bind_array(SymbolId array, Type element, std::span<const i64> shape);

  /// Checks that nothing is unbound, and that the extents that are expressions agree.
  void finish();

  /// The shape that an array must have, after `finish`.
  [[nodiscard]] Shape shape_of(SymbolId array) const {
    return shape_given(kernel_, array, scalars_);
  }
  /// By `Symbol::slot`. What is not bound has no type.
  [[nodiscard]] std::vector<Constant>& scalars() { return scalars_; }

 private:
  struct Source {
    /// The array that gave an extent its value, or the extent itself.
    SymbolId from = SymbolId::none;
    std::span<const i64> shape;
  };

  void bind_extent(SymbolId extent, i64 value, SymbolId from);
  bool solve_for_extent(SymbolId array, std::size_t dimension);

  const KernelData& kernel_;
  std::vector<Constant> scalars_;
  PerSymbol<Source> sources_;
};

}  // namespace fetchop
