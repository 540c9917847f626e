// Writes the bodies of a group's nodes one after another into one kernel. An array that passes
// between them becomes variables, and reaches memory only if something else needs it.

#include "fusion.hpp"

#include <algorithm>

#include "fetchop/compiler/parameters.hpp"

namespace fetchop::detail {
namespace {

class Fuser {
 public:
  Fuser(const GraphState& graph, const Group& group)
      : graph_{graph}, ir_{*graph.ir}, group_{group} {
    for (const GraphNode* node : group) {
      for (const auto& [array, use] : node->uses) {
        Shared& shared = arrays_[array];
        ++shared.users;
        shared.is_written = shared.is_written || use.writes;
        if (use.made != nullptr) shared.made = use.made;
      }
    }
  }

  Kernel run(const std::string& name, const std::function<bool(SymbolId)>& is_seen_elsewhere) {
    for (const auto& [array, shared] : arrays_) {
      Symbol& symbol = ir_.edit(array);
      symbol.role = shared.made != nullptr ? Role::out : shared.is_written ? Role::inout : Role::in;
      symbol.contents = shared.made != nullptr ? shared.made->contents : std::vector<Constant>{};
      symbol.may_stay_unset = shared.made != nullptr && may_stay_unset(array, *shared.made);
      symbol.counts_items = shared.made != nullptr && shared.made->counts_items;
    }
    std::vector<Copy> copies;
    for (const GraphNode* node : group_) copy_prelude(copies.emplace_back(*node));
    copy(copies.front(), {copies.front().kernel.launch, copies.front().kernel.body().first});
    const std::vector<Id> axes = ir_.kernel().axes;

    for (auto& [array, shared] : arrays_) {
      if (!shared.is_passed_on()) continue;
      Term first{ir_.kernel()[array].type};
      for (std::size_t at = 0; at < first.type.components(); ++at)
        first.parts[at] = ir_.constant(shared.made->contents[at]);
      shared.variables = term::variable(ir_, first);
      term::name(ir_, shared.variables, ir_.kernel()[array].name + "_own");
    }
    for (Copy& member : copies) copy_body(member, axes);
    for (const auto& [array, shared] : arrays_) {
      if (!shared.is_passed_on() || !is_seen_elsewhere(array)) continue;
      const Term last = term::load(ir_, shared.variables);
      term::store(ir_, term::address(ir_, array, axes), last);
    }
    ir_.end();
    return with_tight_parameters(ir_.finish_as_source(name), [&](SymbolId id) {
      return arrays_.contains(id) && (!arrays_.at(id).is_passed_on() || is_seen_elsewhere(id));
    });
  }

 private:
  struct Shared {
    int users = 0;
    bool is_written = false;
    const Symbol* made = nullptr;
    Term variables{};

    [[nodiscard]] bool is_passed_on() const { return users > 1 && is_written; }
  };

  /// One node on its way into the kernel.
  struct Copy {
    explicit Copy(const GraphNode& of)
        : node{of},
          kernel{*of.step.kernel},
          images(kernel.nodes.size(), Id::none),
          symbols(kernel.symbols.size(), SymbolId::none) {}

    const GraphNode& node;
    const KernelData& kernel;
    PerNode<Id> images;
    PerNode<Id> prelude_in_use{};
    bool sees_lengths = false;
    PerSymbol<SymbolId> symbols;
    /// What `return` leaves, if other nodes follow.
    Id block = Id::none;
  };

  /// An intermediate array's buffer holds what earlier launches have left. Only the ready-made
  /// operators, which have no lines, are known to store all that will be read.
  [[nodiscard]] bool may_stay_unset(SymbolId array, const Symbol& own) const {
    return own.may_stay_unset &&
           (graph_.is_port(array) ? !graph_.lengths.contains(array) : own.position.line == 0);
  }

  void at(const Copy& member, Position position) {
    if (position.line == 0) return ir_.at(member.node.added_at);
    ir_.at(member.kernel.locate(position));
  }

  /// Loaded once, before the launch.
  Id length(SymbolId array) {
    if (!lengths_.contains(array)) {
      const Id element = ir_.address(array, std::array{ir_.literal(0, Scalar::i64)});
      lengths_[array] = ir_.convert(Scalar::i64, ir_.load(element));
    }
    return lengths_[array];
  }

  void copy_prelude(Copy& member) {
    const KernelData& kernel = member.kernel;
    for (const SymbolId id : kernel.symbols.keys()) {
      const Symbol& own = kernel[id];
      if (own.is_array_parameter()) member.symbols[id] = member.node.binding_of(id).array;
      if (own.monoid) ir_.set_monoid(member.symbols[id], own.monoid);
      if (own.is_bindable()) continue;
      at(member, own.position);
      const SymbolId declared = ir_.add_symbol(own.name, own.role, own.type);
      std::vector<Id> extents;
      for (const Id extent : std::span{own.extents}.first(own.rank()))
        extents.push_back(ir_.constant(kernel[extent].constant()));
      ir_.set_extents(declared, extents);
      ir_.edit(declared).contents = own.contents;
      member.symbols[id] = declared;
    }
    // The launch covers whole extents, but the body sees only the part of each that is in use.
    member.sees_lengths = true;
    copy(member, kernel.prelude());
    member.prelude_in_use = member.images;
    member.sees_lengths = false;
    const auto has_length = [](const auto& entry) { return !entry.second.lengths.empty(); };
    if (std::ranges::any_of(*member.node.bindings, has_length)) copy(member, kernel.prelude());
    for (const auto& [array, lengths] : member.node.partial_inputs) {
      for (const std::optional<SymbolId> count : lengths) {
        if (count) length(*count);
      }
    }
  }

  void copy_body(Copy& member, std::span<const Id> axes) {
    const KernelData& kernel = member.kernel;
    const PerNode<Id> whole = std::exchange(member.images, member.prelude_in_use);
    const auto is_shortened = [&](Id axis) {
      return member.images[kernel[axis][0]] != whole[kernel[axis][0]];
    };
    for (std::size_t at = 0; at < axes.size(); ++at) member.images[kernel.axes[at]] = axes[at];
    const bool returns = std::ranges::count(kernel.nodes, Op::return_, &Node::op) > 0 ||
                         std::ranges::any_of(kernel.axes, is_shortened);
    if (returns && group_.size() > 1) member.block = ir_.begin_block();
    for (const Id axis : kernel.axes) {
      if (!is_shortened(axis)) continue;
      ir_.begin_if(ir_.apply(Op::ge, {member.images[axis], member.images[kernel[axis][0]]}));
      translate(member, Node::make(Op::return_));
      ir_.end();
    }
    copy(member, kernel.body());
    if (member.block != Id::none) ir_.end();
  }

  void copy(Copy& member, Keys<Id> nodes) {
    for (const Id id : nodes) {
      const Node& old = member.kernel[id];
      at(member, old.position);
      const Id image = member.images[id] = translate(member, old);
      if (old.name != 0 && image != Id::none) ir_.name(image, member.kernel.names[old.name]);
    }
  }

  Id scalar(const Copy& member, const Node& parameter) {
    const NameBinding& binding = member.node.binding_of(parameter.symbol);
    Id value = binding.values[parameter.detail];
    for (const SymbolId count : binding.lengths)
      value = member.sees_lengths ? ir_.apply(Op::min, {length(count), value}) : value;
    return value;
  }

  /// An index beyond the part of an array that is in use is a fault.
  void keep_to_used_part(const Copy& member, Node& address) {
    const auto lengths = member.node.partial_inputs.find(address.symbol);
    for (std::size_t at = 0; lengths != member.node.partial_inputs.end() && at < max_rank; ++at) {
      // The check stands alone, so that analyses still see the index for what it is.
      if (lengths->second[at]) ir_.apply(Op::bounded, {address[at], length(*lengths->second[at])});
    }
  }

  /// An array of keys may have another integer type than its operator declares.
  Id as_declared(Scalar declared, Id loaded) {
    if (bytes_of(ir_.type(loaded)) > bytes_of(declared))
      loaded =
          ir_.apply(Op::bounded,
                    {loaded, ir_.literal(Constant::highest(declared).integer() + 1, Scalar::i64)});
    return ir_.convert(declared, loaded);
  }

  Id translate(const Copy& member, Node node) {
    if (node.op == Op::parameter) return scalar(member, node);
    if (node.op == Op::return_ && member.block != Id::none) {
      ir_.leave(member.block);
      return Id::none;
    }
    for (Id& slot : node.slots) slot = slot == Id::none ? slot : member.images[slot];
    if (node.symbol != SymbolId::none) node.symbol = member.symbols[node.symbol];
    node.name = 0;

    // The kernel marks its sizes again, and then finds them among the graph's.
    node.exact = false;
    if (node.op == Op::address && arrays_.contains(node.symbol)) {
      keep_to_used_part(member, node);
      node.type = ir_.kernel()[node.symbol].type.scalar;
      if (arrays_[node.symbol].is_passed_on()) return variable_at(node);
    }
    if (node.op == Op::load && ir_.type(node[0]) != node.type) {
      const bool is_variable = ir_.kernel()[node[0]].op == Op::variable;
      return as_declared(node.type, is_variable ? ir_.read(node[0]) : ir_.load(node[0]));
    }
    if (!is_access(node.op) || ir_.kernel()[node[0]].op != Op::variable) return ir_.append(node);
    const Id old = node.op == Op::store ? Id::none : ir_.read(node[0]);
    if (node.op == Op::store) ir_.assign(node[0], node[1]);
    if (node.op == Op::atomic) {
      const Id operand = node[1] != Id::none ? node[1] : ir_.literal(1, node.type);
      ir_.assign(node[0], ir_.apply(info(node.atomic()).plain, {old, operand}));
    }
    return old;
  }

  Id variable_at(const Node& address) {
    const Term& variables = arrays_[address.symbol].variables;
    return term::entry(ir_, variables, address.operands().last(variables.type.rank()))[0];
  }

  const GraphState& graph_;
  IrBuilder ir_;
  const Group& group_;
  std::map<SymbolId, Shared> arrays_;
  std::map<SymbolId, Id> lengths_;
};

/// A library can be given only what the host has as it stands.
std::optional<LibraryCall::Operand> operand_for(const KernelData& graph,
                                                const NameBinding& binding) {
  if (binding.array != SymbolId::none) return graph[binding.array].name;
  const Node& value = graph[binding.values.front()];
  if (value.op == Op::constant) return value.constant();
  if (value.op == Op::parameter && graph[value.symbol].type.rank() == 0)
    return graph[value.symbol].name;
  return std::nullopt;
}

/// The node's library call in the graph's names, or null.
std::shared_ptr<const LibraryCall> call_for(const KernelData& graph, const GraphNode& node) {
  if (!node.step.call) return nullptr;
  LibraryCall call = *node.step.call;
  for (LibraryCall::Operand& operand : call.operands) {
    const auto* const own = std::get_if<std::string>(&operand);
    const auto given = own != nullptr ? operand_for(graph, node.bindings->at(*own)) : operand;
    if (!given) return nullptr;
    operand = *given;
  }
  return std::make_shared<const LibraryCall>(std::move(call));
}

}  // namespace

Program::Step fuse_group(const GraphState& graph, const Group& group, const std::string& name,
                         const std::function<bool(SymbolId)>& is_seen_elsewhere) {
  const GraphNode& first = *group.front();
  Program::Step step{.name = {},
                     .kernel = Fuser{graph, group}.run(name, is_seen_elsewhere),
                     .ordering = first.step.ordering,
                     .call = call_for(graph.ir->kernel(), first)};
  for (const GraphNode* node : group) {
    step.name += (node == &first ? "" : " + ") + node->step.name;
    if (node->takes_tickets) step.ordering = node->step.ordering;
  }
  return step;
}

}  // namespace fetchop::detail
