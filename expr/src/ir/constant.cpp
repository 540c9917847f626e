#include "fetchop/expr/constant.hpp"

#include <fast_float/fast_float.h>
#include <fmt/format.h>

#include <charconv>
#include <cmath>
#include <cstring>
#include <limits>

#include "fetchop/compiler/evaluate.hpp"

namespace fetchop {
namespace {

template <class Bits>
u64 read_as(const void* source) {
  Bits bits = 0;
  std::memcpy(&bits, source, sizeof bits);
  return bits;
}

template <class Bits>
void write_as(void* destination, u64 bits) {
  const auto narrowed = static_cast<Bits>(bits);
  std::memcpy(destination, &narrowed, sizeof narrowed);
}

std::optional<u64> parse_digits(std::string_view text, int base) {
  u64 number = 0;
  const char* const last = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), last, number, base);
  return error == std::errc{} && stop == last ? std::optional{number} : std::nullopt;
}

/// Nothing if the text is out of range. libc++ 19 has no `std::from_chars` for floats.
template <class Real>
std::optional<Real> parse_real(std::string_view text) {
  Real real = 0;
  const char* const last = text.data() + text.size();
  const auto [stop, error] = fast_float::from_chars(text.data(), last, real);
  // fast_float 3.9 rounds to zero or infinity without an error.
  const bool has_nonzero_digit = text.find_first_of("123456789") < text.find_first_of("eE");
  const bool is_out_of_range = has_nonzero_digit && (real == 0 || std::isinf(real));
  if (error != std::errc{} || stop != last || is_out_of_range) return std::nullopt;
  return real;
}

std::optional<Literal> parse_integer(std::string_view text) {
  const bool negative = text.starts_with('-');
  if (negative) text.remove_prefix(1);
  const bool hexadecimal = text.starts_with("0x") || text.starts_with("0X");
  const auto magnitude = hexadecimal ? parse_digits(text.substr(2), 16) : parse_digits(text, 10);
  constexpr u64 sign = u64{1} << 63;
  if (!magnitude || (negative && *magnitude > sign)) return std::nullopt;
  if (negative) return static_cast<i64>(0 - *magnitude);
  return *magnitude < sign ? Literal{static_cast<i64>(*magnitude)} : Literal{*magnitude};
}

/// A 16-bit float has few enough digits to search for the shortest.
std::string shortest_digits(Constant constant) {
  const double value = constant.real();
  if (constant.type() == Scalar::f64) return fmt::format("{}", value);
  if (is_short(constant.type()) && value != std::trunc(value)) {
    for (int digits = 1; digits <= 5; ++digits) {
      std::string text = fmt::format("{:.{}g}", value, digits);
      if (Constant::from_real(constant.type(), parse_real<f64>(text).value_or(0)) == constant)
        return text;
    }
  }
  return fmt::format("{}", static_cast<f32>(value));
}

}  // namespace

Constant Constant::from_bits(Scalar type, u64 bits) {
  const int spare = (64 - bits_of(type)) % 64;
  Constant constant;
  constant.type_ = type;
  if (type == Scalar::boolean) {
    constant.bits_ = bits != 0 ? 1 : 0;
  } else if (is_signed(type)) {
    constant.bits_ = static_cast<u64>(static_cast<i64>(bits << spare) >> spare);
  } else {
    constant.bits_ = bits << spare >> spare;
  }
  return constant;
}

Constant Constant::from_real(Scalar type, double value) {
  switch (type) {
    case Scalar::f16: return of(f16{value});
    case Scalar::bf16: return of(bf16{value});
    case Scalar::f32: return of(static_cast<f32>(value));
    default: return of(value);
  }
}

Constant Constant::from_memory(Scalar type, const void* source) {
  switch (bytes_of(type)) {
    case 1: return from_bits(type, read_as<u8>(source));
    case 2: return from_bits(type, read_as<u16>(source));
    case 4: return from_bits(type, read_as<u32>(source));
    default: return from_bits(type, read_as<u64>(source));
  }
}

void Constant::to_memory(void* destination) const {
  switch (bytes_of(type_)) {
    case 1: write_as<u8>(destination, bits_); break;
    case 2: write_as<u16>(destination, bits_); break;
    case 4: write_as<u32>(destination, bits_); break;
    default: write_as<u64>(destination, bits_);
  }
}

Constant Constant::lowest(Scalar integer) {
  return from_bits(integer, is_signed(integer) ? u64{1} << (bits_of(integer) - 1) : 0);
}

Constant Constant::highest(Scalar integer) { return from_bits(integer, ~lowest(integer).bits()); }

double Constant::real() const {
  switch (type_) {
    case Scalar::f16: return static_cast<f32>(std::bit_cast<f16>(static_cast<u16>(bits_)));
    case Scalar::bf16: return static_cast<f32>(std::bit_cast<bf16>(static_cast<u16>(bits_)));
    case Scalar::f32: return std::bit_cast<f32>(static_cast<u32>(bits_));
    default: return std::bit_cast<f64>(bits_);
  }
}

Constant identity_of(AtomicOp merge, Scalar type) {
  if (is_float(type)) {
    const bool is_extremum = merge == AtomicOp::min || merge == AtomicOp::max;
    // Adding +0 would turn a cell of -0 into +0.
    return Constant::from_real(type, is_extremum              ? std::nan("")
                                     : merge == AtomicOp::mul ? 1
                                                              : -0.0);
  }
  switch (merge) {
    case AtomicOp::min: return Constant::highest(type);
    case AtomicOp::max: return Constant::lowest(type);
    case AtomicOp::bit_and: return Constant::from_bits(type, ~u64{0});
    default:
      return Constant::from_bits(type,
                                 merge == AtomicOp::mul || merge == AtomicOp::logical_and ? 1 : 0);
  }
}

std::string to_string(Constant constant) {
  if (constant.type() == Scalar::boolean) return constant.bits() != 0 ? "true" : "false";
  if (is_signed(constant.type())) return fmt::to_string(constant.integer());
  if (is_integer(constant.type())) return fmt::to_string(constant.bits());
  if (std::isnan(constant.real())) return "nan";
  std::string text = shortest_digits(constant);
  if (text.find_first_of(".ei") == std::string::npos) text += ".0";
  return text;
}

std::optional<Literal> Literal::parse(std::string_view text) {
  if (text == "true" || text == "false") return text == "true";
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  if (auto integer = parse_integer(text)) {
    integer->is_minus_zero_ = text.starts_with('-') && integer->value_.bits() == 0;
    return integer;
  }
  const auto real = parse_real<f64>(text);
  if (!real) return std::nullopt;
  Literal literal{*real};
  literal.single_ = parse_real<f32>(text);
  return literal;
}

std::optional<Constant> Literal::as(Scalar type) const {
  const Scalar from = value_.type();
  if ((from == Scalar::boolean) != (type == Scalar::boolean)) return std::nullopt;
  if (is_float(from) && !is_float(type)) return std::nullopt;
  if (type == Scalar::f32 && single_) return Constant::of(*single_);
  if (is_float(type) && is_minus_zero_) return Constant::from_real(type, -0.0);
  const auto result = convert(type, value_);
  if (!result) return std::nullopt;
  const bool fits =
      is_float(type)
          ? !std::isinf(result->real()) || (is_float(from) && std::isinf(value_.real()))
          : result->bits() == value_.bits() && result->is_negative() == value_.is_negative();
  return fits ? result : std::nullopt;
}

std::string Literal::misfit(Scalar type) const {
  const std::string text = to_string(value_);
  if (type == Scalar::boolean) return fmt::format("{} is not a bool; write true or false", text);
  if (value_.type() == Scalar::boolean)
    return fmt::format("{} is a bool, where {} is needed", text, name_of(type));
  if (is_float(value_.type()) && !is_float(type)) {
    return fmt::format("{} is a float, where the integer type {} is needed", text, name_of(type));
  }
  return fmt::format("{} does not fit in {}", text, name_of(type));
}

}  // namespace fetchop
