#pragma once

#include <random>
#include <vector>

#include "fetchop/expr/constant.hpp"

namespace fetchop::test {

/// Seeded choices. The distributions of the standard library differ between its implementations,
/// so none is used.
class Dice {
 public:
  explicit Dice(u64 seed) : engine_{seed} {}

  /// From `low` to `high`, both included.
  i64 between(i64 low, i64 high) {
    return low + static_cast<i64>(engine_() % static_cast<u64>(high - low + 1));
  }
  /// For dice whose throws leave these alone.
  u64 new_seed() { return engine_(); }
  bool one_in(i64 chances) { return between(1, chances) == 1; }

  template <class Range>
  auto pick(const Range& options) {
    return options[static_cast<std::size_t>(between(0, std::ssize(options) - 1))];
  }
  template <class T>
  T pick(std::initializer_list<T> options) {
    return pick(std::vector<T>{options});
  }

  /// Mostly small, sometimes at the edges of the type.
  Constant value(Scalar type) {
    if (is_float(type)) {
      constexpr double infinity = std::numeric_limits<double>::infinity();
      if (one_in(8))
        return Constant::from_real(
            type,
            pick({-0.0, infinity, -infinity, std::numeric_limits<double>::quiet_NaN(), 3e4, -0.1}));
      return Constant::from_real(type, static_cast<double>(between(-40, 40)) / 4);
    }
    if (type == Scalar::boolean) return Constant::of(one_in(2));
    if (one_in(8))
      return pick(
          {Constant::lowest(type), Constant::highest(type), Constant::from_bits(type, engine_())});
    return Constant::from_bits(type, static_cast<u64>(between(-3, 12)));
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace fetchop::test
