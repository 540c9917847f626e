#pragma once

#include <map>
#include <string>
#include <vector>

#include "fetchop/expr/program.hpp"

namespace fetchop {

/// A kernel or a program, and its reverse-mode adjoint, as ordinary kernels. A `Tape` runs them.
struct Gradient {
  /// One direction's program, which also reads as the list of its kernels.
  struct Half {
    struct Iterator {
      using value_type = Kernel;
      using difference_type = std::ptrdiff_t;

      std::vector<Program::Step>::const_iterator step;

      const Kernel& operator*() const { return step->kernel; }
      Iterator& operator++() { return *this = {step + 1}; }
      Iterator operator++(int) { return {step++}; }
      bool operator==(const Iterator&) const = default;
    };

    Program program;

    [[nodiscard]] Iterator begin() const { return {program.steps.begin()}; }
    [[nodiscard]] Iterator end() const { return {program.steps.end()}; }
    [[nodiscard]] std::size_t size() const { return program.steps.size(); }
    [[nodiscard]] bool empty() const { return program.steps.empty(); }
    [[nodiscard]] const Kernel& front() const { return program.steps.front().kernel; }
    [[nodiscard]] const Kernel& back() const { return program.steps.back().kernel; }
    const Kernel& operator[](std::size_t step) const { return program.steps[step].kernel; }
  };

  /// The array for one of the kernel's parameters.
  struct Port {
    std::string name;
    /// What the adjoint calls it.
    std::string parameter;
  };

  /// An array through which the gradient is right only if distinct indices are distinct cells.
  struct DistinctCells {
    SymbolId array;
    /// What to throw for an argument in another layout.
    ArgumentError refusal;
  };

  /// The kernel that was differentiated, or the signature of the program.
  Kernel kernel;
  /// Does what `kernel` does, and saves in temporaries what the adjoint needs.
  Half forward;
  /// Reads `seeds` and adds into `gradients`.
  Half adjoint;
  /// The gradients of written arrays.
  std::vector<Port> seeds{};
  /// Of an `inout` array, that of its initial contents. Of a scalar, an array of one element.
  std::vector<Port> gradients{};
  /// For a temporary that mirrors the cells of another array, that array. Two indices must be one
  /// cell in the temporary wherever they are in its model.
  std::map<SymbolId, SymbolId> models{};
  std::vector<DistinctCells> needs_distinct_cells{};

  /// Both halves have this one. It starts with the symbols of `kernel`, under the same ids.
  [[nodiscard]] const KernelData& signature() const { return *forward.program.signature; }
};

/// Differentiates the written arrays `of` with respect to the arrays and scalars `wrt`. An empty
/// list stands for all that hold floats. Throws a `KernelError` at a form that has no gradient.
Gradient grad(const Kernel& kernel, const std::vector<std::string>& wrt = {},
              const std::vector<std::string>& of = {});
/// The same through all steps of a program of source kernels. Only the steps on a path from `wrt`
/// to `of` need to have a gradient.
Gradient grad(const Program& program, const std::vector<std::string>& wrt = {},
              const std::vector<std::string>& of = {});

}  // namespace fetchop
