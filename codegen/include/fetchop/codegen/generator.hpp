#pragma once

#include <map>
#include <memory>
#include <string>

#include "fetchop/codegen/options.hpp"
#include "fetchop/codegen/plan.hpp"
#include "fetchop/codegen/target.hpp"
#include "fetchop/compiler/analysis/effects.hpp"

namespace fetchop {

/// The arguments of one launch, as far as the choice of code depends on them.
struct LaunchArguments {
  /// The extents and scalars, by `Symbol::slot`.
  std::vector<Constant> scalars;
  PerSymbol<Layout> layouts;
  /// The most scalars that any argument reaches into its buffer.
  i64 reach = 0;
  /// How many scalars of its buffer an array spans, where it is jagged or its cells may repeat.
  std::map<SymbolId, i64> spans{};
  /// What the caller has taken of the scratch budget already.
  i64 scratch_in_use = 0;

  bool operator==(const LaunchArguments&) const = default;
};

/// What stands in for an array while the items run. A last stage brings it into the array.
enum class Shadowing : u8 {
  none,
  limbs,    ///< integers that hold a float sum exactly
  singles,  ///< a sum in `f32`
  doubles,  ///< a sum in `f64`
  stamps,   ///< each value with the number of the item that stored it, of which the highest wins
};

/// How a strategy keeps a float sum from drifting as it takes operand after operand.
enum class Summation : u8 {
  plain,        ///< no accumulator takes enough operands to drift
  wide,         ///< the accumulators are `f64`
  compensated,  ///< each accumulator carries its rounding error along
  spilled,      ///< now and then an accumulator is emptied into a table of compensated sums
};

/// All that shapes the code. Many sizes share one variant, so a new size is seldom a new compile.
struct Variant {
  struct Array {
    Layout layout;
    Strategy strategy = Strategy::direct;
    /// It needs only a little local memory, and leaves the rest to larger arrays.
    bool has_small_tile = false;
    /// Its cells get so many updates of `min`, `max`, `and` or `or` that few change anything.
    bool settles = false;
    Shadowing shadowing = Shadowing::none;
    Summation summation = Summation::plain;
    /// Where loops decide how many updates there are, the table for spills has 2^this slots.
    int spill_bits = 0;
    bool operator==(const Array&) const = default;
  };

  PerSymbol<Array> arrays;
  /// One work-item does everything.
  bool serial = false;
  /// Every size and offset is below 2^30, and index arithmetic is 32 bits wide.
  bool narrow = false;
  /// Local copies hold a part of their array at a time.
  bool windowed = false;
  /// The most bits that an operand of an exact sum adds to one limb; 0 if no sum is exact.
  int piece_bits = 0;

  bool operator==(const Variant&) const = default;
};

class Forms;

/// Generates code for one kernel on one target. It analyses once, so that choosing a variant is
/// cheap enough for every launch. Its functions are safe to call from many threads.
class Generator {
 public:
  Generator(const Kernel& kernel, const Target& target, const CompileOptions& options = {});

  [[nodiscard]] const KernelData& kernel() const;
  [[nodiscard]] const ArrayEffects& effects(SymbolId array) const;
  /// The most scratch that a launch may use, in bytes.
  [[nodiscard]] i64 scratch_budget() const;
  /// Whether each item owns its element of both arrays, if they are one view.
  [[nodiscard]] bool items_own_both(SymbolId a, SymbolId b) const;

  /// Throws an `ArgumentError` for an extent or bound that is negative or too large, and a
  /// `KernelError` for a dependence on order that the options rule out.
  [[nodiscard]] Variant choose(const LaunchArguments& situation) const;
  /// Throws a `CapabilityError` if the target cannot run the kernel.
  [[nodiscard]] Plan plan(const Variant& variant) const;
  /// Throws what `plan` would for a missing extension or too little memory, and generates nothing.
  void require_capabilities(const Variant& variant) const;
  /// For each atomic: its strategy, why, and what stood in the way of a faster one.
  [[nodiscard]] std::string explain(const LaunchArguments& situation) const;

 private:
  std::shared_ptr<const Forms> forms_;
};

/// What to generate for when there are no arguments. Sizes that are left out are taken to be many
/// items and few cells, and arrays to be dense.
struct Assumptions {
  /// An extent or a scalar.
  struct Size {
    template <ElementType T>
    Size(const T& value) : components{literals_of(value)} {}
    explicit Size(std::vector<Literal> given) : components{std::move(given)} {}

    std::vector<Literal> components;
  };

  std::map<std::string, Size, std::less<>> sizes{};
  std::map<std::string, Layout, std::less<>> layouts{};
};

Plan generate(const Kernel& kernel, const Target& target, const CompileOptions& options = {},
              const Assumptions& assumptions = {});
std::string explain(const Kernel& kernel, const Target& target, const CompileOptions& options = {},
                    const Assumptions& assumptions = {});

}  // namespace fetchop
