// Equations are removed by substitution, as in Pugh's Omega test, and the inequalities that remain
// by Fourier-Motzkin elimination, which takes each product of unknowns for an unknown of its own.
// What grows too large is dropped. That can only admit more solutions, so "none" is always right.

#include "integer_system.hpp"

#include <algorithm>
#include <map>
#include <numeric>

namespace fetchop {
namespace {

using Monomial = Polynomial::Monomial;

constexpr std::size_t max_inequalities = 200;
constexpr int max_substitutions = 100;
constexpr int max_cases = 300;

bool is_constant(const Monomial& term) { return term.factors == Polynomial::no_factors; }

i64 constant_of(const Polynomial& value) {
  const auto found = std::ranges::find_if(value.terms(), is_constant);
  return found == value.terms().end() ? 0 : found->coefficient;
}

/// The greatest common divisor of the unknowns' coefficients, or 0 if there is no unknown.
i64 common_divisor(const Polynomial& value) {
  i64 divisor = 0;
  for (const Monomial& term : value.terms())
    divisor = is_constant(term) ? divisor : std::gcd(divisor, term.coefficient);
  return divisor;
}

/// Divides each coefficient, rounding down.
Polynomial divided(const Polynomial& value, i64 divisor) {
  Polynomial quotient;
  for (Monomial term : value.terms()) {
    const bool is_inexact = term.coefficient % divisor != 0;
    term.coefficient = term.coefficient / divisor -
                       (is_inexact && (term.coefficient < 0) != (divisor < 0) ? 1 : 0);
    quotient = quotient + Polynomial{term};
  }
  return quotient;
}

/// The product that has the fewest pairs of a lower and an upper bound.
Polynomial::Factors cheapest_to_eliminate(const std::vector<Polynomial>& inequalities) {
  std::map<Polynomial::Factors, std::array<int, 2>> bounds;
  for (const Polynomial& inequality : inequalities) {
    for (const Monomial& term : inequality.terms()) {
      if (!is_constant(term)) ++bounds[term.factors][term.coefficient > 0 ? 0 : 1];
    }
  }
  const auto pairs = [](const auto& entry) { return entry.second[0] * entry.second[1]; };
  return std::ranges::min_element(bounds, {}, pairs)->first;
}

bool inequalities_may_hold(std::vector<Polynomial> given) {
  for (;;) {
    std::vector<Polynomial> tight;
    for (const Polynomial& inequality : given) {
      if (!inequality.is_valid()) continue;
      const i64 divisor = common_divisor(inequality);
      if (divisor == 0 && constant_of(inequality) < 0) return false;
      if (divisor == 0 || tight.size() == max_inequalities) continue;
      const Polynomial reduced = divided(inequality, divisor);
      if (std::ranges::find(tight, reduced) == tight.end()) tight.push_back(reduced);
    }
    if (tight.empty()) return true;

    const Polynomial::Factors product = cheapest_to_eliminate(tight);
    const auto slope = [&](const Polynomial& inequality) {
      const auto found = std::ranges::find(inequality.terms(), product, &Monomial::factors);
      return found == inequality.terms().end() ? 0 : found->coefficient;
    };
    given.clear();
    for (const Polynomial& lower : tight) {
      if (slope(lower) == 0) given.push_back(lower);
      if (slope(lower) <= 0) continue;
      for (const Polynomial& upper : tight) {
        if (slope(upper) < 0) given.push_back(lower * -slope(upper) + upper * slope(lower));
      }
    }
  }
}

/// `rows * width + rest = 0` with `|rest| < width`, as where two flattened indices are equal, is
/// replaced by `rows = 0` and `rest = 0`.
bool split_first_equation(Constraints& system) {
  const Polynomial equation = system.zero.front();
  const auto is_impossible = [&](const Polynomial& inequality) {
    std::vector<Polynomial> all = system.nonnegative;
    all.push_back(inequality);
    return inequality.is_valid() && !inequalities_may_hold(std::move(all));
  };
  for (const Monomial& term : equation.terms()) {
    if (term.factors[1] == Id::none) continue;
    for (const Id factor : term.factors) {
      if (factor == Id::none) break;
      const Polynomial width{factor};
      const Polynomial rows = equation.coefficient_of(factor);
      const Polynomial rest = equation - rows * width;
      if (!is_impossible(rest - width) || !is_impossible(rest * -1 - width)) continue;
      system.zero.front() = rows;
      system.zero.push_back(rest);
      return true;
    }
  }
  return false;
}

/// Of the unknowns that stand in one term, and alone in it, that with the smallest coefficient.
std::optional<Monomial> pivot_of(const Polynomial& equation) {
  std::optional<Monomial> best;
  for (const Monomial& term : equation.terms()) {
    const bool is_linear = !is_constant(term) && term.factors[1] == Id::none &&
                           equation.coefficient_of(term.factors[0]) == term.coefficient;
    if (is_linear && (!best || std::abs(term.coefficient) < std::abs(best->coefficient)))
      best = term;
  }
  return best;
}

void substitute(Constraints& system, Id unknown, const Polynomial& value) {
  for (auto* const list : {&system.zero, &system.nonnegative}) {
    for (Polynomial& constraint : *list) constraint = constraint.with(unknown, value);
  }
}

bool may_hold(Constraints system) {
  for (int steps = 0; !system.zero.empty() && steps < max_substitutions; ++steps) {
    Polynomial equation = system.zero.front();
    const i64 divisor = equation.is_valid() ? common_divisor(equation) : 0;
    const i64 constant = equation.is_valid() ? constant_of(equation) : 0;
    if ((divisor == 0 ? constant : constant % divisor) != 0) return false;
    if (divisor != 0) {
      if (split_first_equation(system)) continue;
      equation = system.zero.front() = divided(equation, divisor);
      const std::optional<Monomial> pivot = pivot_of(equation);
      const Polynomial others = pivot ? equation - Polynomial{*pivot} : Polynomial{};
      if (pivot && std::abs(pivot->coefficient) == 1) {
        substitute(system, pivot->factors[0], others * -pivot->coefficient);
      } else if (const Polynomial shift = pivot ? divided(others, pivot->coefficient) : 0;
                 common_divisor(shift) != 0) {
        // A step of Euclid's algorithm, which makes the other coefficients smaller than this one.
        substitute(system, pivot->factors[0], Polynomial{pivot->factors[0]} - shift);
        continue;
      } else {
        system.nonnegative.insert(system.nonnegative.end(), {equation, equation * -1});
      }
    }
    system.zero.erase(system.zero.begin());
  }
  return inequalities_may_hold(std::move(system.nonnegative));
}

bool search(const Constraints& fixed, std::span<const Alternatives> choices, int& cases_left) {
  if (--cases_left < 0) return true;
  if (!may_hold(fixed)) return false;
  return choices.empty() ||
         std::ranges::any_of(choices.front(), [&](const Constraints& alternative) {
           Constraints both = fixed;
           both.add(alternative);
           return search(both, choices.subspan(1), cases_left);
         });
}

}  // namespace

void Constraints::add(const Constraints& other) {
  zero.insert(zero.end(), other.zero.begin(), other.zero.end());
  nonnegative.insert(nonnegative.end(), other.nonnegative.begin(), other.nonnegative.end());
}

bool may_have_solution(const Constraints& fixed, std::span<const Alternatives> choices) {
  int cases_left = max_cases;
  return search(fixed, choices, cases_left);
}

}  // namespace fetchop
