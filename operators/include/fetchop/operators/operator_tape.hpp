#pragma once

#include "fetchop/operators/operator.hpp"

namespace fetchop {

/// What a `Tape` is to a kernel. It keeps every intermediate array, and a gradient for each.
class OperatorTape {
 public:
  /// `wrt` and `of` name ports, as for `grad`. Throws a `KernelError` if a step on a path between
  /// them has no gradient.
  OperatorTape(const Queue& queue, const Operator& op, const std::vector<Argument>& arguments,
               const std::vector<std::string>& wrt = {}, const std::vector<std::string>& of = {});
  OperatorTape(OperatorTape&& other) noexcept;
  OperatorTape& operator=(OperatorTape&& other) noexcept;
  ~OperatorTape();

  Event forward(const LaunchOptions& options = {}, Here where = Here::current());
  /// As `Tape::backward`. An output that a later step reads counts as an input.
  Event backward(const std::vector<Argument>& seeds, const std::vector<Argument>& gradients,
                 const LaunchOptions& options = {}, Here where = Here::current());

 private:
  class Recording;
  std::unique_ptr<Recording> recording_;
};

}  // namespace fetchop
