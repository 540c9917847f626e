// Adding an operator: its names get their meanings, and its sizes are checked against the graph's.

#include "state.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "fetchop/expr/analysis/polynomial.hpp"
#include "fetchop/expr/parameters.hpp"
#include "fetchop/expr/text.hpp"

namespace fetchop::detail {
namespace {

bool is_elementwise(const KernelData& kernel, const Symbol& array, const ArrayEffects& effects) {
  if (array.jagged || array.rank() != kernel.axes.size()) return false;
  for (std::size_t at = 0; at < array.extents.size(); ++at) {
    const bool is_axis = at < array.rank();
    if (is_axis && array.extents[at] != kernel[kernel.axes[at]][0]) return false;
    for (const Id access : effects.accesses) {
      const Id index = kernel[kernel[access][0]][at];
      if (is_axis ? index != kernel.axes[at] : !kernel.integer(index)) return false;
    }
  }
  return std::ranges::all_of(effects.accesses, [&](Id access) {
    const Node& node = kernel[access];
    if (node.op != Op::atomic) return node.op != Op::update;
    // At a tie, atomics and plain functions share a gradient differently.
    const Op plain = info(node.atomic()).plain;
    return plain != Op::erased && plain != Op::min && plain != Op::max;
  });
}

class Instance {
 public:
  Instance(GraphState& graph, const Definition& definition)
      : graph_{graph}, ir_{*graph.ir}, definition_{definition}, signature_{*definition.signature} {}

  std::vector<SymbolId> add(std::span<const Feed> feeds) {
    const PerSymbol<const Feed*> matched = match(feeds);
    for (const SymbolId id : signature_.symbols.keys()) {
      if (matched[id] != nullptr) bind(signature_[id], *matched[id]);
    }
    for (const Symbol& symbol : signature_.symbols) {
      if (symbol.role == Role::extent && !meanings_->contains(symbol.name))
        refuse(
            fmt::format("no array gives the extent '{0}'; pass named(\"{0}\", ...)", symbol.name));
    }
    for (const SymbolId id : signature_.symbols.keys()) {
      if (matched[id] != nullptr && signature_[id].is_array_parameter()) check_extents(id);
    }
    require_separate(matched);

    std::vector<SymbolId> outputs;
    for (const Symbol& symbol : signature_.symbols) {
      if (symbol.role == Role::out) outputs.push_back(make_array(signature_, symbol));
    }
    for (const Intermediate& array : definition_.intermediates)
      make_array(*definition_.steps[array.step].kernel, definition_.symbol_of(array));
    for (const Step& step : definition_.steps) graph_.nodes.push_back(node_for(step));
    return outputs;
  }

 private:
  [[noreturn]] void refuse(const std::string& cause) const {
    ir_.refuse(fmt::format("operator '{}': {}", signature_.name, cause));
  }

  [[nodiscard]] PerSymbol<const Feed*> match(std::span<const Feed> feeds) const {
    try {
      return match_arguments(signature_, feeds, true);
    } catch (const ArgumentError& error) {
      ir_.refuse(error.cause());
    }
  }

  void bind(const Symbol& port, const Feed& feed) {
    const auto* const wire = std::get_if<Wire>(&feed.value);
    if ((wire == nullptr) != port.is_scalar())
      refuse(fmt::format("'{}' needs {}", port.name, wire != nullptr ? "a number" : "an array"));
    if (wire != nullptr) return bind_array(port, graph_.symbol_of(*wire));
    Term value{port.type};
    if (const auto* const numbers = std::get_if<std::vector<Literal>>(&feed.value)) {
      if (numbers->size() != 1 && numbers->size() != port.type.components())
        refuse(fmt::format("'{}' needs a {}", port.name, to_string(port.type)));
      for (std::size_t at = 0; at < port.type.components(); ++at)
        value.parts[at] = ir_.literal((*numbers)[at % numbers->size()], port.type.scalar);
    } else {
      const auto& given = std::get<Handle>(feed.value);
      if (given.ir != graph_.ir)
        refuse(fmt::format("the value for '{}' is not this graph's", port.name));
      const bool widens = port.role == Role::extent && is_integer(given.term.type.scalar);
      value = term::fit(ir_, widens ? term::convert(ir_, Scalar::i64, given.term) : given.term,
                        port.type, fmt::format("'{}'", port.name));
    }
    (*meanings_)[port.name].values.assign(value.ids().begin(), value.ids().end());
  }

  void bind_array(const Symbol& port, SymbolId array) {
    const Symbol& given = ir_.kernel()[array];
    if (given.type != port.type || given.rank() != port.rank() || given.jagged != port.jagged) {
      const auto described = [](const Symbol& symbol) {
        return fmt::format("{} in {} dimension{}{}", to_string(symbol.type), symbol.rank(),
                           symbol.rank() == 1 ? "" : "s", symbol.jagged ? ", jagged" : "");
      };
      refuse(fmt::format("'{}' is {}, but is given '{}', which is {}", port.name, described(port),
                         given.name, described(given)));
    }
    if (port.role == Role::inout && given.role == Role::in)
      refuse(fmt::format("'{}' is written, but is given '{}', which is read-only", port.name,
                         given.name));
    (*meanings_)[port.name].array = array;
    for (std::size_t at = 0; at < port.rank(); ++at) {
      const Node& extent = signature_[port.extents[at]];
      if (extent.op == Op::parameter && signature_[extent.symbol].role == Role::extent)
        meanings_->try_emplace(signature_[extent.symbol].name,
                               Meaning{.values = {given.extents[at]}});
    }
  }

  /// An extent or bound of one of the operator's kernels. They are small as trees.
  Id size(const KernelData& kernel, Id id) {
    Node node = kernel[id];
    if (node.op == Op::parameter)
      return meanings_->at(kernel[node.symbol].name).values[node.detail];
    for (Id& slot : node.slots) slot = slot == Id::none ? slot : size(kernel, slot);
    node.name = 0;
    node.exact = false;
    return ir_.append(node);
  }

  void check_extents(SymbolId id) {
    const Symbol& port = signature_[id];
    const SymbolId array = meanings_->at(port.name).array;
    for (std::size_t at = 0; at < port.rank(); ++at) {
      const Id wanted = size(signature_, port.extents[at]);
      if (graph_.is_same_size(wanted, ir_.kernel()[array].extents[at])) continue;
      // A copy of the graph is made into a kernel, only to have both sizes spelt.
      IrBuilder shown = ir_;
      const SymbolId both =
          shown.add_symbol(free_name(shown.kernel(), "sizes"), Role::in, Type{Scalar::u8});
      shown.set_extents(both, std::array{wanted, shown.kernel()[array].extents[at]});
      shown.begin_parallel(std::array{wanted});
      shown.end();
      const std::vector<std::string> texts = extents_as_text(shown.finish(), both);
      refuse(fmt::format("dimension {} of '{}' must have the extent {}, but that of '{}' is {}", at,
                         port.name, texts[0], ir_.kernel()[array].name, texts[1]));
    }
  }

  void require_separate(const PerSymbol<const Feed*>& matched) const {
    for (const SymbolId id : signature_.symbols.keys()) {
      if (matched[id] == nullptr || signature_[id].role != Role::inout) continue;
      const SymbolId array = meanings_->at(signature_[id].name).array;
      if (std::ranges::count_if(*meanings_,
                                [&](const auto& entry) { return entry.second.array == array; }) > 1)
        refuse(fmt::format("'{}' is written, and its array is given twice", signature_[id].name));
    }
  }

  SymbolId make_array(const KernelData& kernel, const Symbol& own) {
    if (own.jagged)
      refuse(fmt::format("a graph cannot make the jagged array '{}'; declare it inout", own.name));
    std::vector<Id> extents;
    for (std::size_t at = 0; at < own.rank(); ++at)
      extents.push_back(size(kernel, own.extents[at]));
    constexpr std::size_t max_stem = 60;
    const std::string name =
        fmt::format("{}_{}", own.name.substr(0, max_stem), ir_.kernel().symbols.size());
    const SymbolId array = ir_.add_symbol(free_name(ir_.kernel(), name), Role::out, own.type);
    ir_.set_extents(array, extents);
    return (*meanings_)[own.name].array = array;
  }

  GraphNode node_for(const Step& step) {
    const KernelData& kernel = *step.kernel;
    GraphNode node{step, meanings_};
    const PerSymbol<ArrayEffects> effects = analyse_effects(Ranges{kernel});
    for (const SymbolId id : kernel.symbols.keys()) {
      const Symbol& own = kernel[id];
      if (!own.is_array_parameter()) continue;
      GraphNode::Use& use = node.uses[node.meaning_of(id).array];
      use.writes = own.role == Role::out || effects[id].is_written();
      use.is_elementwise = use.is_elementwise && is_elementwise(kernel, own, effects[id]);
      if (own.role == Role::out) use.made = &own;
      node.takes_tickets = node.takes_tickets || effects[id].used_old_value != Id::none;
      const bool is_read = node.takes_tickets || effects[id].load != Id::none;
      node.reads_its_writes = node.reads_its_writes || (use.writes && is_read);
    }
    const auto is_host_bound = [&](Id axis) { return kernel[axis][0] == kernel[axis][1]; };
    if (!step.routine && step.ordering != Ordering::irrelevant && !kernel.has_groups() &&
        std::ranges::all_of(kernel.axes, is_host_bound)) {
      for (const Id axis : kernel.axes) node.domain.push_back(size(kernel, kernel[axis][0]));
    }
    return node;
  }

  GraphState& graph_;
  IrBuilder& ir_;
  const Definition& definition_;
  const KernelData& signature_;
  std::shared_ptr<Meanings> meanings_ = std::make_shared<Meanings>();
};

}  // namespace

SymbolId GraphState::symbol_of(const Wire& wire) const {
  if (wire.ir_ != ir) ir->refuse("this array belongs to another graph");
  return wire.symbol_;
}

bool GraphState::is_same_size(Id one, Id other) const {
  if (one == other) return true;
  const Ranges ranges{ir->kernel()};
  return Polynomial::of_index(ranges, one) == Polynomial::of_index(ranges, other);
}

bool GraphState::is_port(SymbolId array) const {
  return std::ranges::count(inputs, array) + std::ranges::count(outputs, array) > 0;
}

std::vector<SymbolId> GraphState::add(const Definition& definition, std::span<const Feed> feeds) {
  return Instance{*this, definition}.add(feeds);
}

}  // namespace fetchop::detail
