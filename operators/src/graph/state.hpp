#pragma once

#include <set>

#include "definition.hpp"
#include "fetchop/compiler/analysis/effects.hpp"
#include "fetchop/operators/graph.hpp"
#include "fetchop/runtime/arguments.hpp"

namespace fetchop::detail {

/// What one of an operator's names stands for in a graph.
struct NameBinding {
  SymbolId array = SymbolId::none;
  /// The components of a scalar, or an extent.
  std::vector<Id> values{};
  /// For an extent: arrays of one integer, the least of which is the part of it that is in use.
  std::set<SymbolId> lengths{};
};
using NameBindings = std::map<std::string, NameBinding>;

/// One step of an operator that has been added.
struct GraphNode {
  /// How it uses one of the graph's arrays.
  struct Use {
    bool writes = false;
    /// Each item touches its own element alone, in ways that a variable can stand in for.
    bool is_elementwise = true;
    /// The node's own `out` parameter, where it makes the array.
    const Symbol* made = nullptr;
  };

  Program::Step step;
  std::shared_ptr<const NameBindings> bindings;
  /// Where it was added, which stands for the lines that a ready-made operator lacks.
  Position added_at;
  std::map<SymbolId, Use> uses{};
  /// The arrays that it is given of which only a part is in use.
  std::map<SymbolId, Lengths<SymbolId>> partial_inputs{};
  /// The bounds of its launch. Empty if it cannot share one.
  std::vector<Id> domain{};
  bool takes_tickets = false;
  /// It takes tickets, or loads from an array that it writes.
  bool reads_its_writes = false;

  [[nodiscard]] const NameBinding& binding_of(SymbolId own) const {
    return bindings->at((*step.kernel)[own].name);
  }
};

/// The graph's ports, arrays and sizes are the symbols and prelude of a kernel that is never
/// launched. Equal sizes are then the same node, and each real kernel starts as a copy.
struct GraphState {
  std::shared_ptr<IrBuilder> ir;
  std::vector<GraphNode> nodes{};
  std::vector<SymbolId> inputs{};
  std::vector<SymbolId> outputs{};
  /// Of the arrays that are only partly results, as those of `compact` are.
  std::map<SymbolId, Lengths<SymbolId>> lengths{};

  [[nodiscard]] SymbolId symbol_of(const Wire& wire) const;
  [[nodiscard]] bool is_same_size(Id one, Id other) const;
  [[nodiscard]] bool is_port(SymbolId array) const;
  /// The ports, and the lengths of the outputs, which a larger graph may need.
  [[nodiscard]] std::set<SymbolId> visible_arrays() const;
  /// Adds the operator's steps, and returns its outputs.
  std::vector<SymbolId> add(const Definition& definition, std::span<const Feed> feeds);
};

}  // namespace fetchop::detail
