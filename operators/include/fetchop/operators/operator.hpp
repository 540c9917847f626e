#pragma once

#include <map>

#include "fetchop/runtime/queue.hpp"

namespace fetchop {

namespace detail {
struct Definition;
}

/// What an operator does with one of its arguments.
enum class Access : u8 {
  scalar,
  read,
  write,   ///< it sets every element
  update,  ///< it keeps the contents, and may read and write them
  reduce,  ///< it only combines values into the elements, in any order
};

struct Port {
  /// How an engine can give each task an array of its own, and combine them afterwards.
  struct Reduction {
    AtomicOp merge;
    /// Of each component.
    Constant identity;
  };

  std::string name;
  Type type;
  /// As `.fop` spells them: `n`, `256`, `bins + 1`.
  std::vector<std::string> extents;
  Access access;
  /// A launch gives it its initial value, and so needs none from the caller.
  bool is_output;
  std::optional<Reduction> reduction;
};

/// What an operator's author knows of its ports, beyond their types.
struct PortTraits {
  /// These hold keys or indices. A launch takes arrays of either signedness for them, and a graph
  /// inputs of any integer type.
  std::vector<std::string> indices{};
  /// Each item adds at most one to these outputs. A launch with more items than their type can
  /// count is refused.
  std::vector<std::string> counts{};
  /// Only the first rows of each of these outputs are results, as many as the output of one integer
  /// that it is paired with says. Later operators of a graph run over those rows alone.
  std::map<std::string, std::string> lengths{};
};

/// A kernel, a library call or a finished `Graph`, with all that an engine needs to schedule it. It
/// is immutable, cheap to copy, and safe to launch from many threads and on many queues.
class Operator {
 public:
  explicit Operator(const Kernel& kernel, Ordering ordering = Ordering::as_launched);
  explicit Operator(std::shared_ptr<const detail::Definition> definition)
      : definition_{std::move(definition)} {}

  [[nodiscard]] const std::string& name() const;
  /// In the order in which a launch takes them.
  [[nodiscard]] const std::vector<Port>& ports() const;
  [[nodiscard]] const Port& port(std::string_view port_name) const;
  [[nodiscard]] Operator with(const PortTraits& traits) const;

  using Shapes = std::map<std::string, Shape, std::less<>>;
  /// The shape of every array, from those of some and from the extents and integers in `sizes`,
  /// which go by name.
  [[nodiscard]] Shapes infer_shapes(const Shapes& known,
                                    const std::vector<Argument>& sizes = {}) const;

  /// As `Queue::launch`. `keep_outputs` keeps only those that are reduced into.
  Event launch(Queue& queue, const std::vector<Argument>& arguments,
               const LaunchOptions& options = {}, Here where = Here::current()) const;
  /// Compiles what that launch would run, and allocates its intermediate arrays.
  void prepare(Queue& queue, const std::vector<Argument>& arguments,
               const LaunchOptions& options = {}) const;
  /// The strategies that each kernel of that launch would use, and why.
  std::string explain(Queue& queue, const std::vector<Argument>& arguments,
                      const LaunchOptions& options = {}) const;
  /// Launches with new arrays for the outputs, and returns those. `arguments` leaves them out.
  std::vector<AnyArray> operator()(Queue& queue, const std::vector<Argument>& arguments,
                                   const LaunchOptions& options = {},
                                   Here where = Here::current()) const;

  /// What a launch runs.
  [[nodiscard]] const Program& program() const;
  /// The kernels of its steps, in order. A library call is shown as the kernel that it stands for.
  [[nodiscard]] std::vector<Kernel> kernels() const;
  /// The same as a Graphviz graph.
  [[nodiscard]] std::string dot() const;

  [[nodiscard]] const detail::Definition& definition() const { return *definition_; }

 private:
  std::shared_ptr<const detail::Definition> definition_;
};

/// `(out cells)`: sets each component of each element to `value`.
Operator fill_operator(Type element, std::size_t rank, Constant value);
/// `(inout into, in from)`: combines the elements of two arrays. It takes accumulators too.
Operator merge_operator(Type element, std::size_t rank, AtomicOp merge);

}  // namespace fetchop
