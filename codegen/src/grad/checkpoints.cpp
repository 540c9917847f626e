#include "checkpoints.hpp"

#include <algorithm>

namespace fetchop {
namespace {

/// Enough to halve any number of trips down to one.
constexpr i64 max_checkpoints = 64;

SymbolId stack(IrBuilder& ir, std::string_view name, Scalar type, i64 size) {
  const SymbolId symbol = ir.add_symbol(name, Role::private_, Type{type});
  ir.set_extents(symbol, std::array{ir.literal(size, Scalar::i64)});
  ir.declare(symbol, Hint::uninitialised);
  return symbol;
}

}  // namespace

Checkpoints::Checkpoints(std::vector<Reference> variables, IrValue trips)
    : variables_{std::move(variables)},
      capacity_{std::clamp<i64>(trips.fixed().value_or(max_checkpoints), 1, max_checkpoints)},
      top_{Reference::variable("top", trips.like(0))},
      trips_{stack(trips.ir(), "saved_trip", Scalar::i64, capacity_)} {
  for (const Reference& variable : variables_)
    stacks_.push_back(stack(trips.ir(), "saved", variable.type(), capacity_));
  save(trips.like(0));
}

void Checkpoints::save(IrValue trip) const {
  const IrValue top = top_.get();
  Reference::at(trips_, top).set(trip);
  for (std::size_t at = 0; at < stacks_.size(); ++at)
    Reference::at(stacks_[at], top).set(variables_[at].get());
}

void Checkpoints::restore(IrValue trip, const std::function<void(IrValue)>& advance) const {
  IrBuilder& ir = trip.ir();
  const auto reached = [&] { return Reference::at(trips_, top_.get()).get(); };
  when(reached() > trip, [&] { top_.set(top_.get() - 1); });
  for (std::size_t at = 0; at < stacks_.size(); ++at)
    variables_[at].set(Reference::at(stacks_[at], top_.get()).get());

  ir.begin_loop();
  const IrValue from = reached().named("from");
  ir.break_unless(from < trip);
  const IrValue left = trip - from;
  const IrValue fits = left + top_.get() < capacity_;
  const IrValue half = left.ceil_div(2);
  const IrValue until = (from + fits.pick(left.like(1), half)).named("until");
  count("again", from, until, from.like(1), advance);
  top_.set(top_.get() + 1);
  save(until);
  ir.end();
}

}  // namespace fetchop
