// The gradient of a program, from those of its steps.
//
// Each write of an array makes a new version of it, with a gradient of its own. The steps are taken
// back last to first, each from the versions that it wrote to those that it read:
//
//   forward:  t = f(x);  y = g(t);
//   adjoint:  t_grad = 0;  t_grad += g'(t) * y_seed;  x_grad += f'(x) * t_grad;

#include <fmt/format.h>

#include <algorithm>

#include "fetchop/codegen/fill_and_merge.hpp"
#include "fetchop/codegen/grad.hpp"
#include "fetchop/compiler/rewriter.hpp"
#include "fetchop/expr/sizes.hpp"
#include "signature.hpp"

namespace fetchop {
namespace {

using Step = Program::Step;

/// The contents of a scalar, or of an array between two writes.
struct Version {
  SymbolId symbol;
  /// It depends on an input.
  bool is_varied;
  /// It may hold the bits of a float that is varied.
  bool has_bits = false;
  bool is_output = false;
  /// A step that is taken back reads it, and so adds to its gradient.
  bool is_read = false;
  SymbolId gradient = SymbolId::none;
};

/// The number of a version, for some parameters of a step's kernel.
using Versions = std::map<SymbolId, std::size_t>;

/// A step, with the versions that a gradient goes to and comes from.
struct Flow {
  const Step* step;
  Versions read{};
  Versions written{};
};

std::vector<std::string> names_of(const Versions& versions, const KernelData& kernel) {
  std::vector<std::string> names;
  for (const auto& [own, version] : versions) names.push_back(kernel[own].name);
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

/// A step whose kernel takes these arrays by position, and its extents from them.
Step step_over(const Kernel& kernel, const std::vector<SymbolId>& arrays) {
  Step step{kernel.name(), kernel};
  auto array = arrays.begin();
  for (const Symbol& own : kernel->symbols)
    step.bindings.add(own.is_positional() ? *array++ : SymbolId::none);
  return step;
}

/// A step of an inner program, as a step of the outer one.
Step rebound(const Step& inner, const PerSymbol<SymbolId>& outer) {
  Step step = inner;
  step.bindings = {};
  for (const SymbolId own : inner.kernel->symbols.keys()) {
    const SymbolId id = inner.binding(own);
    step.bindings.add(id != SymbolId::none ? outer[id] : id);
  }
  return step;
}

class ProgramDifferentiator {
 public:
  explicit ProgramDifferentiator(const Program& program)
      : program_{program},
        source_{*program.signature},
        rewriter_{source_},
        ir_{rewriter_.ir()},
        result_{program.signature, {{program.signature}}, {{program.signature}}} {}

  Gradient run(const PerSymbol<bool>& inputs, const PerSymbol<bool>& outputs) {
    rewriter_.replay_prelude();
    for (const SymbolId id : source_.symbols.keys()) {
      current_.add(0);
      new_version(id, inputs[id]);
    }
    const PerSymbol<std::size_t> initial = current_;
    std::vector<Flow> flows;
    for (const Step& step : program_.steps) flows.push_back(trace(step));
    for (const SymbolId id : source_.symbols.keys())
      versions_[current_[id]].is_output = outputs[id];
    std::for_each(flows.rbegin(), flows.rend(), [this](Flow& flow) { keep_useful_part(flow); });

    for (const SymbolId id : source_.symbols.keys()) {
      if (inputs[id])
        versions_[initial[id]].gradient = add_port(result_.gradients, id, "_grad", Role::inout);
    }
    for (Version& version : versions_) start_gradient(version);
    std::vector<std::vector<Step>> adjoints;
    for (const Flow& flow : flows) adjoints.push_back(differentiate(flow));
    std::for_each(adjoints.rbegin(), adjoints.rend(), [this](std::vector<Step>& steps) {
      std::ranges::move(steps, std::back_inserter(result_.adjoint.program.steps));
    });

    if (program_.steps.size() > 1) require_plain_results();
    result_.forward.program.signature = result_.adjoint.program.signature =
        finish_signature(ir_, source_.name);
    return std::move(result_);
  }

 private:
  std::size_t new_version(SymbolId symbol, bool is_varied) {
    versions_.push_back({symbol, is_varied && is_float(source_[symbol].type.scalar)});
    return current_[symbol] = versions_.size() - 1;
  }

  Flow trace(const Step& step) {
    const KernelData& kernel = *step.kernel;
    Flow flow{&step};
    bool is_varied = false;
    bool has_bits = false;
    for (const SymbolId own : kernel.symbols.keys()) {
      // A graph gives each of its steps all the scalars.
      const bool is_unused =
          kernel[own].is_scalar() && std::ranges::count(kernel.nodes, own, &Node::symbol) == 0;
      if (!kernel[own].is_positional() || kernel[own].role == Role::out || is_unused) continue;
      const Version& version = versions_[flow.read[own] = current_[step.binding(own)]];
      is_varied = is_varied || version.is_varied;
      has_bits = has_bits || version.has_bits;
    }
    if (const Id back = find_bitcast(kernel, true); has_bits && back != Id::none) {
      throw KernelError{kernel.locate(back),
                        "no gradient can pass through a float's bits; if none is wanted, use "
                        "stop_grad on the float"};
    }
    has_bits = has_bits || (is_varied && find_bitcast(kernel, false) != Id::none);
    for (const SymbolId own : kernel.symbols.keys()) {
      if (kernel[own].role != Role::out && kernel[own].role != Role::inout) continue;
      flow.written[own] = new_version(step.binding(own), is_varied);
      versions_.back().has_bits = has_bits && is_integer(kernel[own].type.scalar);
    }
    return flow;
  }

  /// Leaves the versions that lie on a path from an input to an output. The later steps have had
  /// their turn.
  void keep_useful_part(Flow& flow) {
    const KernelData& kernel = *flow.step->kernel;
    std::erase_if(flow.written, [this](const auto& entry) {
      const Version& version = versions_[entry.second];
      return !version.is_varied || !(version.is_output || version.is_read);
    });
    if (flow.written.empty()) flow.read.clear();
    for (const auto& [own, version] : flow.read) {
      if (kernel[own].role == Role::inout || version == current_[flow.step->binding(own)]) continue;
      throw KernelError{kernel.locate(kernel.launch),
                        fmt::format("there is no gradient through this operator, since a later one "
                                    "changes its input '{}'",
                                    kernel[own].name)};
    }
    std::erase_if(flow.read,
                  [this](const auto& entry) { return !versions_[entry.second].is_varied; });
    for (const auto& [own, version] : flow.read) versions_[version].is_read = true;
  }

  SymbolId add_port(std::vector<Gradient::Port>& ports, SymbolId id, std::string_view suffix,
                    Role role) {
    const SymbolId array = add_companion(ir_, id, suffix, role, source_[id].type.scalar);
    ports.push_back({source_[id].name, ir_.kernel()[array].name});
    return array;
  }

  /// A version's gradient starts from zero, or from its seed. The seed itself can stand for it only
  /// if nothing adds to it.
  void start_gradient(Version& version) {
    const Symbol& symbol = source_[version.symbol];
    std::vector<Step>& steps = result_.adjoint.program.steps;
    if (version.is_read && version.gradient == SymbolId::none) {
      version.gradient =
          add_companion(ir_, version.symbol, "_grad", Role::scratch, symbol.type.scalar);
      steps.push_back(
          step_over(fill_kernel(symbol.type, symbol.rank(), Constant::zero(symbol.type.scalar)),
                    {version.gradient}));
    }
    if (!version.is_output) return;
    const SymbolId seed = add_port(result_.seeds, version.symbol, "_seed", Role::in);
    if (version.gradient == SymbolId::none) {
      version.gradient = seed;
    } else {
      steps.push_back(step_over(merge_kernel(symbol.type, symbol.rank(), AtomicOp::add),
                                {version.gradient, seed}));
    }
  }

  /// Appends what the step becomes in the forward half, and returns its part of the adjoint.
  std::vector<Step> differentiate(const Flow& flow) {
    const Step& step = *flow.step;
    const bool library_has_adjoints = step.call && !step.call->adjoints.empty();
    if (!flow.read.empty() && !library_has_adjoints) return differentiate_kernel(flow);
    result_.forward.program.steps.push_back(step);
    return flow.read.empty() ? std::vector<Step>{} : differentiate_call(flow);
  }

  [[nodiscard]] std::vector<Step> differentiate_call(const Flow& flow) const {
    const Step& step = *flow.step;
    std::vector<SymbolId> operands;
    for (const LibraryCall::Operand& operand : step.call->operands)
      operands.push_back(parameter_named(*step.kernel, std::get<std::string>(operand)));
    std::vector<Step> steps;
    for (std::size_t input = 0; input < step.call->adjoints.size(); ++input) {
      if (!flow.read.contains(operands[input])) continue;
      const LibraryCall::Adjoint& adjoint = step.call->adjoints[input];
      std::vector<SymbolId> arrays;
      for (const std::size_t at : adjoint.operands) {
        const SymbolId own = operands[at];
        arrays.push_back(at == input                 ? versions_[flow.read.at(own)].gradient
                         : at == operands.size() - 1 ? versions_[flow.written.at(own)].gradient
                                                     : step.binding(own));
      }
      steps.emplace_back(step_over(adjoint.kernel, arrays)).call = adjoint.call;
    }
    return steps;
  }

  std::vector<Step> differentiate_kernel(const Flow& flow) {
    const KernelData& kernel = *flow.step->kernel;
    const Gradient inner =
        grad(flow.step->kernel, names_of(flow.read, kernel), names_of(flow.written, kernel));
    const PerSymbol<SymbolId> outer = adopt_symbols(inner, flow);
    for (const auto& [temporary, model] : inner.models)
      result_.models[outer[temporary]] = outer[model];
    for (const auto& [array, refusal] : inner.needs_distinct_cells)
      result_.needs_distinct_cells.push_back({outer[array], refusal});
    for (const Step& step : inner.forward.program.steps)
      result_.forward.program.steps.emplace_back(rebound(step, outer)).ordering =
          flow.step->ordering;
    std::vector<Step> steps;
    for (const Step& step : inner.adjoint.program.steps) steps.push_back(rebound(step, outer));
    return steps;
  }

  /// Our symbol for each one of a step's gradient. Its temporaries become ours.
  PerSymbol<SymbolId> adopt_symbols(const Gradient& inner, const Flow& flow) {
    const KernelData& kernel = *inner.kernel;
    const KernelData& signature = inner.signature();
    PerSymbol<SymbolId> outer(signature.symbols.size(), SymbolId::none);
    for (const SymbolId own : kernel.symbols.keys()) outer[own] = flow.step->binding(own);
    const auto connect = [&](const std::vector<Gradient::Port>& ports, const Versions& versions) {
      for (const auto& [name, parameter] : ports)
        outer[parameter_named(signature, parameter)] =
            versions_[versions.at(parameter_named(kernel, name))].gradient;
    };
    connect(inner.seeds, flow.written);
    connect(inner.gradients, flow.read);
    for (const SymbolId id : signature.symbols.keys()) {
      const Symbol& own = signature[id];
      if (own.role != Role::scratch) continue;
      std::vector<Id> extents;
      for (const Id extent : own.extents) extents.push_back(adopt_size(signature, extent, outer));
      outer[id] = ir_.add_symbol(unused_name(ir_.kernel(), own.name), own.role, own.type);
      ir_.edit(outer[id]).extents = std::move(extents);
      ir_.edit(outer[id]).jagged = own.jagged;
    }
    return outer;
  }

  /// An extent of an inner signature, in our scalars. Extents are small as trees.
  Id adopt_size(const KernelData& inner, Id size, const PerSymbol<SymbolId>& outer) {
    Node node = inner[size];
    if (node.op == Op::parameter) {
      if (outer[node.symbol] != SymbolId::none)
        return ir_.parameter(outer[node.symbol], node.detail);
      return extent_from_arrays(inner, size, outer);
    }
    for (Id& slot : node.slots) slot = slot == Id::none ? slot : adopt_size(inner, slot, outer);
    node.name = 0;
    node.position = ir_.position();
    return ir_.append(node);
  }

  [[nodiscard]] Id extent_from_arrays(const KernelData& inner, Id extent,
                                      const PerSymbol<SymbolId>& outer) const {
    for (const SymbolId id : inner.symbols.keys()) {
      if (!inner[id].is_array_parameter()) continue;
      for (std::size_t at = 0; at < inner[id].rank(); ++at) {
        if (inner[id].extents[at] == extent) return ir_.kernel()[outer[id]].extents[at];
      }
    }
    throw ArgumentError{fmt::format(
        "kernel '{}': for a gradient, its extent '{}' must be bound to one of the program's",
        inner.name, inner[inner[extent].symbol].name)};
  }

  /// The gradients that pass between steps are dense, which suits only such arrays.
  void require_plain_results() {
    for (const SymbolId id : source_.symbols.keys()) {
      const Symbol& array = source_[id];
      if (!array.is_array_parameter() || array.is_read_only()) continue;
      const std::string cause = fmt::format(
          "kernel '{}': for a gradient through several steps, '{}' must have distinct "
          "cells in rows of one length",
          source_.name, array.name);
      if (array.jagged) throw ArgumentError{cause};
      result_.needs_distinct_cells.push_back({id, ArgumentError{cause}});
    }
  }

  const Program& program_;
  const KernelData& source_;
  Rewriter rewriter_;
  /// Builds the gradient's signature.
  IrBuilder& ir_;
  std::vector<Version> versions_;
  /// The latest version of each symbol of the source.
  PerSymbol<std::size_t> current_;
  Gradient result_;
};

}  // namespace

Gradient grad(const Program& program, const std::vector<std::string>& wrt,
              const std::vector<std::string>& of) {
  const PerSymbol<bool> inputs = gradient_inputs(*program.signature, wrt);
  return ProgramDifferentiator{program}.run(inputs, gradient_outputs(*program.signature, of));
}

}  // namespace fetchop
