#pragma once

#include "fetchop/expr/reduction.hpp"
#include "fetchop/operators/basic.hpp"

/// The reductions of `scatter_reduce` that are not built in.
namespace fetchop::operators::detail {

/// `min` or `max`, except that NaN wins. It gives one NaN for all, so order changes no bit.
template <ScalarType T, AtomicOp Extreme>
CustomReduction<T> extreme_or_nan() {
  static_assert(is_float(scalar_of<T>), "only floats can be NaN; use min or max");
  const auto combine = [](const Value<T>& a, const Value<T>& b) {
    return select(isunordered(a, b), T(std::numeric_limits<f32>::quiet_NaN()),
                  Extreme == AtomicOp::min ? min(a, b) : max(a, b));
  };
  const std::string_view name = Extreme == AtomicOp::min ? "min_or_nan" : "max_or_nan";
  return reduction<T>(name, empty_value<T>(Extreme), combine).exact();
}

/// A count, a mean, and the sum of squared distances from that mean.
using Moments = vec3<f64>;

/// Only differences of means are squared, so a large mean cancels no digits of a small variance.
inline CustomReduction<Moments> pooled_moments() {
  return reduction<Moments>("moments", 0, [](const Value<Moments>& a, const Value<Moments>& b) {
    const auto count = a.x() + b.x();
    const auto gap = b.y() - a.y();
    const auto shift = gap * (b.x() / max(count, 1));
    return make<Moments>(count, a.y() + shift, a.z() + b.z() + shift * a.x() * gap);
  });
}

/// A signed integer that compares as the number does, if that is not NaN. Both zeros give 0.
template <ScalarType T>
auto sort_key(const Value<T>& number) {
  using Key = HostType<signed_of(promoted(scalar_of<T>))>;
  using Limits = std::numeric_limits<Key>;
  if constexpr (is_float(scalar_of<T>)) {
    const auto bits = bitcast<Key>(cast<Wide<T>>(stop_grad(number)));
    return select(bits < 0, Limits::min() - bits, bits);
  } else if constexpr (std::is_signed_v<T>) {
    return cast<Key>(number);
  } else {
    return cast<Key>(number) ^ Limits::min();
  }
}

/// A value's sort key and then its index, so that the least candidate is the first of the best
/// values. One word is much cheaper to update than two, and holds both where the key has 32 bits.
template <ScalarType T>
using Candidate = std::conditional_t<sizeof(T) == sizeof(i64), vec2<i64>, i64>;

/// It is above every candidate, and its low 32 bits are the index -1.
inline constexpr i64 no_candidate = std::numeric_limits<i64>::max();

template <AtomicOp Extreme, ScalarType T>
Value<Candidate<T>> candidate(const Value<T>& value, const Index& i) {
  const auto key = cast<i64>(Extreme == AtomicOp::min ? sort_key(value) : ~sort_key(value));
  const auto index = cast<i64>(item_number(i));
  const auto both = [&] {
    if constexpr (ScalarType<Candidate<T>>) {
      return key << 32 | index;
    } else {
      return make<Candidate<T>>(key, index);
    }
  }();
  if constexpr (is_float(scalar_of<T>)) {
    return select(isnan(value), no_candidate, both);
  } else {
    return both;
  }
}

template <ScalarType T>
Index index_of(const Value<Candidate<T>>& winner) {
  return cast<i64>(cast<i32>(coordinate(winner, 1)));
}

inline CustomReduction<vec2<i64>> least_pair() {
  const auto least = [](const Value<vec2<i64>>& a, const Value<vec2<i64>>& b) {
    return select((a.x() < b.x()) | ((a.x() == b.x()) & (a.y() < b.y())), a, b);
  };
  return reduction<vec2<i64>>("least_pair", no_candidate, least).exact();
}

}  // namespace fetchop::operators::detail
