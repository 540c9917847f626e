// An item keeps no stack of values. Each scope runs again as far as its gradients need, noting its
// variables before each branch and loop, and is then walked backwards. A branch or loop starts
// anew from those notes.

#include "reverse.hpp"

#include <algorithm>

#include "checkpoints.hpp"
#include "emit/compensation.hpp"
#include "fetchop/expr/term.hpp"
#include "needs.hpp"
#include "slopes.hpp"

namespace fetchop {
namespace {

/// The values of variables at one point.
using Snapshot = std::map<Id, IrValue>;

class Reverser {
 public:
  explicit Reverser(const Problem& problem)
      : problem_{problem},
        kernel_{problem.kernel},
        planner_{problem},
        rewriter_{kernel_},
        ir_{rewriter_.ir()},
        is_assigned_(kernel_.nodes.size()) {
    for (const Node& node : kernel_.nodes) {
      if (node.op == Op::assign) is_assigned_[node[0]] = true;
    }
    rewriter_.replay_prelude();
    rewriter_.replay({kernel_.launch, kernel_.body().first});
  }

  Kernel reverse(std::string_view name) {
    sweep(kernel_.launch, kernel_.body());
    for (const Id id : kernel_.prelude().reversed()) {
      if (planner_.has_work(id)) take_back(id);
    }
    return finish(name);
  }

  Kernel count_winners(std::string_view name) {
    std::set<Id> sites;
    std::vector<Id> values;
    for (const Id id : kernel_.body()) {
      const Node& node = kernel_[id];
      if (node.op != Op::atomic || companions_of(id).writes != Writes::extrema) continue;
      sites.insert(id);
      const auto indices = kernel_[node[0]].operands();
      values.insert(values.end(), indices.begin(), indices.end());
      values.insert(values.end(), {node[1], node.scope});
    }
    const Needs needs = planner_.of(kernel_.launch, values);
    for (const Id id : kernel_.body()) {
      if (needs.nodes.contains(id)) compute(id);
      if (!sites.contains(id)) continue;
      when(has_won(id), [&] { beside(id, companions_of(id).winners).atomic(AtomicOp::inc, {}); });
    }
    return finish(name);
  }

 private:
  Kernel finish(std::string_view name) {
    ir_.end();
    return ir_.finish_as_source(name);
  }

  // Running forwards.

  IrValue image(Id old) { return {ir_, rewriter_[old]}; }

  /// An address in a record, which only counters go into.
  Id rebuilt(Id old) {
    Node node = kernel_[old];
    if (!is_pure(node.op) || is_launch_constant(kernel_, old)) return rewriter_[old];
    for (Id& slot : node.slots) slot = slot == Id::none ? slot : rebuilt(slot);
    return ir_.append(node);
  }

  void compute(Id id) {
    rewriter_.replay({id, next(id)}, [this](Id old) -> std::optional<Id> {
      if (!needs_record(kernel_, problem_.effects, old)) return std::nullopt;
      return ir_.load(rebuilt(problem_.records.address_for(kernel_, old)));
    });
  }

  void compute(const Needs& needs, Keys<Id> part) {
    for (auto at = needs.nodes.lower_bound(part.first); at != needs.nodes.end() && *at < part.last;
         ++at)
      compute(*at);
  }

  /// Gives each variable a new home with the value noted.
  void restore(const Snapshot& snapshot) {
    for (const auto& [variable, value] : snapshot) {
      rewriter_.replay({variable, next(variable)},
                       [this, initial = value](Id) { return ir_.variable(initial); });
    }
  }

  [[nodiscard]] const Companions& companions_of(Id access) const {
    static const Companions none;
    const SymbolId array = kernel_.array_of(access);
    return problem_.companions.keys().contains(array) ? problem_.companions[array] : none;
  }

  /// The cell of another array at the indices of an access.
  Reference beside(Id access, SymbolId array) {
    return {ir_, ir_.address(array, rewriter_.translated(kernel_[access][0]).operands())};
  }

  IrValue has_won(Id atomic) {
    const Id record = problem_.records.address_for(kernel_, atomic);
    const IrValue operand =
        record == Id::none ? image(kernel_[atomic][1]) : Reference{ir_, rebuilt(record)}.get();
    return operand.equals(beside(atomic, companions_of(atomic).after).get());
  }

  // The gradients of values and variables, which are never of a short type.

  struct Sum {
    std::optional<IrValue> value{};
    /// Takes over once a branch or loop adds to the sum.
    std::optional<Reference> variable{};
    /// For Kahan's summation, where a loop may add so often that an `f32` would drift.
    std::optional<Reference> excess{};
  };

  [[nodiscard]] bool may_repeat_often(Id id, Id outermost) const {
    constexpr i64 few = 1 << 10;
    i64 times = 1;
    for (Id loop = kernel_.loop_around(id); loop != Id::none && loop >= outermost && times <= few;
         loop = kernel_.loop_around(loop)) {
      const Node& node = kernel_[loop];
      const auto begin = node.op == Op::for_ ? kernel_.integer(node[0]) : std::nullopt;
      const auto end = node.op == Op::for_ ? kernel_.integer(node[1]) : std::nullopt;
      if (!begin || !end || std::min(*begin, *end) < -few || std::max(*begin, *end) > few)
        return true;
      times *= std::abs(*end - *begin);
    }
    return times > few;
  }

  static IrValue widened(IrValue value) {
    return is_float(value.type()) ? value.to(promoted(value.type())) : value;
  }

  IrValue zero_for(Id id) {
    return constant(ir_, Constant::from_real(promoted(kernel_[id].type), 0));
  }

  const Reference& in_variable(Id id) {
    Sum& sum = sums_[id];
    if (!sum.variable) {
      const u32 name = kernel_[id].name;
      sum.variable = Reference::variable(name == 0 ? "gradient" : "d_" + kernel_.names[name],
                                         sum.value ? *sum.value : zero_for(id));
    }
    return *sum.variable;
  }

  void add(Id id, IrValue gradient) {
    if (id == Id::none || !problem_.active[id]) return;
    gradient = gradient.to(promoted(kernel_[id].type));
    Sum& sum = sums_[id];
    if (sum.variable && sum.excess) return add_compensated(*sum.variable, *sum.excess, gradient);
    if (sum.variable) return sum.variable->set(sum.variable->get() + gradient);
    sum.value = sum.value ? *sum.value + gradient : gradient;
  }

  IrValue gradient_of(Id id) {
    const Sum& sum = sums_[id];
    return sum.variable ? sum.variable->get() : sum.value ? *sum.value : zero_for(id);
  }

  // Going backwards.

  void sweep(Id marker, Keys<Id> scope) {
    const Needs& needs = planner_.of_work(marker);
    std::vector<std::pair<Id, Snapshot>> work;
    for (Id id = scope.first; id != scope.last; id = next(kernel_.statement_end(id))) {
      if (planner_.has_work(id)) {
        Snapshot& snapshot = work.emplace_back(id, Snapshot{}).second;
        for (const Id read :
             opens_scope(kernel_[id].op) ? planner_.outside_of(id) : std::set<Id>{}) {
          if (kernel_[read].op == Op::variable) snapshot[read] = {ir_, ir_.read(rewriter_[read])};
        }
      }
      compute(needs, {id, next(kernel_.statement_end(id))});
    }
    for (const auto& [id, snapshot] : work) {
      if (kernel_[id].op == Op::variable) in_variable(id);
    }
    std::ranges::reverse(work);
    for (const auto& [id, snapshot] : work) {
      opens_scope(kernel_[id].op) ? take_back_compound(id, snapshot) : take_back(id);
    }
  }

  void take_back_compound(Id id, const Snapshot& snapshot) {
    for (const Id inner : Keys<Id>{id, kernel_.statement_end(id)}) {
      if (opens_scope(kernel_[inner].op) || !planner_.has_work(inner)) continue;
      for (const Id operand : kernel_[inner].operands()) {
        if (operand >= id || !problem_.active[operand]) continue;
        const bool is_narrow = in_variable(operand).type() == Scalar::f32;
        // The gradient of a variable that is assigned starts anew each time.
        if (is_narrow && !sums_[operand].excess && !is_assigned_[operand] &&
            may_repeat_often(inner, id))
          sums_[operand].excess = Reference::variable("excess", zero_for(operand));
      }
    }
    ir_.at(kernel_[id].position);
    if (is_loop(kernel_[id].op)) return take_back_loop(id, snapshot);
    for (Id marker = id; opens_scope(kernel_[marker].op); marker = kernel_[marker].end) {
      rewriter_.copy(marker);
      restore(snapshot);
      sweep(marker, kernel_.inside(marker));
    }
    ir_.end();
  }

  /// Runs what decides the end of a loop, to count its trips.
  IrValue count_trips(Id loop, const Needs& exit, const Snapshot& snapshot) {
    restore(snapshot);
    const Reference trips = Reference::variable("trips", integer(ir_, 0, Scalar::i64));
    compute(loop);
    compute(exit, kernel_.inside(loop));
    trips.set(trips.get() + 1);
    ir_.end();
    return trips.get();
  }

  void take_back_loop(Id loop, const Snapshot& snapshot) {
    const Needs& needs = planner_.of_work(loop);
    const Needs exit = planner_.of_exit(loop);
    const std::vector<IrValue> bounds = operands_of(ir_, rewriter_.translated(loop));
    if (bounds.empty() && exit.nodes.empty()) ir_.refuse("this loop never ends");
    const IrValue trips =
        exit.nodes.empty() ? trips_of(bounds).to(Scalar::i64) : count_trips(loop, exit, snapshot);
    restore(snapshot);
    const auto enter = [&](IrValue trip) {
      if (!bounds.empty()) rewriter_.bind(loop, counter_at(bounds, trip));
    };
    std::vector<Reference> carried;
    for (const Id variable : needs.changed) carried.emplace_back(ir_, rewriter_[variable]);
    std::optional<Checkpoints> checkpoints;
    if (!carried.empty()) checkpoints.emplace(carried, trips);
    const auto go_back_through = [&](IrValue trip, const std::function<void()>& bind_counter) {
      if (checkpoints) {
        checkpoints->restore(trip, [&](IrValue earlier) {
          enter(earlier);
          compute(needs, kernel_.inside(loop));
        });
      }
      bind_counter();
      sweep(loop, kernel_.inside(loop));
    };

    if (exit.nodes.empty() && bounds[2].fixed() == 1 && !is_short(bounds[2].type())) {
      // Mirroring the loop's own counter lets the proofs of its indices go through again.
      return count("step", bounds[0], bounds[1], bounds[2], [&](IrValue step) {
        const IrValue trip = bounds[1].wrapping(Op::sub, 1).wrapping(Op::sub, step);
        go_back_through(trip.bits().to(Scalar::i64),
                        [&] { rewriter_.bind(loop, bounds[0].wrapping(Op::add, trip)); });
      });
    }
    count("step", trips, [&](IrValue step) {
      const IrValue trip = (trips - 1 - step).named("trip");
      go_back_through(trip, [&] { enter(trip); });
    });
  }

  void take_back(Id id) {
    const Node& node = kernel_[id];
    ir_.at(node.position);
    if (is_access(node.op)) return take_back_access(id);
    if (node.op == Op::assign) {
      const Reference& variable = in_variable(node[0]);
      const IrValue gradient = variable.get();
      variable.set(zero_for(node[0]));
      return add(node[1], gradient);
    }
    const IrValue gradient = gradient_of(id);
    if (node.op == Op::read || node.op == Op::variable) return add(node[0], gradient);
    if (node.op == Op::parameter) {
      const Term total = term::address(ir_, problem_.companions[node.symbol].gradient,
                                       std::array{ir_.literal(0, Scalar::i64)});
      Reference{ir_, total[node.detail]}.atomic(AtomicOp::add, {gradient.to(node.type)});
      return;
    }
    const auto operand = [&](std::size_t at) { return widened(image(node[at])); };
    for (std::size_t at = 0; at < node.operands().size(); ++at) {
      if (problem_.active[node[at]] && passes_gradient(node.op, at))
        add(node[at], pull_back(node.op, at, gradient, operand));
    }
  }

  void take_back_access(Id id) {
    const Node& node = kernel_[id];
    const Companions& array = companions_of(id);
    const auto seed = [&] { return widened(beside(id, array.seed).get()); };
    switch (array.writes) {
      case Writes::none:
        beside(id, array.gradient).atomic(AtomicOp::add, {gradient_of(id).to(node.type)});
        return;
      case Writes::owned: return take_back_owned(id, beside(id, array.work));
      case Writes::extrema:
        if (!problem_.active[node[1]]) return;
        in_variable(node[1]);
        return when(has_won(id), [&] {
          const IrValue whole = seed();
          add(node[1], whole / beside(id, array.winners).get().to(whole.type()));
        });
      default: break;
    }
    if (node.op == Op::store && problem_.inputs[kernel_.array_of(id)]) {
      const Reference work = beside(id, array.work);
      work.set(constant(ir_, Constant::from_real(work.type(), 0)));
    }
    if (!problem_.active[node[1]]) return;
    const bool subtracts = node.op == Op::atomic && node.atomic() == AtomicOp::sub;
    add(node[1], subtracts ? seed().wrapping(Op::neg) : seed());
  }

  void take_back_owned(Id id, const Reference& work) {
    const Node& node = kernel_[id];
    const IrValue later = widened(work.get());
    const Op plain = node.op == Op::atomic ? info(node.atomic()).plain : Op::erased;
    IrValue earlier = node.op == Op::load ? later : later.like(0);
    if (plain != Op::erased) {
      const auto operand = [&](std::size_t at) { return widened(image(at == 0 ? id : node[1])); };
      earlier = pull_back(plain, 0, later, operand);
      if (problem_.active[node[1]]) add(node[1], pull_back(plain, 1, later, operand));
    } else {
      add(node[1], later);
    }
    if (problem_.active[id]) earlier = earlier + gradient_of(id);
    work.set(earlier.to(work.type()));
  }

  const Problem& problem_;
  const KernelData& kernel_;
  Planner planner_;
  Rewriter rewriter_;
  IrBuilder& ir_;
  PerNode<bool> is_assigned_;
  std::map<Id, Sum> sums_;
};

}  // namespace

Kernel reverse_kernel(const Problem& problem, std::string_view name) {
  return Reverser{problem}.reverse(name);
}

Kernel winners_kernel(const Problem& problem, std::string_view name) {
  return Reverser{problem}.count_winners(name);
}

}  // namespace fetchop
