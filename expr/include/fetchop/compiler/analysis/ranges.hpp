#pragma once

#include <limits>

#include "fetchop/expr/kernel.hpp"

namespace fetchop {

/// The integers from `low` to `high`, both included. The limits of `i64` stand for "unbounded",
/// which also covers the upper half of `u64`.
struct Interval {
  static constexpr i64 infinity = std::numeric_limits<i64>::max();
  static constexpr i64 minus_infinity = std::numeric_limits<i64>::min();

  i64 low = minus_infinity;
  i64 high = infinity;

  static Interval of(Scalar type);

  [[nodiscard]] bool is_bounded() const { return low != minus_infinity && high != infinity; }
  [[nodiscard]] bool contains(i64 value) const { return low <= value && value <= high; }
  /// Whether every member is certainly a value of `type`.
  [[nodiscard]] bool fits(Scalar type) const;

  friend Interval operator+(Interval a, Interval b);
  friend Interval operator*(Interval a, Interval b);
  Interval operator-() const { return *this * Interval{-1, -1}; }
};

/// Bounds on each integer value, found in one pass.
class Ranges {
 public:
  /// No extent or launch bound exceeds `extent_limit`.
  explicit Ranges(const KernelData& kernel, i64 extent_limit = max_extent);

  [[nodiscard]] const KernelData& kernel() const { return kernel_; }
  Interval operator[](Id id) const { return intervals_[id]; }

  /// Whether the node's value is the mathematical result, with no wrapping. For a loop, whether
  /// its counter can be stepped without overflow, and the step is positive or a constant.
  [[nodiscard]] bool is_exact(Id id) const { return exact_[id]; }

 private:
  [[nodiscard]] std::optional<Interval> unwrapped(const Node& node) const;
  [[nodiscard]] Interval counter(const Node& loop) const;

  const KernelData& kernel_;
  i64 extent_limit_;
  PerNode<Interval> intervals_;
  PerNode<bool> exact_;
};

}  // namespace fetchop
