#pragma once

#include <bit>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "fetchop/expr/atomic_operations.hpp"

namespace fetchop {

/// A scalar known on the host.
class Constant {
 public:
  constexpr Constant() = default;

  /// Keeps the low bits that `type` has room for.
  static Constant from_bits(Scalar type, u64 bits);
  /// Rounds to the float type `type`.
  static Constant from_real(Scalar type, double value);
  static Constant from_memory(Scalar type, const void* source);
  static Constant zero(Scalar type) { return from_bits(type, 0); }
  static Constant lowest(Scalar integer);
  static Constant highest(Scalar integer);

  template <ScalarType T>
  static Constant of(T value) {
    return from_memory(scalar_of<T>, &value);
  }

  [[nodiscard]] Scalar type() const { return type_; }
  /// Signed integers are sign-extended, everything else zero-extended.
  [[nodiscard]] u64 bits() const { return bits_; }
  [[nodiscard]] i64 integer() const { return static_cast<i64>(bits_); }
  /// The exact value of a float.
  [[nodiscard]] double real() const;
  [[nodiscard]] bool is_negative() const { return is_signed(type_) && integer() < 0; }

  void to_memory(void* destination) const;

  template <ScalarType T>
  [[nodiscard]] T as() const {
    T value{};
    to_memory(&value);
    return value;
  }

  bool operator==(const Constant&) const = default;

 private:
  u64 bits_ = 0;
  Scalar type_ = Scalar::none;
};

/// The value that `merge` leaves every cell unchanged by. For a float `min` or `max` it is NaN.
Constant identity_of(AtomicOp merge, Scalar type);

/// The shortest decimal that reads back exactly, whatever the locale. A finite float has a point
/// or an exponent.
std::string to_string(Constant constant);

/// A number or truth value that has no type yet, and takes that of its context.
class Literal {
 public:
  explicit Literal(Constant value) : value_{value} {}

  template <ScalarType T>
  Literal(T value) : Literal{Constant::of(value)} {}

  /// Reads `12`, `-0xff`, `1.5`, `1e-3`, `inf`, `nan`, `true` or `false`.
  static std::optional<Literal> parse(std::string_view text);

  /// Empty if an integer does not fit, a float overflows, or the kinds do not mix.
  [[nodiscard]] std::optional<Constant> as(Scalar type) const;
  /// Why `as(type)` is empty.
  [[nodiscard]] std::string misfit(Scalar type) const;

  /// The value in the type that it was written in; decimal text is `i64`, `u64` or `f64`.
  [[nodiscard]] Constant value() const { return value_; }

 private:
  Constant value_;
  /// Decimal text rounded straight to `f32`; going through `f64` would round twice.
  std::optional<f32> single_;
  /// `-0` is an integer, but keeps its sign as a float.
  bool is_minus_zero_ = false;
};

/// One literal for each component of a host scalar, vector or matrix.
template <ElementType T>
std::vector<Literal> literals_of(const T& value) {
  if constexpr (ScalarType<T>) {
    return {Literal{value}};
  } else {
    return {value.components.begin(), value.components.end()};
  }
}

}  // namespace fetchop
