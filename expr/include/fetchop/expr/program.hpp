#pragma once

#include <string>
#include <variant>
#include <vector>

#include "fetchop/expr/kernel.hpp"

namespace fetchop {

/// What a kernel asks of the order of its items, whatever the launch's options are.
enum class Ordering : u8 {
  as_launched,
  by_index,    ///< as with `ordered_tickets`
  irrelevant,  ///< its author knows that the operator's result is the same in any order
};

/// The runtime defines it, in `routine.hpp`.
struct Routine;

/// A library's way of doing what a kernel does. The kernel runs where the library declines.
struct LibraryCall {
  /// The name of one of the kernel's parameters, or a number.
  using Operand = std::variant<std::string, Constant>;

  /// Another call, which adds to the gradient of one operand.
  struct Adjoint {
    Kernel kernel;
    std::shared_ptr<const LibraryCall> call;
    /// The number of the operand that each of its parameters takes. The result stands for its
    /// seed, and the operand that is differentiated for its gradient.
    std::vector<std::size_t> operands;
  };

  std::string library;
  std::shared_ptr<const Routine> routine;
  /// In the order in which the routine takes them. The last is its result.
  std::vector<Operand> operands;
  /// One for each operand but the result. Without them, the kernel is differentiated.
  std::vector<Adjoint> adjoints{};
};

/// Steps that run in order over shared arrays. An operator, each half of a gradient, and the
/// lowered form of one kernel are all programs.
struct Program {
  /// A launch of a source kernel or of a lowered one, or a call of a library.
  struct Step {
    std::string name;
    Kernel kernel;
    /// The signature's symbol that each of the kernel's stands for. An extent that stands for none
    /// is taken from the arrays. Empty where the ids are the same, as in a lowered program.
    PerSymbol<SymbolId> bindings{};
    Ordering ordering = Ordering::as_launched;
    std::shared_ptr<const LibraryCall> call{};

    [[nodiscard]] bool has_signatures_ids() const { return bindings.size() == 0; }
    [[nodiscard]] SymbolId binding(SymbolId own) const {
      return has_signatures_ids() ? own : bindings[own];
    }
    /// The number of work-groups of a lowered step, as a node of its kernel: a constant, or the
    /// `parameter` of a derived scalar. A step that has no groups is skipped.
    [[nodiscard]] const Node& group_count() const;
  };

  /// Declares the parameters and the temporaries, and computes their sizes. Its body is never run.
  /// The temporaries are its `Role::scratch` arrays, which hold nothing until a step sets them.
  Kernel signature;
  std::vector<Step> steps{};

  /// Binds each step's parameters and extents to the signature's symbols of the same names.
  void bind_by_name();
};

/// The signature, and then each step's kernel under a line `step NAME`. Between the two, a source
/// step has a line for its renamed symbols, its ordering and its library call, if it has them.
std::string to_text(const Program& program);

}  // namespace fetchop
