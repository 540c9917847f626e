#pragma once

#include "fetchop/codegen/grad.hpp"
#include "fetchop/runtime/queue.hpp"

namespace fetchop {

/// A `Gradient` with its arguments, and the temporaries that its forward half saves to. Both
/// directions can run many times, and allocate nothing. Copies share all that.
class Tape {
 public:
  /// The arguments are those of the kernel or program itself.
  Tape(Queue queue, Gradient gradient, const std::vector<Argument>& arguments);

  Event forward(const LaunchOptions& options = {}, Here where = Here::current());
  /// Takes the gradients of the written arrays back through the last `forward`, and adds the
  /// results into `gradients`. Both lists go by the names of the kernel's parameters. The seeds are
  /// only read. Throws an `ArgumentError` if an array that it needs has been written since.
  Event backward(const std::vector<Argument>& seeds, const std::vector<Argument>& gradients,
                 const LaunchOptions& options = {}, Here where = Here::current());

 private:
  class Recording;
  std::shared_ptr<Recording> recording_;
};

}  // namespace fetchop
