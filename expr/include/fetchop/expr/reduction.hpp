#pragma once

#include "fetchop/expr/builder.hpp"
#include "fetchop/expr/monoid.hpp"

namespace fetchop {

/// A reduction of the user's own over values of `T`, for `atomic_reduce`. Any number of kernels may
/// share it.
template <ElementType T>
class CustomReduction {
  static_assert(includes(Kinds::numbers, scalar_of<T>), "reductions need numbers, not bool");

 public:
  explicit CustomReduction(std::shared_ptr<const Monoid> monoid) : monoid_{std::move(monoid)} {}

  /// The same reduction, with the promise that every order and grouping gives the same bits.
  /// Reproducible mode accepts it on cells that items share.
  [[nodiscard]] CustomReduction exact() const {
    Monoid promised = *monoid_;
    promised.is_exact = true;
    return CustomReduction{std::make_shared<const Monoid>(std::move(promised))};
  }

  [[nodiscard]] const std::shared_ptr<const Monoid>& monoid() const { return monoid_; }

 private:
  std::shared_ptr<const Monoid> monoid_;
};

/// Declares `combine` associative and commutative, with `identity`. It takes two `Value<T>`, after
/// a `Builder&` if it needs variables, branches or loops, and returns their combination:
///
///     const auto widest = reduction<f32>("widest", 0, [](auto a, auto b) { return maxmag(a, b);
///     });
template <ElementType T, ElementType Identity = T, class Combine>
CustomReduction<T> reduction(std::string_view name, const Identity& identity, Combine combine,
                             Here where = Here::current()) {
  Builder k{name, where};
  const Value<T> a = k.scalar<T>("a", where);
  const Value<T> b = k.scalar<T>("b", where);
  const GlobalArray<T> result = k.out<T>("result", {1}, identity, where);
  const auto combined = [&] {
    if constexpr (std::invocable<Combine&, const Value<T>&, const Value<T>&>) {
      return k.constant<T>({combine(a, b), where});
    } else {
      return k.constant<T>({combine(k, a, b), where});
    }
  };
  k.parallel(AnyInteger{1, where}, [&](const Index&) {
    const Value<T> value = combined();
    result[{0, where}] = Operand<T>{value, where};
  });
  return CustomReduction<T>{Monoid::define(k.finish(where))};
}

/// Combines `value` into the element as a unit. A scalar reduction updates each component of a
/// vector or matrix by itself. The kernel may not otherwise touch the array.
template <class T, AddressSpace Space, class Combined>
void atomic_reduce(const PointerExpression<T, Space>& pointer,
                   const CustomReduction<Combined>& with,
                   const std::type_identity_t<Operand<T>>& value) {
  static_assert(Space == AddressSpace::global, "atomic_reduce needs an out or inout array");
  static_assert(std::same_as<Combined, T> || std::same_as<Combined, ComponentOf<T>>,
                "this reduction combines values of another type");
  detail::atomic_reduce(pointer.handle(), with.monoid(), value);
}

}  // namespace fetchop
