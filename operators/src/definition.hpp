#pragma once

#include <functional>

#include "fetchop/operators/operator.hpp"
#include "fetchop/runtime/arguments.hpp"
#include "workspaces.hpp"

namespace fetchop::detail {

/// A library's way of doing what a kernel does. Arguments are in the order of that kernel's own.
struct Routine {
  using Arguments = std::vector<Argument>;

  /// Returns nothing where the library cannot take these arguments or options.
  std::function<std::optional<Event>(Queue&, const Arguments&, const LaunchOptions&)> run;
  /// If given, it takes the place of the kernel's adjoint. It returns the launch that adds what the
  /// seed of the one result gives argument number `input` into `gradient`.
  std::function<std::pair<Operator, Arguments>(const Arguments&, const AnyArray& seed,
                                               std::size_t input, const AnyArray& gradient)>
      adjoint{};
};

/// One launch of an operator. Its kernel has all the operator's scalars, and uses its names.
struct Step {
  /// The name of a port or an intermediate array, or a constant.
  using Operand = std::variant<std::string, Argument>;

  Kernel kernel;
  Ordering ordering = Ordering::as_launched;
  /// The names of the operators that were fused into it.
  std::vector<std::string> members{};
  std::shared_ptr<const Routine> routine{};
  std::vector<Operand> operands{};

  [[nodiscard]] LaunchOptions adjusted(LaunchOptions options) const;
  [[nodiscard]] Routine::Arguments routine_arguments(const NamedArguments& arguments) const;
  /// Compiles what `launch` would run, and throws what it would refuse.
  void prepare(Queue& queue, const NamedArguments& arguments, const LaunchOptions& options) const;
  Event launch(Queue& queue, const NamedArguments& arguments, const LaunchOptions& options) const;
};

/// An array that one step makes for later ones.
struct Intermediate {
  std::string name;
  /// In the first step that has it.
  std::size_t step;
  SymbolId symbol;
  /// Intermediates that are never needed at the same time share a buffer.
  std::size_t buffer;
};

/// For each dimension of an array, the array of one integer that says how much of it is in use.
template <class Array>
using Lengths = std::array<std::optional<Array>, max_rank>;

/// The options of an operator's steps, for a launch that the user has made at `call`.
LaunchOptions enclosed(LaunchOptions options, Here call);

struct Definition {
  /// `parameters` has the ports, and needs no body.
  Definition(const Kernel& parameters, std::vector<Step> all_steps,
             std::map<std::string, Lengths<std::string>> output_lengths = {});

  Kernel signature;
  std::vector<Step> steps;
  std::vector<Port> ports;
  std::vector<Intermediate> intermediates;
  std::map<std::string, Lengths<std::string>> lengths;
  mutable Workspaces workspaces;

  [[nodiscard]] const Symbol& symbol_of(const Intermediate& array) const {
    return (*steps[array.step].kernel)[array.symbol];
  }
  /// Throws an `ArgumentError` if an array that is written overlaps another. Which steps share a
  /// kernel must not decide what that would mean.
  void require_separate(const NamedArguments& arguments) const;
  /// Counts intermediate arrays of so many bytes against the scratch budget, or throws a
  /// `CapabilityError` if they do not fit.
  void charge_scratch(const Queue& queue, double bytes, LaunchOptions& options) const;
};

/// In floats, since the shape may not have been checked yet.
double bytes_in(Type element, const Shape& shape);

}  // namespace fetchop::detail
