#pragma once

#include <array>
#include <optional>
#include <vector>

#include "fetchop/compiler/analysis/ranges.hpp"

namespace fetchop {

/// An integer expression as a short sum of products of nodes. Arithmetic that outgrows the form
/// gives an invalid polynomial, which proves nothing.
class Polynomial {
 public:
  /// Sorted, and padded with `Id::none`.
  using Factors = std::array<Id, 4>;
  static constexpr Factors no_factors{Id::none, Id::none, Id::none, Id::none};

  struct Monomial {
    Factors factors = no_factors;
    i64 coefficient = 0;

    [[nodiscard]] bool has(Id atom) const;
    bool operator==(const Monomial&) const = default;
  };

  Polynomial(i64 constant = 0);
  explicit Polynomial(Id atom);
  explicit Polynomial(Monomial monomial);

  /// The value of `id`, looking through the arithmetic that cannot wrap.
  static Polynomial of(const Ranges& ranges, Id id);
  /// The same modulo 2^64, looking through all `i64` arithmetic. It equals the value of `id`
  /// wherever it lies in the range of `i64`, as an index that is in bounds does.
  static Polynomial of_index(const Ranges& ranges, Id id);

  [[nodiscard]] bool is_valid() const { return valid_; }
  [[nodiscard]] const std::vector<Monomial>& terms() const { return terms_; }
  [[nodiscard]] bool has(Id atom) const;
  [[nodiscard]] Interval interval(const Ranges& ranges) const;
  /// `c`, where this is `c * atom + rest` and `rest` lacks the atom. `c` may still have it.
  [[nodiscard]] Polynomial coefficient_of(Id atom) const;
  /// This with `value` in place of `atom`.
  [[nodiscard]] Polynomial with(Id atom, const Polynomial& value) const;

  friend Polynomial operator+(Polynomial a, const Polynomial& b);
  friend Polynomial operator-(const Polynomial& a, const Polynomial& b) { return a + b * -1; }
  friend Polynomial operator*(const Polynomial& a, const Polynomial& b);
  friend bool operator==(const Polynomial& a, const Polynomial& b) {
    return a.valid_ && b.valid_ && a.terms_ == b.terms_;
  }

 private:
  void add(Monomial monomial);

  std::vector<Monomial> terms_;
  bool valid_ = true;
};

/// Whether `value >= 0` follows from the bounds of indices and loop counters, together with at
/// most one of `facts`, each of which is known to be at least 0.
bool is_never_negative(const Ranges& ranges, const Polynomial& value,
                       std::span<const Polynomial> facts = {});

}  // namespace fetchop
