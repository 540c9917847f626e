#pragma once

#include "fetchop/operators/operator.hpp"
#include "fetchop/runtime/tape.hpp"

namespace fetchop {

/// The `Tape` of an operator. It keeps every intermediate array, and a gradient for each.
class OperatorTape : public Tape {
 public:
  /// `wrt` and `of` name ports, as for `grad`. Throws a `KernelError` if a step on a path between
  /// them has no gradient.
  OperatorTape(const Queue& queue, const Operator& op, const std::vector<Argument>& arguments,
               const std::vector<std::string>& wrt = {}, const std::vector<std::string>& of = {})
      : Tape{queue, grad(op.program(), wrt, of), arguments} {}
};

}  // namespace fetchop
