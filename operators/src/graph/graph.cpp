#include <fmt/format.h>

#include <algorithm>

#include "fetchop/compiler/parameters.hpp"
#include "fusion.hpp"

namespace fetchop {
namespace {

/// A kernel without a body, whose parameters are the graph's ports. Its temporaries are the other
/// arrays that the steps have.
Kernel signature_of(const detail::GraphState& graph, const std::vector<Program::Step>& steps) {
  IrBuilder ir = *graph.ir;
  ir.begin_parallel(std::array{ir.literal(0, Scalar::i64)});
  ir.end();
  KernelData kernel = *ir.finish();
  std::vector<SymbolId> kept = graph.inputs;
  kept.insert(kept.end(), graph.outputs.begin(), graph.outputs.end());
  for (const SymbolId id : kernel.symbols.keys()) {
    if (kernel[id].role == Role::extent) kept.push_back(id);
  }
  std::set<std::string_view> made;
  for (const Program::Step& step : steps) {
    for (const Symbol& symbol : step.kernel->symbols) {
      if (symbol.role == Role::out) made.insert(symbol.name);
    }
  }
  for (const SymbolId id : kernel.symbols.keys()) {
    if (graph.is_port(id) || !made.contains(kernel[id].name)) continue;
    kernel.symbols[id].role = Role::scratch;
    kernel.symbols[id].contents.clear();
    kept.push_back(id);
  }
  return with_symbols(std::move(kernel), kept);
}

std::map<std::string, detail::Lengths<std::string>> lengths_by_name(
    const detail::GraphState& graph) {
  const KernelData& kernel = graph.ir->kernel();
  std::map<std::string, detail::Lengths<std::string>> named;
  for (const auto& [array, lengths] : graph.lengths) {
    for (std::size_t at = 0; graph.is_port(array) && at < max_rank; ++at) {
      if (lengths[at]) named[kernel[array].name][at] = kernel[*lengths[at]].name;
    }
  }
  return named;
}

}  // namespace

Feed::Feed(const Argument& scalar) : value{std::vector<Literal>{}}, name{scalar.name} {
  const auto* const numbers = std::get_if<std::vector<Literal>>(&scalar.value);
  if (numbers == nullptr)
    throw ArgumentError{
        "a graph takes device arrays when it is launched; declare a port for this one"};
  value = *numbers;
}

Graph::Graph(std::string_view name, Here where)
    : state_{std::make_shared<detail::GraphState>(
          detail::GraphState{std::make_shared<IrBuilder>(name, where)})} {}

Wire Graph::array(std::string_view name, Role role, Type element, std::span<const Extent> extents,
                  Here where) {
  IrBuilder& ir = state_->ir->at(where);
  if (role != Role::in && role != Role::inout)
    ir.refuse("a graph's outputs are named with 'output'");
  state_->inputs.push_back(detail::declare_array(ir, name, role, element, extents, where));
  return {state_->ir, state_->inputs.back()};
}

detail::Handle Graph::untyped_scalar(std::string_view name, Type type, Here where) {
  IrBuilder& ir = state_->ir->at(where);
  state_->inputs.push_back(ir.add_symbol(name, Role::scalar, type));
  return {state_->ir, term::parameter(ir, state_->inputs.back())};
}

Feed Graph::scalar(std::string_view name, Type type, Here where) {
  Feed feed{0};
  feed.value = untyped_scalar(name, type, where);
  return feed;
}

Index Graph::extent(std::string_view name, Here where) {
  IrBuilder& ir = state_->ir->at(where);
  return Index{{state_->ir, term::of(ir, ir.extent(name))}};
}

Wire Graph::zeros(Type element, std::span<const Extent> extents, Here where) {
  IrBuilder& ir = *state_->ir;
  // No kernel uses this array, which only has the extents resolved.
  const SymbolId shape = detail::declare_array(
      ir, free_name(ir.kernel(), fmt::format("shape_{}", ir.kernel().symbols.size())), Role::in,
      element, extents, where);
  std::vector<Feed> sizes;
  for (std::size_t at = 0; at < extents.size(); ++at)
    sizes.push_back(named(fmt::format("n{}", at), Wire{state_->ir, shape}.extent(at, where)));
  return apply(fill_operator(element, extents.size(), Constant::zero(element.scalar)), sizes,
               where);
}

std::vector<Wire> Graph::add(const Operator& op, const std::vector<Feed>& feeds, Here where) {
  state_->ir->at(where);
  std::vector<Wire> outputs;
  for (const SymbolId array : state_->add(op.definition(), feeds))
    outputs.emplace_back(state_->ir, array);
  return outputs;
}

Wire Graph::apply(const Operator& op, const std::vector<Feed>& feeds, Here where) {
  if (const auto outputs = std::ranges::count_if(op.ports(), &Port::is_output); outputs != 1)
    state_->ir->at(where).refuse(
        fmt::format("operator '{}' has {} outputs; use 'add'", op.name(), outputs));
  return add(op, feeds, where).front();
}

void Graph::output(std::string_view name, const Wire& array, Here where) {
  IrBuilder& ir = state_->ir->at(where);
  const SymbolId symbol = state_->symbol_of(array);
  if (state_->is_port(symbol))
    ir.refuse(fmt::format("this array is the port '{}' already; to have it twice, map it",
                          ir.kernel()[symbol].name));
  ir.rename(symbol, name);
  ir.edit(symbol).label.clear();
  state_->outputs.push_back(symbol);
}

Operator Graph::finish(const GraphOptions& options, Here where) const {
  const std::vector<detail::Group> groups = form_groups(*state_, options.fuse);
  const std::string& name = state_->ir->kernel().name;
  if (groups.empty())
    state_->ir->at(where).refuse(fmt::format("graph '{}' computes nothing; name an output", name));
  std::map<SymbolId, std::pair<const detail::Group*, bool>> first_users;
  for (const detail::Group& group : groups) {
    for (const detail::GraphNode* node : group) {
      for (const auto& [array, use] : node->uses) {
        auto& [first, has_others] = first_users.try_emplace(array, &group, false).first->second;
        has_others = first != &group;
      }
    }
  }
  const std::set<SymbolId> visible = state_->visible_arrays();
  const auto is_seen_elsewhere = [&](SymbolId array) {
    return visible.contains(array) || first_users.at(array).second;
  };
  std::vector<Program::Step> steps;
  for (const detail::Group& group : groups) {
    const std::string own =
        groups.size() == 1 ? name : fmt::format("{}_{}", name, steps.size() + 1);
    steps.push_back(fuse_group(*state_, group, own, is_seen_elsewhere));
  }
  const Kernel signature = signature_of(*state_, steps);
  return Operator{std::make_shared<const detail::Definition>(Program{signature, std::move(steps)},
                                                             lengths_by_name(*state_))};
}

}  // namespace fetchop
