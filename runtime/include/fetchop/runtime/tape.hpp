#pragma once

#include "fetchop/codegen/grad.hpp"
#include "fetchop/runtime/arguments.hpp"
#include "fetchop/runtime/chain.hpp"
#include "fetchop/runtime/queue.hpp"

namespace fetchop {

/// The arrays that a backward pass reads again, in place of keeping a copy.
class SavedInputs {
 public:
  void add(const std::string& name) { watches_.try_emplace(name); }
  /// Call after each forward pass.
  void watch(const NamedArguments& arguments);
  /// Throws an `ArgumentError` if one has been written since.
  void require_unchanged(const KernelData& kernel) const;

 private:
  std::map<std::string, std::optional<WriteWatch>> watches_;
};

/// A `Gradient` with its arguments, and the arrays that its forward kernels save to. Both
/// directions can run many times, and allocate nothing.
class Tape {
 public:
  /// The arguments are those of the kernel itself.
  Tape(Queue queue, Gradient gradient, const std::vector<Argument>& arguments);

  Event forward(const LaunchOptions& options = {});
  /// Takes the gradients of the written arrays back through the last `forward`, and adds the
  /// results into `gradients`. Both lists go by the names of the kernel's parameters. The seeds are
  /// only read. Throws an `ArgumentError` if an input that it needs has been written since.
  Event backward(const std::vector<Argument>& seeds, const std::vector<Argument>& gradients,
                 const LaunchOptions& options = {});

  /// These compile what `forward` and `backward` would run, and throw what they would refuse.
  void prepare_forward(const LaunchOptions& options = {});
  void prepare_backward(const std::vector<Argument>& seeds, const std::vector<Argument>& gradients,
                        const LaunchOptions& options = {});

 private:
  void require_recoverable_inputs() const;
  void begin_backward(const std::vector<Argument>& seeds, const std::vector<Argument>& gradients);
  void bind(const std::vector<Gradient::Port>& ports, const std::vector<Argument>& given,
            std::string_view what);
  void prepare(std::span<const Kernel> steps, const LaunchOptions& options);
  Event run(const std::vector<Kernel>& steps, const LaunchOptions& options);

  Queue queue_;
  Gradient gradient_;
  NamedArguments arguments_;
  Chain chain_;
  SavedInputs saved_;
};

/// The array that `given` has for each of the parameters that `names` lists. Throws an
/// `ArgumentError` unless it has those alone, each fit to be the `what` of its argument.
std::vector<AnyArray> match_gradients(const KernelData& kernel, const NamedArguments& arguments,
                                      const std::vector<std::string>& names,
                                      const std::vector<Argument>& given, std::string_view what);

}  // namespace fetchop
