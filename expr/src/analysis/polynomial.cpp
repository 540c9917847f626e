#include "fetchop/compiler/analysis/polynomial.hpp"

#include <algorithm>

#include "fetchop/compiler/evaluate.hpp"

namespace fetchop {
namespace {

constexpr std::size_t max_terms = 24;
/// Together with the limit on extents, this keeps index arithmetic far from wrapping.
constexpr i64 max_coefficient = i64{1} << 40;
/// How many nodes one expansion, and how many substitutions one proof, may visit.
constexpr int expansion_steps = 48;
constexpr int proof_steps = 24;

Polynomial expand(const Ranges& ranges, Id id, bool modular, int& budget) {
  const KernelData& kernel = ranges.kernel();
  const Node& node = kernel[id];
  if (const auto fixed = kernel.integer(id)) return *fixed;
  modular = modular && node.type == Scalar::i64;
  if (--budget < 0 || !(modular || ranges.is_exact(id))) return Polynomial{id};
  const auto operand = [&](std::size_t at) { return expand(ranges, node[at], modular, budget); };
  switch (node.op) {
    case Op::convert: return is_integer(kernel[node[0]].type) ? operand(0) : Polynomial{id};
    case Op::neg: return operand(0) * -1;
    case Op::add: {
      const Polynomial left = operand(0);
      return left + operand(1);
    }
    case Op::sub: {
      const Polynomial left = operand(0);
      return left - operand(1);
    }
    case Op::mul: {
      const Polynomial left = operand(0);
      return left * operand(1);
    }
    case Op::shl: {
      const auto count = kernel.integer(node[1]);
      return count && *count < 40 ? operand(0) * (i64{1} << *count) : Polynomial{id};
    }
    default: return Polynomial{id};
  }
}

/// Polynomials that are never above (or, with `upper`, below) an atom.
std::vector<Polynomial> bounds_of(const Ranges& ranges, Id atom, bool upper) {
  const Node& node = ranges.kernel()[atom];
  const auto operand = [&](std::size_t at) { return Polynomial::of(ranges, node[at]); };
  std::vector<Polynomial> bounds;
  if (node.op == Op::index && upper) bounds = {operand(0) - 1};
  if (node.op == Op::for_ && ranges[node[2]].low >= 0)
    bounds = {upper ? operand(1) - 1 : operand(0)};
  if (node.op == Op::for_ && ranges[node[2]].high < 0)
    bounds = {upper ? operand(0) : operand(1) + 1};
  if (node.op == (upper ? Op::min : Op::max)) bounds = {operand(0), operand(1)};
  if ((node.op == Op::rem || node.op == Op::mod) && upper && ranges[node[1]].low >= 0)
    bounds = {operand(1) - 1};
  if ((node.op == Op::div || node.op == Op::shr) && upper && ranges[node[0]].low >= 0 &&
      ranges[node[1]].low >= 0)
    bounds = {operand(0)};
  const i64 fixed = upper ? ranges[atom].high : ranges[atom].low;
  if (fixed != Interval::infinity && fixed != Interval::minus_infinity) bounds.emplace_back(fixed);
  return bounds;
}

/// Replaces the latest atom by whichever of its bounds makes `value` smallest, until intervals
/// settle the matter.
bool prove(const Ranges& ranges, const Polynomial& value, int& budget) {
  if (!value.is_valid() || --budget < 0) return false;
  if (value.interval(ranges).low >= 0) return true;
  std::optional<Id> latest;
  for (const auto& term : value.terms()) {
    for (const Id factor : term.factors) {
      if (factor != Id::none) latest = std::max(latest.value_or(factor), factor);
    }
  }
  if (!latest) return false;
  const Polynomial slope = value.coefficient_of(*latest);
  const Interval slopes = slope.interval(ranges);
  if (slope.has(*latest) || (slopes.low < 0 && slopes.high > 0)) return false;
  return std::ranges::any_of(
      bounds_of(ranges, *latest, slopes.high <= 0), [&](const Polynomial& bound) {
        return prove(ranges, value + slope * (bound - Polynomial{*latest}), budget);
      });
}

}  // namespace

bool Polynomial::Monomial::has(Id atom) const {
  return std::ranges::find(factors, atom) != factors.end();
}

Polynomial::Polynomial(i64 constant) { add({no_factors, constant}); }
Polynomial::Polynomial(Id atom) { add({{atom, Id::none, Id::none, Id::none}, 1}); }
Polynomial::Polynomial(Monomial monomial) { add(monomial); }

Polynomial Polynomial::of(const Ranges& ranges, Id id) {
  int budget = expansion_steps;
  return expand(ranges, id, false, budget);
}

Polynomial Polynomial::of_index(const Ranges& ranges, Id id) {
  int budget = expansion_steps;
  return expand(ranges, id, true, budget);
}

void Polynomial::add(Monomial monomial) {
  valid_ = valid_ && monomial.coefficient <= max_coefficient &&
           monomial.coefficient >= -max_coefficient && terms_.size() < max_terms;
  if (!valid_ || monomial.coefficient == 0) return;
  const auto place = std::ranges::lower_bound(terms_, monomial.factors, {}, &Monomial::factors);
  if (place == terms_.end() || place->factors != monomial.factors) {
    terms_.insert(place, monomial);
    return;
  }
  place->coefficient += monomial.coefficient;
  if (place->coefficient == 0) terms_.erase(place);
}

bool Polynomial::has(Id atom) const {
  return std::ranges::any_of(terms_, [atom](const Monomial& term) { return term.has(atom); });
}

Interval Polynomial::interval(const Ranges& ranges) const {
  if (!valid_) return {};
  Interval sum{0, 0};
  for (const Monomial& term : terms_) {
    Interval product{term.coefficient, term.coefficient};
    for (const Id factor : term.factors) {
      if (factor != Id::none) product = product * ranges[factor];
    }
    sum = sum + product;
  }
  return sum;
}

Polynomial Polynomial::coefficient_of(Id atom) const {
  Polynomial result;
  result.valid_ = valid_;
  for (Monomial term : terms_) {
    if (!term.has(atom)) continue;
    *std::ranges::find(term.factors, atom) = Id::none;
    std::ranges::sort(term.factors);
    result.add(term);
  }
  return result;
}

Polynomial Polynomial::with(Id atom, const Polynomial& value) const {
  if (!valid_ || !has(atom)) return *this;
  const Polynomial slope = coefficient_of(atom);
  return *this - slope * Polynomial{atom} + slope.with(atom, value) * value;
}

Polynomial operator+(Polynomial a, const Polynomial& b) {
  a.valid_ = a.valid_ && b.valid_;
  for (const auto& term : b.terms_) a.add(term);
  return a;
}

Polynomial operator*(const Polynomial& a, const Polynomial& b) {
  Polynomial result;
  result.valid_ = a.valid_ && b.valid_;
  for (const auto& left : a.terms_) {
    for (const auto& right : b.terms_) {
      constexpr std::size_t room = std::tuple_size_v<Polynomial::Factors>;
      std::array<Id, 2 * room> merged{};
      std::ranges::merge(left.factors, right.factors, merged.begin());
      Polynomial::Monomial product{
          .coefficient =
              exactly(Op::mul, left.coefficient, right.coefficient).value_or(Interval::infinity)};
      std::copy_n(merged.begin(), room, product.factors.begin());
      result.valid_ = result.valid_ && merged[room] == Id::none;
      result.add(product);
    }
  }
  return result;
}

bool is_never_negative(const Ranges& ranges, const Polynomial& value,
                       std::span<const Polynomial> facts) {
  const auto follows = [&](const Polynomial& goal) {
    int budget = proof_steps;
    return prove(ranges, goal, budget);
  };
  return follows(value) ||
         std::ranges::any_of(facts, [&](const Polynomial& fact) { return follows(value - fact); });
}

}  // namespace fetchop
