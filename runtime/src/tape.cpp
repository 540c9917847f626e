#include "fetchop/runtime/tape.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "executor.hpp"
#include "fetchop/expr/exact.hpp"
#include "temporaries.hpp"

namespace fetchop {

using namespace detail;

namespace {

/// The source's own arrays that the adjoint reads again, in place of keeping a copy.
std::map<SymbolId, std::optional<WriteWatch>> arrays_read_again(const Gradient& gradient) {
  const KernelData& source = *gradient.kernel;
  std::map<SymbolId, std::optional<WriteWatch>> arrays;
  for (const Program::Step& step : gradient.adjoint.program.steps) {
    const KernelData& kernel = *step.kernel;
    for (const Id id : kernel.nodes.keys()) {
      if (kernel[id].op != Op::load || !kernel[kernel.array_of(id)].is_array_parameter()) continue;
      const SymbolId array = step.binding(kernel.array_of(id));
      if (source.symbols.keys().contains(array) && source[array].is_array_parameter())
        arrays.try_emplace(array);
    }
  }
  return arrays;
}

}  // namespace

class Tape::Recording {
 public:
  Recording(Queue queue, Gradient gradient, const std::vector<Argument>& arguments)
      : queue_{std::move(queue)},
        gradient_{std::move(gradient)},
        source_{*gradient_.kernel},
        arguments_{source_, arguments},
        lease_{queue_.details().scratch(), ScratchPool::Term::tape, queue_.scratch_budget({})},
        watches_{arrays_read_again(gradient_)} {
    require_recoverable_inputs();
    hold_temporaries();
  }

  Event forward(const LaunchOptions& options, Location call) {
    Event done = run(gradient_.forward.program, arguments_, options, call);
    for (auto& [array, watch] : watches_) watch = arguments_.array(array).watch();
    has_run_ = true;
    return done;
  }

  Event backward(const std::vector<Argument>& seeds, const std::vector<Argument>& gradients,
                 const LaunchOptions& options, Location call) {
    if (!has_run_) throw ArgumentError{"backward needs what forward saves; call that first"};
    require_unchanged_inputs();
    BoundArguments all = arguments_;
    bind(gradient_.seeds, seeds, "seed", all);
    bind(gradient_.gradients, gradients, "gradient", all);
    return run(gradient_.adjoint.program, all, options, call);
  }

 private:
  void require_recoverable_inputs() const {
    for (const auto& [array, refusal] : gradient_.needs_distinct_cells) {
      const bool is_argument = gradient_.signature()[array].is_array_parameter();
      if (is_argument && !arguments_.array(array).layout().distinct) throw ArgumentError{refusal};
    }
    const auto overlap = arguments_.find_written_overlap(source_);
    if (!overlap) return;
    const Symbol& written = source_[overlap->first];
    throw ArgumentError{
        source_.locate(written.position),
        fmt::format("there is no gradient while '{}' overlaps '{}'; pass separate arrays",
                    written.name, source_[overlap->second].name)};
  }

  void require_unchanged_inputs() const {
    for (const auto& [array, watch] : watches_) {
      if (!watch || !watch->has_seen_write()) continue;
      refuse_arguments(
          source_,
          fmt::format("backward needs '{}' as forward saw it, but it has been written since; call "
                      "forward again, or write to another array",
                      source_[array].name));
    }
  }

  /// No two share a buffer, since the adjoint may need any of them.
  void hold_temporaries() {
    // The forward half updates most of them, and must not inherit what the pool's last user left.
    const auto zeros = [this](i64 bytes) {
      std::shared_ptr<const Buffer> buffer = lease_.take(bytes);
      Executor{queue_.details()}.clear(buffer);
      return buffer;
    };
    const KernelData& signature = gradient_.signature();
    for (const SymbolId id : signature.symbols.keys()) {
      if (signature[id].role != Role::scratch) continue;
      const Type type = signature[id].type;
      if (const auto model = gradient_.models.find(id); model != gradient_.models.end()) {
        arguments_.set(id,
                       mirror_of(arguments_.array(model->second).details(), type.scalar, zeros));
        continue;
      }
      const Shape shape = arguments_.shape_of(signature, id);
      arguments_.set(id, dense_view(zeros(bytes_for(type, shape)), type, shape));
      if (source_.symbols.keys().contains(id)) intermediate_bytes_ += bytes_in(type, shape);
    }
  }

  /// Throws an `ArgumentError` unless `given` has an array for each of the ports and no others,
  /// each fit to be the `what` of its argument.
  void bind(const std::vector<Gradient::Port>& ports, const std::vector<Argument>& given,
            std::string_view what, BoundArguments& all) const {
    const auto refuse = [&](std::string_view name, const std::string& cause) {
      refuse_arguments(source_, fmt::format("the {} of '{}' {}", what, name, cause));
    };
    for (const Argument& argument : given) {
      if (std::ranges::count(ports, argument.name, &Gradient::Port::name) == 0)
        refuse(argument.name, "is given, but was not asked for; name it as the kernel does");
    }
    for (const auto& [name, parameter] : ports) {
      const auto found = std::ranges::find(given, name, &Argument::name);
      if (found == given.end() || !std::holds_alternative<AnyArray>(found->value))
        refuse(name, "needs an array; pass one, or do not ask for it");
      const auto& array = std::get<AnyArray>(found->value);
      const SymbolId id = parameter_named(source_, name);
      const Symbol& symbol = source_[id];
      const Shape shape = symbol.is_scalar() ? Shape{1} : arguments_.array(id).shape();
      const bool suits = array.type() == symbol.type || array.type() == exact_type(symbol.type);
      if (!suits || array.shape() != shape) {
        refuse(name,
               fmt::format("must be {}{}, but is {}{}", to_string(symbol.type), to_string(shape),
                           to_string(array.type()), to_string(array.shape())));
      }
      if (!symbol.is_scalar() && !symbol.is_read_only() && array.layout().distinct &&
          !arguments_.array(id).layout().distinct)
        refuse(name, "must show its cells as that array does; take the same view of it");
      all.set(parameter_named(gradient_.signature(), parameter), array);
    }
  }

  Event run(const Program& program, const BoundArguments& arguments, const LaunchOptions& options,
            Location call) const {
    if (options.keep_outputs)
      throw ArgumentError{"a gradient cannot keep its outputs; declare them inout"};
    const i64 in_use = charge_scratch(source_, intermediate_bytes_, queue_.scratch_budget(options));
    std::vector<BoundStep> steps = bind_steps(queue_, program, arguments, options, in_use);
    for (BoundStep& step : steps) step.compile();
    return Executor{queue_.details(), options.wait_for, call}.run(program, steps);
  }

  Queue queue_;
  Gradient gradient_;
  const KernelData& source_;
  BoundArguments arguments_;
  ScratchPool::Lease lease_;
  /// Of the source's own temporaries, which count against the scratch budget as in its launches.
  double intermediate_bytes_ = 0;
  std::map<SymbolId, std::optional<WriteWatch>> watches_;
  bool has_run_ = false;
};

Tape::Tape(Queue queue, Gradient gradient, const std::vector<Argument>& arguments)
    : recording_{std::make_shared<Recording>(std::move(queue), std::move(gradient), arguments)} {}

Event Tape::forward(const LaunchOptions& options, Here where) {
  return recording_->forward(options, where);
}

Event Tape::backward(const std::vector<Argument>& seeds, const std::vector<Argument>& gradients,
                     const LaunchOptions& options, Here where) {
  return recording_->backward(seeds, gradients, options, where);
}

}  // namespace fetchop
