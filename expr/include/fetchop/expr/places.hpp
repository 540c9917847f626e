#pragma once

#include "fetchop/expr/value.hpp"

namespace fetchop {

namespace detail {

template <class T, AddressSpace Space>
auto pointer_to(Handle place) {
  static_assert(Space != AddressSpace::private_,
                "private memory has no address for atomics; use plain arithmetic");
  static_assert(Space != AddressSpace::read_only,
                "an in array has no address for atomics; declare it out or inout");
  return PointerExpression<T, Space == AddressSpace::local ? Space : AddressSpace::global>{
      std::move(place)};
}

template <Op Operation, class T, AddressSpace Space>
void update_in_place(const Handle& place, const Input& value) {
  static_assert(Space == AddressSpace::private_ || compound_atomic(Operation).has_value(),
                "this assignment has no atomic form; use atomic_update");
  check_kind<Operation, scalar_of<T>>();
  compound(Operation, place, value);
}

}  // namespace detail

/// Defines the compound assignments by the class's `target()`. On shared memory they are atomic.
#define FETCHOP_COMPOUND(symbol, operation, Right, qualifiers)         \
  void operator symbol(const Right& value) qualifiers {                \
    detail::update_in_place<Op::operation, T, Space>(target(), value); \
  }
#define FETCHOP_COMPOUNDS(qualifiers)                   \
  FETCHOP_COMPOUND(+=, add, Operand<T>, qualifiers)     \
  FETCHOP_COMPOUND(-=, sub, Operand<T>, qualifiers)     \
  FETCHOP_COMPOUND(*=, mul, Operand<T>, qualifiers)     \
  FETCHOP_COMPOUND(/=, div, Operand<T>, qualifiers)     \
  FETCHOP_COMPOUND(%=, rem, Operand<T>, qualifiers)     \
  FETCHOP_COMPOUND(&=, bit_and, Operand<T>, qualifiers) \
  FETCHOP_COMPOUND(|=, bit_or, Operand<T>, qualifiers)  \
  FETCHOP_COMPOUND(^=, bit_xor, Operand<T>, qualifiers) \
  FETCHOP_COMPOUND(<<=, shl, AnyInteger, qualifiers)    \
  FETCHOP_COMPOUND(>>=, shr, AnyInteger, qualifiers)

// Assignments record a statement of the kernel, so they return nothing.
// NOLINTBEGIN(misc-unconventional-assign-operator, bugprone-unhandled-self-assignment)

/// A variable of an item or, in local memory, of a group. It is read wherever it is used.
template <ElementType T, AddressSpace Space = AddressSpace::private_>
class Var : public Expression<T> {
 public:
  explicit Var(detail::Handle place) : Expression<T>{std::move(place)} {}
  Var(const Var&) = delete;  // Take a snapshot with Value<T>{v}, or make another with k.var(v).
  Var(Var&&) noexcept = default;
  ~Var() = default;

  void operator=(const Operand<T>& value) const { detail::store(target(), value); }
  void operator=(const Var& other) const { detail::store(target(), Operand<T>{other, {}}); }
  FETCHOP_COMPOUNDS(const)

  auto operator&() const { return detail::pointer_to<T, Space>(target()); }

  template <std::size_t Size>
  auto swizzle(const detail::Letters<Size>& letters, Here where = Here::current()) const {
    return Var<detail::Swizzled<T, Size - 1>, Space>{detail::swizzle(target(), letters, where)};
  }
  FETCHOP_COMPONENTS(const, *this)

  /// Assigns one component, at indices that may be computed.
  void set(const AnyInteger& component, const Operand<ComponentOf<T>>& value) const {
    detail::store_entry(target(), {component}, value);
  }
  void set(const AnyInteger& row, const AnyInteger& column,
           const Operand<ComponentOf<T>>& value) const {
    detail::store_entry(target(), {row, column}, value);
  }

 private:
  [[nodiscard]] const detail::Handle& target() const { return this->handle(); }
};

/// `a[i]` of a writable array. It is loaded at once, so `auto x = a[i]` is a snapshot. Using the
/// temporary as a target (`&`, `=`, `+=`) takes the load back.
template <ElementType T, AddressSpace Space>
class Element : public Value<T> {
 public:
  Element(detail::Handle place, Here where)
      : Value<T>{detail::load(place, where)}, place_{std::move(place)}, where_{where} {}
  Element(const Element&) = default;
  Element(Element&&) noexcept = default;
  ~Element() = default;

  void operator=(const Operand<T>& value) && { detail::store(target(), value); }
  void operator=(const Element& other) && { detail::store(target(), Operand<T>{other, where_}); }
  FETCHOP_COMPOUNDS(&&)

  auto operator&() && { return detail::pointer_to<T, Space>(target()); }
  void operator&() const& = delete;  // This is a snapshot; take the address of a[i] itself.

  template <std::size_t Size>
  auto swizzle(const detail::Letters<Size>& letters, Here where = Here::current()) && {
    return Element<detail::Swizzled<T, Size - 1>, Space>{detail::swizzle(target(), letters, where),
                                                         where};
  }
  template <std::size_t Size>
  auto swizzle(const detail::Letters<Size>& letters, Here where = Here::current()) const& {
    return Value<T>::swizzle(letters, where);
  }
  FETCHOP_COMPONENTS(&&, std::move(*this))
  FETCHOP_COMPONENTS(const&, *this)
  auto operator[](const AnyInteger& component) && { return part({component}); }
  auto operator[](const AnyInteger& component) const& { return Value<T>::operator[](component); }
  template <class Self>
  auto operator[](this Self&& self, const AnyInteger& row, const AnyInteger& column) {
    return std::forward<Self>(self)(row, column);
  }
  auto operator()(const AnyInteger& row, const AnyInteger& column) && {
    return part({row, column});
  }
  auto operator()(const AnyInteger& row, const AnyInteger& column) const& {
    return Value<T>::operator()(row, column);
  }

 private:
  const detail::Handle& target() {
    detail::retract(this->handle(), where_);
    return place_;
  }
  auto part(detail::Inputs indices) {
    return Element<ComponentOf<T>, Space>{detail::entry(target(), indices), where_};
  }

  detail::Handle place_;
  Here where_;
};

// NOLINTEND(misc-unconventional-assign-operator, bugprone-unhandled-self-assignment)

#undef FETCHOP_COMPOUNDS
#undef FETCHOP_COMPOUND

/// An array inside a kernel. Index it as `a[i]`, `a[y, x]` or `a(y, x)`.
template <ElementType T, AddressSpace Space>
class ArrayRef {
 public:
  using value_type = T;

  ArrayRef(std::shared_ptr<IrBuilder> ir, SymbolId symbol) : ir_{std::move(ir)}, symbol_{symbol} {}

  template <class... Rest>
  auto operator[](const AnyInteger& first, const Rest&... rest) const {
    return element({first, AnyInteger{rest, first.where}...});
  }
  template <class... Rest>
  auto operator()(const AnyInteger& first, const Rest&... rest) const {
    return (*this)[first, rest...];
  }

  /// `&a(i, ...)`, for the fluent form `a.at(i).add(v)`.
  template <class... Rest>
  auto at(const AnyInteger& first, const Rest&... rest) const {
    return detail::pointer_to<T, Space>(
        detail::address(ir_, symbol_, {first, AnyInteger{rest, first.where}...}));
  }

  [[nodiscard]] Index extent(std::size_t dimension, Here where = Here::current()) const {
    return Index{detail::extent_of(ir_, symbol_, dimension, where)};
  }
  /// The number of elements.
  [[nodiscard]] Index size(Here where = Here::current()) const {
    return Index{detail::extent_of(ir_, symbol_, {}, where)};
  }
  /// The length of one row of a jagged array.
  [[nodiscard]] Index len(const AnyInteger& row) const {
    return Index{detail::row_length(ir_, symbol_, row)};
  }

 private:
  auto element(detail::Inputs indices) const {
    const Here where = indices.begin()->where;
    if constexpr (Space == AddressSpace::read_only) {
      return Value<T>{detail::load(detail::address(ir_, symbol_, indices), where)};
    } else {
      return Element<T, Space>{detail::address(ir_, symbol_, indices), where};
    }
  }

  std::shared_ptr<IrBuilder> ir_;
  SymbolId symbol_;
};

/// An `in` array or a constant table.
template <class T>
using InputArray = ArrayRef<T, AddressSpace::read_only>;
/// An `out` or `inout` array.
template <class T>
using GlobalArray = ArrayRef<T, AddressSpace::global>;
template <class T>
using LocalArray = ArrayRef<T, AddressSpace::local>;
template <class T>
using PrivateArray = ArrayRef<T, AddressSpace::private_>;

}  // namespace fetchop
