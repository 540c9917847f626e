#pragma once

#include <optional>
#include <span>
#include <vector>

#include "fetchop/expr/kernel.hpp"

namespace fetchop {

/// Computes a pure node on the host, with the bits that every device gives. Empty where the node
/// faults, and for functions on which devices may differ.
std::optional<Constant> evaluate(Op op, Scalar result, std::span<const Constant> operands);

/// Empty for NaN to an integer.
std::optional<Constant> convert(Scalar to, Constant value);

/// `a + b`, `a - b` or `a * b`; empty if it overflows.
std::optional<i64> exactly(Op op, i64 a, i64 b);

/// The values that a launch gives the part of a kernel before its body: extents, bounds and what
/// passes derive from them.
class HostValues {
 public:
  /// `scalars` holds the kernel's scalar components by `Symbol::slot`; derived ones are filled in.
  /// Throws an `ArgumentError` if an extent or bound overflows or divides by zero.
  HostValues(const KernelData& kernel, std::vector<Constant>& scalars);

  /// The value of an extent or a host bound.
  i64 operator[](Id id) const { return values_[id].integer(); }
  /// Whether the host knows the node's value at all.
  [[nodiscard]] bool knows(Id id) const {
    return values_.keys().contains(id) && values_[id].type() != Scalar::none;
  }

 private:
  PerNode<Constant> values_;
};

}  // namespace fetchop
