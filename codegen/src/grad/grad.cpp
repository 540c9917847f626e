// Puts the forward and adjoint programs together: the kernels over items, and around them those
// over the cells of written arrays.

#include "fetchop/codegen/grad.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "emit/ir_value.hpp"
#include "fetchop/compiler/cellwise.hpp"
#include "fetchop/compiler/parameters.hpp"
#include "fetchop/expr/term.hpp"
#include "reverse.hpp"
#include "signature.hpp"
#include "structure.hpp"

namespace fetchop {
namespace {

Program program_of(const Kernel& signature, const std::vector<Kernel>& kernels) {
  Program program{signature};
  for (const Kernel& kernel : kernels) program.steps.push_back({kernel.name(), kernel});
  program.bind_by_name();
  return program;
}

/// One scalar of an array, in a kernel over its cells.
struct Place {
  IrBuilder& ir;
  std::span<const Id> indices;
  std::size_t component;

  [[nodiscard]] Reference in(SymbolId array) const {
    return {ir, term::address(ir, array, indices)[component]};
  }
};

class Differentiator {
 public:
  Differentiator(const Kernel& kernel, const std::vector<std::string>& wrt,
                 const std::vector<std::string>& of)
      : kernel_{kernel},
        source_{*kernel},
        effects_{analyse_effects(Ranges{source_})},
        inputs_{gradient_inputs(source_, wrt)},
        outputs_{gradient_outputs(source_, of)},
        base_{source_},
        companions_(source_.symbols.size()) {}

  Gradient run() {
    base_.replay_prelude();
    const Records records{base_, effects_};
    for (const SymbolId id : source_.symbols.keys()) add_companions(id);
    const std::size_t symbols = base_.ir().kernel().symbols.size();
    while (inputs_.size() < symbols) inputs_.add(false);
    while (outputs_.size() < symbols) outputs_.add(false);

    const Kernel plain = without_jumps(*forward(records, [](SymbolId) { return true; }));
    const Activity active{*plain, inputs_, outputs_};
    const Problem problem{*plain, effects_, records, active, inputs_, companions_};
    std::vector<SymbolId> written;
    for (const SymbolId id : source_.symbols.keys()) {
      if (!source_[id].is_array_parameter() || source_[id].is_read_only() || !active[id]) continue;
      written.push_back(id);
      companions_[id].writes = classify_writes(source_, effects_, id);
      if (companions_[id].writes >= Writes::stores) require_distinct_cells(id);
    }

    for (const SymbolId id : written) start_work(id);
    adjoint_.push_back(with_tight_parameters(reverse_kernel(problem, named("adjoint"))));
    for (const SymbolId id : written) pass_to_initial_values(id);

    std::erase_if(written, [&](SymbolId id) { return companions_[id].writes != Writes::extrema; });
    for (const SymbolId id : written) save_initial_values(id);
    const std::size_t main_step = forward_.size();
    for (const SymbolId id : written) save_extrema(id);
    if (!written.empty())
      forward_.push_back(with_tight_parameters(winners_kernel(problem, named("winners"))));
    const Kernel main = forward(records, [&](SymbolId record) { return is_used(record); });
    forward_.insert(forward_.begin() + static_cast<std::ptrdiff_t>(main_step),
                    with_tight_parameters(
                        main, [&](SymbolId id) { return source_.symbols.keys().contains(id); }));

    return assemble(records);
  }

 private:
  [[nodiscard]] std::string named(std::string_view step) const {
    return fmt::format("{}_{}", source_.name, step);
  }

  const std::string& name_of(SymbolId id) { return base_.ir().kernel()[id].name; }

  void add_companions(SymbolId id) {
    if (!is_float(source_[id].type.scalar) || !source_[id].is_positional()) return;
    const Symbol& own = source_[id];
    const auto add = [&](const char* suffix, Scalar type) {
      return add_companion(base_.ir(), id, suffix, Role::inout, type);
    };
    const Scalar real = own.type.scalar;
    Companions& companions = companions_[id];
    companions.gradient = add("_grad", real);
    if (own.is_scalar() || own.is_read_only()) return;
    companions.seed = add("_seed", real);
    companions.work = add("_work", real);
    companions.before = add("_before", real);
    companions.after = add("_after", real);
    companions.winners = add("_winners", Scalar::u32);
    companions.first_alias = add("_first", Scalar::u32);
  }

  void require_distinct_cells(SymbolId id) {
    needs_distinct_cells_.push_back(
        {id,
         ArgumentError{source_.locate(effects_[id].accesses.front()),
                       fmt::format("there is no gradient through '{}': in this argument's layout "
                                   "two indices may be one cell, so no item owns one; add to it",
                                   source_[id].name)}});
  }

  Kernel forward(const Records& records, const std::function<bool(SymbolId)>& is_wanted) const {
    Rewriter rewriter = base_;
    records.replay(rewriter, is_wanted);
    return rewriter.ir().finish_as_source(source_.name);
  }

  /// A kernel that visits every scalar of `array`. It first sets `filled` to all ones.
  Kernel over_cells(SymbolId array, const char* step, const std::function<void(Place)>& visit,
                    SymbolId filled = SymbolId::none) {
    IrBuilder ir = base_.ir();
    ir.at(source_[array].position);
    const std::size_t components = source_[array].type.components();
    if (filled != SymbolId::none) {
      ir.edit(filled).role = Role::out;
      ir.edit(filled).is_always_set = true;
      ir.edit(filled).contents.assign(components, Constant::highest(Scalar::u32));
    }
    launch_over_elements(ir, array, [&](std::span<const Id> indices) {
      for (std::size_t at = 0; at < components; ++at) visit({ir, indices, at});
    });
    return with_tight_parameters(ir.finish_as_source(named(source_[array].name + step)));
  }

  void start_work(SymbolId id) {
    const Companions& array = companions_[id];
    if (array.writes != Writes::owned && (array.writes < Writes::stores || !inputs_[id])) return;
    adjoint_.push_back(over_cells(id, "_start", [&](Place place) {
      const IrValue zero = constant(place.ir, Constant::from_real(source_[id].type.scalar, 0));
      const IrValue seed = outputs_[id] ? place.in(array.seed).get() : zero;
      place.in(array.work).set(seed);
    }));
  }

  /// Whether a cell's initial value is among the winners of its `min` or `max`.
  IrValue keeps_initial_value(SymbolId id, Place place, IrValue result) const {
    const IrValue initial = source_[id].role == Role::out
                                ? constant(place.ir, source_[id].contents[place.component])
                                : place.in(companions_[id].before).get();
    const IrValue is_equal = initial.equals(result);
    return is_equal | result.wrapping(Op::isnan);
  }

  void save_initial_values(SymbolId id) {
    if (source_[id].role == Role::out) return;
    forward_.push_back(over_cells(id, "_save", [&](Place place) {
      const IrValue initial = place.in(id).get();
      place.in(companions_[id].before).set(initial);
    }));
  }

  void save_extrema(SymbolId id) {
    forward_.push_back(over_cells(id, "_results", [&](Place place) {
      const IrValue result = place.in(id).get();
      place.in(companions_[id].after).set(result);
      const IrValue winners = keeps_initial_value(id, place, result).to(Scalar::u32);
      place.in(companions_[id].winners).set(winners);
    }));
  }

  /// Tells apart the indices that may name one cell.
  static IrValue alias_number(SymbolId array, Place place) {
    const Symbol symbol = place.ir.kernel()[array];
    IrValue number = integer(place.ir, 0, Scalar::u32);
    for (std::size_t at = 0; at < symbol.extents.size(); ++at) {
      const Id index = place.ir.kernel()[place.in(array).place()][at];
      number = number.wrapping(Op::mul, IrValue{place.ir, symbol.extents[at]}.to(Scalar::u32));
      number = number.wrapping(Op::add, IrValue{place.ir, index}.to(Scalar::u32));
    }
    return number;
  }

  void pass_to_initial_values(SymbolId id) {
    const Companions& array = companions_[id];
    const bool has_work = array.writes >= Writes::stores;
    if (!inputs_[id] || (!has_work && !outputs_[id])) return;
    if (!has_work) {
      const auto elect = [&](Place place) {
        const IrValue number = alias_number(array.first_alias, place);
        place.in(array.first_alias).atomic(AtomicOp::min, {number});
      };
      adjoint_.push_back(over_cells(id, "_aliases", elect, array.first_alias));
    }
    adjoint_.push_back(over_cells(id, "_initial", [&](Place place) {
      const IrValue whole = place.in(has_work ? array.work : array.seed).get();
      const auto add = [&](IrValue share) {
        place.in(array.gradient).atomic(AtomicOp::add, {share});
      };
      if (has_work) return add(whole);
      // A cell that the layout shows twice still has one initial value.
      const IrValue number = alias_number(array.first_alias, place);
      when(number.equals(place.in(array.first_alias).get()), [&] {
        if (array.writes != Writes::extrema) return add(whole);
        when(keeps_initial_value(id, place, place.in(array.after).get()), [&] {
          const IrValue wide = whole.to(promoted(whole.type()));
          add((wide / place.in(array.winners).get().to(wide.type())).to(whole.type()));
        });
      });
    }));
  }

  bool is_used(SymbolId id) {
    const auto has_it = [&](const Kernel& step) { return step->find(name_of(id)).has_value(); };
    return id != SymbolId::none &&
           (std::ranges::any_of(forward_, has_it) || std::ranges::any_of(adjoint_, has_it));
  }

  /// The source's symbols, then the arrays that the two halves have beyond them.
  Gradient assemble(const Records& records) {
    Gradient result{kernel_, {{kernel_}}, {{kernel_}}};
    IrBuilder ir = base_.ir();
    std::vector<SymbolId> kept;
    for (const SymbolId id : source_.symbols.keys()) kept.push_back(id);
    const auto keep = [&](SymbolId id, Role role) {
      ir.edit(id).role = role;
      kept.push_back(id);
      return static_cast<SymbolId>(kept.size() - 1);
    };
    for (const SymbolId id : source_.symbols.keys()) {
      const Companions& array = companions_[id];
      if (outputs_[id]) {
        keep(array.seed, Role::in);
        result.seeds.push_back({source_[id].name, name_of(array.seed)});
      }
      if (inputs_[id]) {
        keep(array.gradient, Role::inout);
        result.gradients.push_back({source_[id].name, name_of(array.gradient)});
      }
      for (const SymbolId own :
           {array.work, array.before, array.after, array.winners, array.first_alias}) {
        if (is_used(own)) result.models[keep(own, Role::scratch)] = id;
      }
    }
    for (const SymbolId id : ir.kernel().symbols.keys()) {
      if (records.contains(id) && is_used(id)) keep(id, Role::scratch);
    }
    const Kernel signature = with_symbols(*finish_signature(std::move(ir), source_.name), kept);
    result.forward.program = program_of(signature, forward_);
    result.adjoint.program = program_of(signature, adjoint_);
    result.needs_distinct_cells = std::move(needs_distinct_cells_);
    return result;
  }

  const Kernel& kernel_;
  const KernelData& source_;
  PerSymbol<ArrayEffects> effects_;
  PerSymbol<bool> inputs_;
  PerSymbol<bool> outputs_;
  /// The prelude and the symbols that every kernel starts from.
  Rewriter base_;
  PerSymbol<Companions> companions_;
  std::vector<Kernel> forward_;
  std::vector<Kernel> adjoint_;
  std::vector<Gradient::DistinctCells> needs_distinct_cells_;
};

}  // namespace

Gradient grad(const Kernel& kernel, const std::vector<std::string>& wrt,
              const std::vector<std::string>& of) {
  kernel->require_accepted();
  if (kernel->has_groups()) {
    throw KernelError{kernel->locate(kernel->launch),
                      "only a 'parallel' kernel has a gradient, and not 'groups ... lanes'"};
  }
  return Differentiator{kernel, wrt, of}.run();
}

}  // namespace fetchop
