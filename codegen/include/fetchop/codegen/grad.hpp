#pragma once

#include <string>
#include <vector>

#include "fetchop/expr/kernel.hpp"

namespace fetchop {

/// A kernel and its reverse-mode adjoint, as ordinary kernels whose parameters are matched by name.
/// A `Tape` runs them.
struct Gradient {
  /// The array for one of the kernel's parameters.
  struct Port {
    std::string name;
    /// What the adjoint calls it.
    std::string parameter;
  };
  /// An array that only these kernels see.
  struct Temporary {
    std::string name;
    Scalar type;
    /// The parameter whose cells it mirrors. If empty, it is a record, whose size the forward
    /// kernels declare.
    std::string like;
  };

  Kernel kernel;
  /// Run in order, they do what `kernel` does, and save what the adjoint needs.
  std::vector<Kernel> forward{};
  /// Run in order, they read `seeds` and add into `gradients`.
  std::vector<Kernel> adjoint{};
  /// The gradients of written arrays.
  std::vector<Port> seeds{};
  /// Of an `inout` array, that of its initial contents. Of a scalar, an array of one element.
  std::vector<Port> gradients{};
  std::vector<Temporary> temporaries{};
  /// Accesses whose gradient holds only in a layout where distinct indices are distinct cells.
  std::vector<Id> needs_distinct_cells{};
};

/// The parameters that `grad` takes its list `wrt` to mean, and its list `of`.
PerSymbol<bool> gradient_inputs(const KernelData& kernel, const std::vector<std::string>& wrt);
PerSymbol<bool> gradient_outputs(const KernelData& kernel, const std::vector<std::string>& of);

/// Differentiates the written arrays `of` with respect to the arrays and scalars `wrt`. An empty
/// list stands for all that hold floats. Throws a `KernelError` at a form that has no gradient.
Gradient grad(const Kernel& kernel, const std::vector<std::string>& wrt = {},
              const std::vector<std::string>& of = {});

}  // namespace fetchop
