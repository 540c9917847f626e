#pragma once

#include "fetchop/codegen/grad.hpp"
#include "fetchop/runtime/arguments.hpp"
#include "fetchop/runtime/queue.hpp"

namespace fetchop {

/// A `Gradient` with its arguments, and the arrays that its forward kernels save to. Both
/// directions can run many times, and allocate nothing.
class Tape {
 public:
  /// The arguments are those of the kernel itself.
  Tape(Queue queue, Gradient gradient, const std::vector<Argument>& arguments);

  Event forward(const LaunchOptions& options = {});
  /// Takes the gradients of the written arrays back through the last `forward`, and adds the
  /// results into `gradients`. Both lists go by the names of the kernel's parameters. The seeds are
  /// only read, and the `in` arrays must be as `forward` saw them.
  Event backward(const std::vector<Argument>& seeds, const std::vector<Argument>& gradients,
                 const LaunchOptions& options = {});

 private:
  void require_recoverable_inputs() const;
  void bind(const std::vector<Gradient::Port>& ports, const std::vector<Argument>& given,
            std::string_view what);
  Event run(const std::vector<Kernel>& steps, LaunchOptions options);

  Queue queue_;
  Gradient gradient_;
  NamedArguments arguments_;
  /// The runs share their arrays, so each starts after the one before.
  std::optional<Event> last_;
};

}  // namespace fetchop
