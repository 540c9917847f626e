// Each write of an array makes a new version of it, with a gradient of its own. The steps are then
// taken back last to first, each from the versions that it wrote to those that it read.

#include "fetchop/operators/operator_tape.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "definition.hpp"
#include "fetchop/runtime/tape.hpp"

namespace fetchop {
namespace {

struct Version {
  Type type;
  Shape shape;
  bool is_varied = false;
  bool is_useful = false;
  /// It may hold the bits of a float that is varied.
  bool has_bits = false;
  /// A step that is taken back reads it, and so adds to its gradient.
  bool is_read = false;
  /// The caller's, or our own if `fill` is set.
  std::optional<AnyArray> gradient{};
  std::optional<Operator> fill{};
  /// Adds a seed to the gradient, where the seed cannot stand for it.
  std::optional<Operator> add_seed{};
};

/// The numbers of versions, by the names of arrays and scalars.
using Versions = std::map<std::string, std::size_t>;

std::vector<std::string> names_in(const Versions& versions) {
  std::vector<std::string> names;
  for (const auto& [name, version] : versions) names.push_back(name);
  return names;
}

/// The first node that takes a float to its bits, or bits to a float; `none` if there is none.
Id find_bitcast(const KernelData& kernel, bool to_float) {
  for (const Id id : kernel.nodes.keys()) {
    const Node& node = kernel[id];
    if (node.op == Op::bitcast && is_float(node.type) == to_float &&
        kernel[node[0]].op != Op::stop_grad)
      return id;
  }
  return Id::none;
}

}  // namespace

class OperatorTape::Recording {
 public:
  Recording(Queue queue, Operator op, const std::vector<Argument>& arguments,
            const std::vector<std::string>& wrt, const std::vector<std::string>& of)
      : queue_{std::move(queue)},
        operator_{std::move(op)},
        definition_{operator_.definition()},
        signature_{*definition_.signature},
        arguments_{signature_, arguments} {
    definition_.require_separate(arguments_);
    for (const detail::Intermediate& array : definition_.intermediates) {
      const Shape shape = arguments_.shape_of(*definition_.steps[array.step].kernel, array.symbol);
      arguments_.set(array.name, queue_.allocate(definition_.symbol_of(array).type, shape));
      intermediate_bytes_ += detail::bytes_in(definition_.symbol_of(array).type, shape);
    }
    trace(gradient_inputs(signature_, wrt), gradient_outputs(signature_, of));
    std::for_each(passes_.rbegin(), passes_.rend(), [this](Pass& pass) { differentiate(pass); });
    allocate_gradients();
  }

  Event forward(LaunchOptions options) {
    definition_.charge_scratch(queue_, intermediate_bytes_, options);
    std::vector<Call> calls;
    for (Pass& pass : passes_) {
      const detail::Step& step = *pass.step;
      if (pass.tape) {
        calls.push_back(
            {[&](const LaunchOptions& own) { pass.tape->prepare_forward(step.adjusted(own)); },
             [&](const LaunchOptions& own) { return pass.tape->forward(step.adjusted(own)); }});
      } else {
        calls.push_back(
            {[&](const LaunchOptions& own) { step.prepare(queue_, arguments_, own); },
             [&](const LaunchOptions& own) { return step.launch(queue_, arguments_, own); }});
      }
    }
    const Event done = run(calls, options);
    saved_.watch(arguments_);
    return done;
  }

  Event backward(const std::vector<Argument>& seeds, const std::vector<Argument>& gradients,
                 LaunchOptions options) {
    if (!chain_.last()) throw ArgumentError{"backward needs what forward saves; call that first"};
    definition_.charge_scratch(queue_, intermediate_bytes_, options);
    saved_.require_unchanged(signature_);
    const auto given_seeds =
        match_gradients(signature_, arguments_, names_in(outputs_), seeds, "seed");
    const auto given =
        match_gradients(signature_, arguments_, names_in(inputs_), gradients, "gradient");
    auto gradient = given.begin();
    for (const auto& [name, version] : inputs_) versions_[version].gradient = *gradient++;

    std::vector<Call> calls;
    for (const Version& version : versions_) {
      if (version.fill) calls.push_back(call_of(*version.fill, {version.gradient.value()}));
    }
    auto seed = given_seeds.begin();
    for (const auto& [name, number] : outputs_) {
      Version& version = versions_[number];
      if (version.add_seed)
        calls.push_back(call_of(*version.add_seed, {version.gradient.value(), *seed}));
      if (!version.add_seed) version.gradient = *seed;
      ++seed;
    }
    std::for_each(passes_.rbegin(), passes_.rend(), [&](Pass& pass) { take_back(pass, calls); });
    return run(calls, options);
  }

 private:
  /// A step, with the versions that a gradient comes from and goes to.
  struct Pass {
    const detail::Step* step;
    Versions read{};
    Versions written{};
    std::optional<Tape> tape{};
  };

  struct Call {
    std::function<void(const LaunchOptions&)> prepare;
    std::function<Event(const LaunchOptions&)> launch;
  };

  Call call_of(const Operator& op, const std::vector<Argument>& arguments) {
    return {[=, this](const LaunchOptions& own) { op.prepare(queue_, arguments, own); },
            [=, this](const LaunchOptions& own) { return op.launch(queue_, arguments, own); }};
  }

  /// What any call would refuse is found before the first has run.
  Event run(const std::vector<Call>& calls, const LaunchOptions& options) {
    for (const Call& call : calls) call.prepare(options);
    chain_.start(options);
    for (const Call& call : calls) chain_.then(call.launch);
    return chain_.last().value();
  }

  std::size_t new_version(const Symbol& symbol, bool is_varied) {
    versions_.push_back({symbol.type,
                         symbol.is_scalar() ? Shape{1} : arguments_.array(symbol.name).shape(),
                         is_varied && is_float(symbol.type.scalar)});
    return current_[symbol.name] = versions_.size() - 1;
  }

  void trace(const PerSymbol<bool>& inputs, const PerSymbol<bool>& outputs) {
    for (const SymbolId id : signature_.symbols.keys()) {
      if (!signature_[id].is_positional() || signature_[id].role == Role::out) continue;
      const std::size_t version = new_version(signature_[id], inputs[id]);
      if (inputs[id]) inputs_[signature_[id].name] = version;
    }
    for (const detail::Step& step : definition_.steps) {
      const KernelData& kernel = *step.kernel;
      Pass& pass = passes_.emplace_back(Pass{&step});
      bool is_varied = false;
      bool has_bits = false;
      for (const SymbolId id : kernel.symbols.keys()) {
        // Every step has all the scalars.
        const bool is_unused =
            kernel[id].is_scalar() && std::ranges::count(kernel.nodes, id, &Node::symbol) == 0;
        if (!kernel[id].is_positional() || kernel[id].role == Role::out || is_unused) continue;
        const std::size_t version = pass.read[kernel[id].name] = current_.at(kernel[id].name);
        is_varied = is_varied || versions_[version].is_varied;
        has_bits = has_bits || versions_[version].has_bits;
      }
      if (const Id back = find_bitcast(kernel, true); has_bits && back != Id::none) {
        throw KernelError{kernel.locate(back),
                          "no gradient can pass through a float's bits; if none is wanted, use "
                          "stop_grad on the float"};
      }
      has_bits = has_bits || (is_varied && find_bitcast(kernel, false) != Id::none);
      for (const Symbol& symbol : kernel.symbols) {
        if (symbol.role != Role::out && symbol.role != Role::inout) continue;
        pass.written[symbol.name] = new_version(symbol, is_varied);
        versions_.back().has_bits = has_bits && is_integer(symbol.type.scalar);
      }
    }
    for (const SymbolId id : signature_.symbols.keys()) {
      if (outputs[id])
        versions_[outputs_[signature_[id].name] = current_.at(signature_[id].name)].is_useful =
            true;
    }
  }

  void differentiate(Pass& pass) {
    const KernelData& kernel = *pass.step->kernel;
    const Versions all_written = pass.written;
    std::erase_if(pass.written, [&](const auto& entry) {
      return !versions_[entry.second].is_varied || !versions_[entry.second].is_useful;
    });
    for (const auto& [name, version] : pass.read) {
      if (pass.written.empty() || all_written.contains(name) || version == current_.at(name))
        continue;
      throw KernelError{kernel.locate(kernel.launch),
                        fmt::format("there is no gradient through this operator, since a later one "
                                    "changes its input '{}'",
                                    name)};
    }
    std::erase_if(pass.read, [&](const auto& entry) {
      return pass.written.empty() || !versions_[entry.second].is_varied;
    });
    for (const auto& [name, version] : pass.read)
      versions_[version].is_useful = versions_[version].is_read = true;
    if (pass.read.empty()) return;
    if (pass.step->routine && pass.step->routine->adjoint) {
      // The gradient of each factor of a product needs the other.
      for (const Symbol& array : kernel.symbols) {
        if (array.role == Role::in && pass.read.size() > pass.read.count(array.name))
          saved_.add(array.name);
      }
      return;
    }
    pass.tape.emplace(queue_, grad(pass.step->kernel, names_in(pass.read), names_in(pass.written)),
                      arguments_.of(pass.step->kernel));
  }

  void allocate_gradients() {
    const auto is_among = [](const Versions& ports, std::size_t number) {
      return std::ranges::any_of(ports,
                                 [number](const auto& port) { return port.second == number; });
    };
    for (std::size_t number = 0; number < versions_.size(); ++number) {
      Version& version = versions_[number];
      const bool is_input = is_among(inputs_, number);
      if (is_among(outputs_, number) && (version.is_read || is_input))
        version.add_seed = merge_operator(version.type, version.shape.size(), AtomicOp::add);
      if (!version.is_read || is_input) continue;
      version.gradient = queue_.allocate(version.type, version.shape);
      version.fill =
          fill_operator(version.type, version.shape.size(), Constant::zero(version.type.scalar));
    }
    for (const Port& port : definition_.ports) {
      if (port.access <= Access::read || definition_.steps.size() == 1) continue;
      const Layout& layout = arguments_.array(port.name).layout();
      if (layout.distinct && layout.storage != Storage::jagged) continue;
      detail::refuse_arguments(signature_,
                               fmt::format("for a gradient through several steps, '{}' must have "
                                           "distinct cells in rows of one length",
                                           port.name));
    }
  }

  [[nodiscard]] std::vector<Argument> gradients_of(const Versions& versions) const {
    std::vector<Argument> arrays;
    for (const auto& [name, version] : versions)
      arrays.push_back(named(name, versions_[version].gradient.value()));
    return arrays;
  }

  void take_back(Pass& pass, std::vector<Call>& calls) {
    if (pass.tape) {
      const std::vector<Argument> seeds = gradients_of(pass.written);
      const std::vector<Argument> gradients = gradients_of(pass.read);
      Tape* const tape = &*pass.tape;
      calls.push_back(
          {[=](const LaunchOptions& own) { tape->prepare_backward(seeds, gradients, own); },
           [=](const LaunchOptions& own) { return tape->backward(seeds, gradients, own); }});
      return;
    }
    const detail::Step& step = *pass.step;
    for (std::size_t input = 0; input < step.operands.size(); ++input) {
      const auto* const name = std::get_if<std::string>(&step.operands[input]);
      if (name == nullptr || !pass.read.contains(*name)) continue;
      const auto [op, arguments] =
          step.routine->adjoint(step.routine_arguments(arguments_),
                                versions_[pass.written.begin()->second].gradient.value(), input,
                                versions_[pass.read.at(*name)].gradient.value());
      calls.push_back(call_of(op, arguments));
    }
  }

  Queue queue_;
  Operator operator_;
  const detail::Definition& definition_;
  const KernelData& signature_;
  NamedArguments arguments_;
  std::vector<Version> versions_;
  Versions current_;
  Versions inputs_;
  Versions outputs_;
  std::vector<Pass> passes_;
  Chain chain_;
  /// Of the steps that have no tape to look after theirs.
  SavedInputs saved_;
  double intermediate_bytes_ = 0;
};

OperatorTape::OperatorTape(const Queue& queue, const Operator& op,
                           const std::vector<Argument>& arguments,
                           const std::vector<std::string>& wrt, const std::vector<std::string>& of)
    : recording_{std::make_unique<Recording>(queue, op, arguments, wrt, of)} {}

OperatorTape::OperatorTape(OperatorTape&&) noexcept = default;
OperatorTape& OperatorTape::operator=(OperatorTape&&) noexcept = default;
OperatorTape::~OperatorTape() = default;

Event OperatorTape::forward(const LaunchOptions& options, Here where) {
  return recording_->forward(detail::enclosed(options, where));
}

Event OperatorTape::backward(const std::vector<Argument>& seeds,
                             const std::vector<Argument>& gradients, const LaunchOptions& options,
                             Here where) {
  return recording_->backward(seeds, gradients, detail::enclosed(options, where));
}

}  // namespace fetchop
