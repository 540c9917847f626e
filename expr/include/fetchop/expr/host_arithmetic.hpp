#pragma once

#include <bit>
#include <cmath>

#include "fetchop/expr/atomic_operations.hpp"

/// The atomics' arithmetic on the host, bit for bit as devices do it.
namespace fetchop::host {

/// Whether `min` replaces `old` with `value`: NaN loses to a number, and -0 is below +0.
inline bool lowers(double old, double value) {
  return value < old || (std::isnan(old) && !std::isnan(value)) ||
         (value == old && std::signbit(value));
}

/// The same for `max`.
inline bool raises(double old, double value) { return lowers(-old, -value); }

template <ScalarType T>
bool same_bits(T a, T b) {
  using Bits = HostType<unsigned_of(scalar_of<T>)>;
  return std::bit_cast<Bits>(a) == std::bit_cast<Bits>(b);
}

namespace detail {

template <class T>
T float_result(AtomicOp op, T old, T value) {
  using Wide = HostType<promoted(scalar_of<T>)>;
  const Wide a = old;
  const Wide b = value;
  switch (op) {
    case AtomicOp::add: return static_cast<T>(a + b);
    case AtomicOp::sub: return static_cast<T>(a - b);
    case AtomicOp::mul: return static_cast<T>(a * b);
    case AtomicOp::div: return static_cast<T>(a / b);
    case AtomicOp::min: return lowers(a, b) ? value : old;
    case AtomicOp::max: return raises(a, b) ? value : old;
    default: return value;
  }
}

/// Works in `u64`, where C++ wraps too.
template <class T>
T integer_result(AtomicOp op, T old, T value) {
  const auto a = static_cast<u64>(old);
  const auto b = static_cast<u64>(value);
  switch (op) {
    case AtomicOp::inc: return static_cast<T>(a + 1);
    case AtomicOp::dec: return static_cast<T>(a - 1);
    case AtomicOp::add: return static_cast<T>(a + b);
    case AtomicOp::sub: return static_cast<T>(a - b);
    case AtomicOp::mul: return static_cast<T>(a * b);
    case AtomicOp::div:
      return std::is_signed_v<T> && b == ~u64{0} ? static_cast<T>(0 - a)
                                                 : static_cast<T>(old / value);
    case AtomicOp::min: return value < old ? value : old;
    case AtomicOp::max: return value > old ? value : old;
    case AtomicOp::bit_and: return static_cast<T>(a & b);
    case AtomicOp::bit_or: return static_cast<T>(a | b);
    case AtomicOp::bit_xor: return static_cast<T>(a ^ b);
    case AtomicOp::logical_and: return static_cast<T>(a != 0 && b != 0);
    case AtomicOp::logical_or: return static_cast<T>(a != 0 || b != 0);
    case AtomicOp::inc_wrap: return static_cast<T>(a >= b ? 0 : a + 1);
    case AtomicOp::dec_wrap: return static_cast<T>(a == 0 || a > b ? b : a - 1);
    case AtomicOp::xchg:
    case AtomicOp::cmpxchg:
    case AtomicOp::reduce: break;
  }
  return value;
}

}  // namespace detail

/// What `op` leaves in a cell that held `old`. For `cmpxchg`, `value` is what is expected and
/// `replacement` what is stored. An integer divisor must not be zero.
template <ScalarType T>
T result_of(AtomicOp op, T old, T value = {}, T replacement = {}) {
  if (op == AtomicOp::cmpxchg) return same_bits(old, value) ? replacement : old;
  if constexpr (is_float(scalar_of<T>)) {
    return detail::float_result(op, old, value);
  } else if constexpr (is_integer(scalar_of<T>)) {
    return detail::integer_result(op, old, value);
  } else {
    return value;
  }
}

}  // namespace fetchop::host
