// The laws are tried on a few values, so passing proves nothing. A refusal must be right, though,
// and that is the hard part, because an operator need only obey the laws on its own domain: counts
// are positive, a box's corners are in order, and probabilities lie below 1. So the samples come in
// several sets, each from one likely domain, and a law is broken only if it fails in every set.

#include "monoid_laws.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "fetchop/compiler/evaluate.hpp"
#include "run_function.hpp"
#include "splice.hpp"

namespace fetchop {
namespace {

using Outcome = FunctionResult::Outcome;
using Samples = std::vector<HostValue>;
/// The sentence that shows a law to be broken, if one was found.
using CounterExample = std::optional<std::string>;

Constant number(Scalar type, double value) {
  return convert(type, Constant::of(value)).value_or(Constant{});
}

/// Positive values whose components rise, or fall. No two have a component in common, since the
/// order in which an operator breaks ties is no plain mistake.
Samples samples_of(Type type, bool falling, bool below_one) {
  constexpr double spacing = 5;
  const double limit = 11 + spacing * static_cast<double>(type.components());
  Samples samples;
  for (const double first : {3, 6, 13, 10}) {
    HostValue& value = samples.emplace_back();
    for (std::size_t at = 0; at < type.components(); ++at) {
      const double whole = first + spacing * static_cast<double>(at);
      value.push_back(number(type.scalar, below_one ? whole / limit : whole));
    }
    if (falling) std::ranges::reverse(value);
  }
  return samples;
}

bool is_finite(const FunctionResult& result) {
  return result.outcome == Outcome::returned &&
         std::ranges::all_of(result.value, [](Constant part) {
           return !is_float(part.type()) || std::isfinite(part.real());
         });
}

/// Whether two values differ by no more than rounding. It is measured against their largest
/// component, since a small one may be the rounding error of a large one.
bool is_close(const HostValue& one, const HostValue& other) {
  const Scalar type = one.front().type();
  if (!is_float(type)) return one == other;
  double scale = 1;
  for (const Constant part : one) {
    if (std::isfinite(part.real())) scale = std::max(scale, std::abs(part.real()));
  }
  const double tolerance = scale * (is_short(type) ? 5e-2 : 1e-4);
  return std::ranges::equal(one, other, [&](Constant a, Constant b) {
    const double x = a.real();
    const double y = b.real();
    return x == y || (std::isnan(x) && std::isnan(y)) || std::abs(x - y) <= tolerance;
  });
}

class Examiner {
 public:
  explicit Examiner(const KernelData& function)
      : function_{function},
        type_{function[result_of_function].type},
        identity_{function[result_of_function].contents} {}

  void run() const {
    refuse("is not commutative", in_every_domain(&Examiner::breach_of_commutativity));
    refuse("is not associative", in_every_domain(&Examiner::breach_of_associativity));
    const std::string fault = fmt::format("does not have the identity {}", shown(identity_));
    refuse(fault, in_every_domain(&Examiner::breach_of_identity));
    refuse(fault, value_lost_to_identity());
    if (const CounterExample example = change_by_identity(identity_))
      refuse(fault, *example + "; partial results that are still empty are combined too");
  }

 private:
  void refuse(std::string_view fault, const CounterExample& example) const {
    if (!example) return;
    throw KernelError{function_.locate(function_.position),
                      fmt::format("reduction '{}' {}: {}", function_.name, fault, *example)};
  }

  [[nodiscard]] std::string shown(const HostValue& value) const {
    std::vector<std::string> parts;
    for (const Constant part : value) parts.push_back(to_string(part));
    return type_.rank() == 0 ? parts.front() : fmt::format("({})", fmt::join(parts, ", "));
  }
  [[nodiscard]] std::string call(std::string_view a, std::string_view b) const {
    return fmt::format("{}({}, {})", function_.name, a, b);
  }
  [[nodiscard]] FunctionResult combined(const HostValue& a, const HostValue& b) const {
    return run_function(function_, a, b);
  }

  CounterExample in_every_domain(CounterExample (Examiner::*breach)(const Samples&) const) const {
    CounterExample first;
    for (const bool below_one : {false, true}) {
      for (const bool falling : {false, true}) {
        if (below_one && !is_float(type_.scalar)) break;
        const CounterExample found = (this->*breach)(samples_of(type_, falling, below_one));
        if (!found) return std::nullopt;
        if (!first) first = found;
      }
    }
    return first;
  }

  [[nodiscard]] static bool disagree(const FunctionResult& one, const FunctionResult& other) {
    return is_finite(one) && is_finite(other) && !is_close(one.value, other.value);
  }

  [[nodiscard]] CounterExample breach_of_commutativity(const Samples& samples) const {
    for (const HostValue& a : samples) {
      for (const HostValue& b : samples) {
        const FunctionResult forwards = combined(a, b);
        const FunctionResult backwards = combined(b, a);
        if (!disagree(forwards, backwards)) continue;
        return fmt::format("{} is {}, but {} is {}", call(shown(a), shown(b)),
                           shown(forwards.value), call(shown(b), shown(a)), shown(backwards.value));
      }
    }
    return std::nullopt;
  }

  [[nodiscard]] CounterExample breach_of_associativity(const Samples& samples) const {
    for (std::size_t at = 0; at < samples.size(); ++at) {
      const HostValue& a = samples[at];
      const HostValue& b = samples[(at + 1) % samples.size()];
      const HostValue& c = samples[(at + 2) % samples.size()];
      const FunctionResult ab = combined(a, b);
      const FunctionResult bc = combined(b, c);
      if (!is_finite(ab) || !is_finite(bc)) continue;
      const FunctionResult left = combined(ab.value, c);
      const FunctionResult right = combined(a, bc.value);
      if (!disagree(left, right)) continue;
      return fmt::format("{} is {}, but {} is {}", call(call(shown(a), shown(b)), shown(c)),
                         shown(left.value), call(shown(a), call(shown(b), shown(c))),
                         shown(right.value));
    }
    return std::nullopt;
  }

  [[nodiscard]] CounterExample change_by_identity(const HostValue& value) const {
    for (const auto& [a, b] : {std::tie(identity_, value), std::tie(value, identity_)}) {
      const FunctionResult result = combined(a, b);
      if (result.outcome == Outcome::faulted) return call(shown(a), shown(b)) + " faults";
      if (result.outcome == Outcome::unknown || is_close(value, result.value)) continue;
      return fmt::format("{} is {}, not {}", call(shown(a), shown(b)), shown(result.value),
                         shown(value));
    }
    return std::nullopt;
  }

  /// The identity need only keep what the operator can return. So 0 is the identity of a sum that
  /// stops at 10, although it turns 13 into 10.
  [[nodiscard]] CounterExample breach_of_identity(const Samples& samples) const {
    for (const HostValue& a : samples) {
      for (const HostValue& b : samples) {
        const FunctionResult result = combined(a, b);
        if (!is_finite(result)) continue;
        if (CounterExample example = change_by_identity(result.value)) return example;
      }
    }
    return std::nullopt;
  }

  /// Finds a maximum that starts from 0, or a minimum that starts from 1. Negative and large values
  /// may lie outside the domain, so they count only if the identity replaces just that component.
  [[nodiscard]] CounterExample value_lost_to_identity() const {
    const Samples samples = samples_of(type_, false, false);
    for (std::size_t at = 0; at < type_.components(); ++at) {
      for (const double outlier : {-5, 100}) {
        HostValue a = samples[0];
        HostValue b = samples[1];
        a[at] = b[at] = number(type_.scalar, outlier);
        const FunctionResult result = combined(a, b);
        if (!is_finite(result)) continue;
        HostValue lost = result.value;
        lost[at] = identity_[at];
        if (combined(identity_, result.value).value != lost ||
            combined(result.value, identity_).value != lost)
          continue;
        if (CounterExample example = change_by_identity(result.value)) return example;
      }
    }
    return std::nullopt;
  }

  const KernelData& function_;
  Type type_;
  HostValue identity_;
};

}  // namespace

void require_monoid_laws(const KernelData& function) { Examiner{function}.run(); }

}  // namespace fetchop
