#pragma once

#include "fetchop/expr/builder.hpp"
#include "fetchop/operators/operator.hpp"

namespace fetchop {

namespace detail {
struct GraphState;
}

/// An array of a graph.
class Wire {
 public:
  Wire(std::shared_ptr<IrBuilder> ir, SymbolId symbol) : ir_{std::move(ir)}, symbol_{symbol} {}

  [[nodiscard]] Type type() const { return ir_->kernel()[symbol_].type; }
  [[nodiscard]] Index extent(std::size_t dimension, Here where = Here::current()) const {
    return Index{detail::extent_of(ir_, symbol_, dimension, where)};
  }

 private:
  friend class Graph;
  friend struct detail::GraphState;

  std::shared_ptr<IrBuilder> ir_;
  SymbolId symbol_;
};

/// What a graph passes to an operator: an array, a number, or an expression of the graph's scalars
/// and extents.
struct Feed {
  Feed(Wire array) : value{std::move(array)} {}
  template <ElementType T>
  Feed(const Value<T>& scalar) : value{scalar.handle()} {}
  template <ElementType T>
  Feed(const T& scalar) : value{literals_of(scalar)} {}
  /// From `named("bins", 256)`.
  Feed(const Argument& scalar);

  std::variant<Wire, detail::Handle, std::vector<Literal>> value;
  std::string name;
};

template <class Given>
  requires(std::same_as<Given, Wire> || DeviceValue<Given>)
Feed named(std::string name, const Given& given) {
  Feed feed{given};
  feed.name = std::move(name);
  return feed;
}

struct GraphOptions {
  /// Operators over one domain share a kernel, and pass their elements in registers.
  bool fuse = true;
};

/// Connects operators into a larger one. They mean what they would if run in the order of `add`.
/// Types and extents are checked as they are added, and a misfit throws a `KernelError`.
class Graph {
 public:
  explicit Graph(std::string_view name, Here where = Here::current());

  // Ports. A launch takes these in the order in which they are declared, and then the outputs.
  template <ElementType T>
  Wire in(std::string_view name, Extents extents, Here where = Here::current()) {
    return array(name, Role::in, type_of<T>, extents, where);
  }
  /// Operators update it in place.
  template <ElementType T>
  Wire inout(std::string_view name, Extents extents, Here where = Here::current()) {
    return array(name, Role::inout, type_of<T>, extents, where);
  }
  /// Either, for a type that is known only at run time.
  Wire array(std::string_view name, Role role, Type element, std::span<const Extent> extents,
             Here where = Here::current());
  template <ElementType T>
  Value<T> scalar(std::string_view name, Here where = Here::current()) {
    return Value<T>{untyped_scalar(name, type_of<T>, where)};
  }
  /// The same for a type that is known only at run time.
  Feed scalar(std::string_view name, Type type, Here where = Here::current());
  Index extent(std::string_view name, Here where = Here::current());

  /// A new array of zeros, for an operator to update.
  template <ElementType T>
  Wire zeros(Extents extents, Here where = Here::current()) {
    return zeros(type_of<T>, extents, where);
  }
  Wire zeros(Type element, std::span<const Extent> extents, Here where = Here::current());

  /// Returns the operator's outputs. `feeds` leaves those out, and names the extents that no array
  /// gives.
  std::vector<Wire> add(const Operator& op, const std::vector<Feed>& feeds,
                        Here where = Here::current());
  /// The same for an operator with one output.
  Wire apply(const Operator& op, const std::vector<Feed>& feeds, Here where = Here::current());

  void output(std::string_view name, const Wire& array, Here where = Here::current());

  /// Drops the operators that no output or `inout` array needs, and fuses the rest.
  [[nodiscard]] Operator finish(const GraphOptions& options = {},
                                Here where = Here::current()) const;

 private:
  detail::Handle untyped_scalar(std::string_view name, Type type, Here where);

  std::shared_ptr<detail::GraphState> state_;
};

}  // namespace fetchop
