// Adding an operator: its names get their bindings, and its sizes are checked against the graph's.

#include "state.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "fetchop/compiler/analysis/polynomial.hpp"
#include "fetchop/compiler/parameters.hpp"
#include "fetchop/compiler/rewriter.hpp"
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
    // In a variable, a long float sum would drift.
    const bool is_repeated =
        kernel.loop_around(access) != Id::none || (is_short(node.type) && access != effects.atomic);
    if (is_float(node.type) && info(node.atomic()).combiner == AtomicOp::add && is_repeated)
      return false;
    // At a tie, atomics and plain functions share a gradient differently.
    const Op plain = info(node.atomic()).plain;
    return plain != Op::erased && plain != Op::min && plain != Op::max;
  });
}

class Instance {
 public:
  Instance(GraphState& graph, const Definition& definition)
      : graph_{graph},
        ir_{*graph.ir},
        definition_{definition},
        signature_{*definition.program.signature} {}

  std::vector<SymbolId> add(std::span<const Feed> feeds) {
    const PerSymbol<const Feed*> matched = match(feeds);
    for (const SymbolId id : signature_.symbols.keys()) {
      if (matched[id] != nullptr) bind(signature_[id], *matched[id]);
    }
    while (solve_for_extents(matched)) {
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
    for (const Symbol& symbol : signature_.symbols) {
      if (symbol.role == Role::scratch) make_array(signature_, symbol);
    }
    for (const Program::Step& step : definition_.program.steps)
      graph_.nodes.push_back(node_for(step));
    for (const Symbol& symbol : signature_.symbols) {
      if (symbol.role == Role::out) find_lengths(symbol);
    }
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
    const bool converts = port.holds_indices && port.role == Role::in &&
                          is_integer(given.type.scalar) && given.type.rank() == 0;
    if ((given.type != port.type && !converts) || given.rank() != port.rank() ||
        given.jagged != port.jagged) {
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
      if (extent.op != Op::parameter || signature_[extent.symbol].role != Role::extent) continue;
      NameBinding& binding = (*meanings_)[signature_[extent.symbol].name];
      if (binding.values.empty()) binding.values = {given.extents[at]};
      const auto lengths = graph_.lengths.find(array);
      if (lengths != graph_.lengths.end() && lengths->second[at])
        binding.lengths.insert(*lengths->second[at]);
    }
  }

  /// Returns whether an extent such as `n + 1` has given `n` its binding.
  bool solve_for_extents(const PerSymbol<const Feed*>& matched) {
    const auto is_known = [this](SymbolId id) { return meanings_->contains(signature_[id].name); };
    for (const SymbolId id : signature_.symbols.keys()) {
      const Symbol& port = signature_[id];
      for (std::size_t at = 0; matched[id] != nullptr && !port.is_scalar() && at < port.rank();
           ++at) {
        const auto inversion = invert_extent(signature_, port.extents[at], is_known);
        if (!inversion) continue;
        Id value = ir_.kernel()[meanings_->at(port.name).array].extents[at];
        for (const auto& [op, known, is_known_first] : inversion->steps) {
          const Id other = size(signature_, known);
          value = op == Op::sub && is_known_first ? ir_.apply(Op::sub, {other, value})
                                                  : ir_.apply(op == Op::add   ? Op::sub
                                                              : op == Op::sub ? Op::add
                                                                              : Op::div,
                                                              {value, other});
        }
        (*meanings_)[signature_[inversion->extent].name].values = {value};
        return true;
      }
    }
    return false;
  }

  [[nodiscard]] bool is_shortened(Id extent) const {
    const Node& node = signature_[extent];
    if (node.op == Op::parameter)
      return !meanings_->at(signature_[node.symbol].name).lengths.empty();
    return std::ranges::any_of(node.operands(),
                               [this](Id operand) { return is_shortened(operand); });
  }

  /// An output is partly in use if the operator says so, or if an extent of it is.
  void find_lengths(const Symbol& output) {
    const auto stated = definition_.lengths.find(output.name);
    for (std::size_t at = 0; at < output.rank(); ++at) {
      const bool is_stated = stated != definition_.lengths.end() && stated->second[at];
      if (!is_stated && !is_shortened(output.extents[at])) continue;
      const SymbolId length =
          is_stated ? meanings_->at(*stated->second[at]).array : length_of(output.extents[at]);
      graph_.lengths[meanings_->at(output.name).array][at] = length;
    }
  }

  /// The array that holds how much of an extent is in use. Unless one does already, a node is added
  /// that computes the extent, as the operator's own steps do, from what is in use of the others.
  SymbolId length_of(Id extent) {
    if (const Node& node = signature_[extent]; node.op == Op::parameter) {
      const std::set<SymbolId>& lengths = meanings_->at(signature_[node.symbol].name).lengths;
      if (lengths.size() == 1) return *lengths.begin();
    }
    Rewriter rewriter{signature_};
    IrBuilder& ir = rewriter.ir();
    rewriter.replay_prelude();
    const SymbolId length =
        ir.add_symbol(free_name(signature_, "length"), Role::out, Type{Scalar::i64});
    const Id zero = ir.literal(0, Scalar::i64);
    const std::array one{ir.literal(1, Scalar::i64)};
    ir.set_extents(length, one);
    ir.begin_parallel(one);
    ir.store(ir.address(length, std::array{zero}), ir.apply(Op::max, {rewriter[extent], zero}));
    ir.end();
    const Kernel kernel = with_tight_parameters(ir.finish_as_source("length"));

    const Symbol& own = (*kernel)[parameter_named(*kernel, free_name(signature_, "length"))];
    const auto shared = std::exchange(meanings_, std::make_shared<NameBindings>(*meanings_));
    const SymbolId array = make_array(*kernel, own);
    graph_.nodes.push_back(node_for({"length", kernel}));
    meanings_ = shared;
    return array;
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
    ir_.edit(array).label = own.shown_name();
    return (*meanings_)[own.name].array = array;
  }

  /// The node must come after whatever gives it a length. A library would not know of one.
  void read_lengths(GraphNode& node) const {
    std::set<SymbolId> lengths;
    for (const auto& [name, binding] : *meanings_)
      lengths.insert(binding.lengths.begin(), binding.lengths.end());
    for (const auto& [array, use] : node.uses) {
      const auto known = graph_.lengths.find(array);
      for (std::size_t at = 0; known != graph_.lengths.end() && at < max_rank; ++at) {
        if (!known->second[at]) continue;
        lengths.insert(*known->second[at]);
        node.partial_inputs[array] = known->second;
      }
    }
    for (const SymbolId length : lengths) node.uses[length].is_elementwise = false;
    if (!lengths.empty()) node.step.call.reset();
  }

  GraphNode node_for(const Program::Step& step) {
    const KernelData& kernel = *step.kernel;
    GraphNode node{step, meanings_, ir_.position()};
    const PerSymbol<ArrayEffects> effects = analyse_effects(Ranges{kernel});
    for (const SymbolId id : kernel.symbols.keys()) {
      const Symbol& own = kernel[id];
      if (!own.is_array_parameter()) continue;
      GraphNode::Use& use = node.uses[node.binding_of(id).array];
      use.writes = own.role == Role::out || effects[id].is_written();
      use.is_elementwise = use.is_elementwise && is_elementwise(kernel, own, effects[id]);
      if (own.role == Role::out) use.made = &own;
      node.takes_tickets = node.takes_tickets || effects[id].used_old_value != Id::none;
      const bool is_read = node.takes_tickets || effects[id].load != Id::none;
      node.reads_its_writes = node.reads_its_writes || (use.writes && is_read);
    }
    read_lengths(node);
    const auto is_host_bound = [&](Id axis) { return kernel[axis][0] == kernel[axis][1]; };
    if (!step.call && step.ordering != Ordering::irrelevant && !kernel.has_groups() &&
        std::ranges::all_of(kernel.axes, is_host_bound)) {
      for (const Id axis : kernel.axes) node.domain.push_back(size(kernel, kernel[axis][0]));
    }
    return node;
  }

  GraphState& graph_;
  IrBuilder& ir_;
  const Definition& definition_;
  const KernelData& signature_;
  std::shared_ptr<NameBindings> meanings_ = std::make_shared<NameBindings>();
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

std::set<SymbolId> GraphState::visible_arrays() const {
  std::set<SymbolId> arrays{inputs.begin(), inputs.end()};
  for (const SymbolId output : outputs) {
    arrays.insert(output);
    const auto known = lengths.find(output);
    for (std::size_t at = 0; known != lengths.end() && at < max_rank; ++at) {
      if (known->second[at]) arrays.insert(*known->second[at]);
    }
  }
  return arrays;
}

std::vector<SymbolId> GraphState::add(const Definition& definition, std::span<const Feed> feeds) {
  return Instance{*this, definition}.add(feeds);
}

}  // namespace fetchop::detail
