#pragma once

#include "fetchop/expr/handle.hpp"

namespace fetchop {

enum class AddressSpace : u8 { global, local, private_, read_only };

template <ElementType T>
class Expression;
template <ElementType T>
class Value;
template <ElementType T, AddressSpace Space>
class PointerExpression;

namespace detail {

template <class...>
inline constexpr bool never = false;

template <class T>
T described_by(const Expression<T>&);

}  // namespace detail

/// Anything that stands for a value on the device: a `Value`, a `Var` or an array's element.
template <class E>
concept DeviceValue = requires(const E& expression) { detail::described_by(expression); };

namespace detail {

template <class E>
constexpr Type described() {
  if constexpr (DeviceValue<E>) {
    return type_of<typename E::value_type>;
  } else {
    return type_of<E>;
  }
}

/// Whether `E` has the shape of `T` or broadcasts to it, and on the device has its scalar type.
template <class E, class T>
concept Matches = described<E>().scalar != Scalar::none &&
                  (described<E>().rank() == 0 || described<E>().with(scalar_of<T>) == type_of<T>) &&
                  (!DeviceValue<E> || described<E>().scalar == scalar_of<T>);

template <class E>
Input input(const E& given, Here where) {
  if constexpr (DeviceValue<E>) {
    return {given.handle(), where};
  } else {
    return {given, where};
  }
}

template <Op Operation, Scalar Working>
constexpr void check_kind() {
  constexpr Kinds kinds = info(Operation).kinds;
  constexpr bool fits = includes(kinds, Working);
  static_assert(fits || kinds != Kinds::floats,
                "this function needs floats; convert with cast<f32>(x)");
  static_assert(fits || kinds != Kinds::boolean, "this needs bool; compare first, as in x != 0");
  static_assert(fits || kinds != Kinds::numbers,
                "this needs numbers, not bool; convert with cast<i32>(x)");
  static_assert(fits || (kinds != Kinds::integers && kinds != Kinds::bits), "this needs integers");
}

}  // namespace detail

/// A parameter that takes a device value of type `T`, or a host number, which becomes one.
template <ElementType T>
struct Operand : detail::Input {
  template <class E>
  Operand(const E& given, Here here = Here::current()) : Input{detail::input(given, here)} {
    constexpr Scalar given_type = detail::described<E>().scalar;
    static_assert(detail::Matches<E, T>,
                  "the types differ, and nothing is promoted; convert with cast<T>(x)");
    static_assert(DeviceValue<E> || !is_float(given_type) || is_float(scalar_of<T>),
                  "a float literal cannot become an integer");
    static_assert(
        DeviceValue<E> || (given_type == Scalar::boolean) == (scalar_of<T> == Scalar::boolean),
        "bool and numbers do not mix");
  }
};

/// A parameter that takes an integer of any type, from the device or the host.
struct AnyInteger : detail::Input {
  template <class E>

  AnyInteger(const E& given, Here here = Here::current()) : Input{detail::input(given, here)} {
    static_assert(is_integer(detail::described<E>().scalar),
                  "an integer is needed here; convert with cast<i64>(x)");
  }
};

namespace detail {

/// An `Operand` that steps aside when the types differ, so that operators can be overloaded on it.
template <class T>
struct Side : Operand<T> {
  template <Matches<T> E>
  Side(const E& given, Here here = Here::current()) : Operand<T>{given, here} {}
};

template <Op Operation, class T>
auto operate(Inputs inputs) {
  check_kind<Operation, scalar_of<T>>();
  return Value<WithComponents<T, result_type(Operation, scalar_of<T>)>>{
      apply(Operation, scalar_of<T>, inputs)};
}

template <class T, std::size_t Letters>
using Swizzled = HostType<scalar_of<T>, static_cast<int>(Letters)>;

/// The letters of a swizzle, counted by the compiler.
template <std::size_t Size>
using Letters = char[Size];  // NOLINT(modernize-avoid-c-arrays): binds a string literal

}  // namespace detail

// X(symbol, operation)
// clang-format off
#define FETCHOP_OPERATORS(X)                                                         \
  X(+, add) X(-, sub) X(*, mul) X(/, div) X(&, bit_and) X(|, bit_or) X(^, bit_xor) \
  X(%, rem) X(<, lt) X(<=, le) X(>, gt) X(>=, ge) X(==, eq) X(!=, ne)
// clang-format on

/// Defines `x()` to `w()` by the class's `swizzle`.
#define FETCHOP_COMPONENTS(qualifiers, self)                                             \
  auto x(Here where = Here::current()) qualifiers { return (self).swizzle("x", where); } \
  auto y(Here where = Here::current()) qualifiers { return (self).swizzle("y", where); } \
  auto z(Here where = Here::current()) qualifiers { return (self).swizzle("z", where); } \
  auto w(Here where = Here::current()) qualifiers { return (self).swizzle("w", where); }

/// The operators and components that all device values have. Operators work per component.
template <ElementType T>
class Expression {
 public:
  using value_type = T;

  Expression(const Expression&) = default;
  Expression(Expression&&) noexcept = default;
  Expression& operator=(const Expression&) = delete;

  [[nodiscard]] const detail::Handle& handle() const { return handle_; }

#define FETCHOP_OPERATOR(symbol, operation)                                         \
  friend auto operator symbol(const detail::Side<T>& a, const detail::Side<T>& b) { \
    return detail::operate<Op::operation, T>({a, b});                               \
  }
  FETCHOP_OPERATORS(FETCHOP_OPERATOR)
#undef FETCHOP_OPERATOR
  friend auto operator-(const detail::Side<T>& a) { return detail::operate<Op::neg, T>({a}); }
  // Going through `Side` would tie with the built-in `!`, which goes through `operator bool`.
  friend auto operator!(const Expression& a) {
    return detail::operate<Op::logical_not, T>({detail::input(a, {})});
  }
  friend auto operator~(const detail::Side<T>& a) { return detail::operate<Op::bit_not, T>({a}); }

  template <std::size_t Size>
  auto swizzle(const detail::Letters<Size>& letters, Here where = Here::current()) const {
    return Value<detail::Swizzled<T, Size - 1>>{
        detail::load(detail::swizzle(handle_, letters, where), where)};
  }
  FETCHOP_COMPONENTS(const, *this)
  auto operator[](const AnyInteger& component) const { return read_entry({component}); }
  auto operator[](const AnyInteger& row, const AnyInteger& column) const {
    return (*this)(row, column);
  }
  auto operator()(const AnyInteger& row, const AnyInteger& column) const {
    return read_entry({row, column});
  }

  template <std::same_as<bool> Bool>
  explicit operator Bool() const {
    static_assert(detail::never<Bool>,
                  "the host cannot branch on a device value; use k.if_, choose or select");
    return false;
  }

  template <class Self = T>
  auto operator&() const {
    static_assert(detail::never<Self>, "only &a[i] of an out, inout or local array has an address");
    return PointerExpression<Self, AddressSpace::global>{handle_};
  }

 protected:
  explicit Expression(detail::Handle handle) : handle_{std::move(handle)} {}
  ~Expression() = default;

 private:
  auto read_entry(detail::Inputs indices) const {
    return Value<ComponentOf<T>>{
        detail::load(detail::entry(handle_, indices), indices.begin()->where)};
  }

  detail::Handle handle_;
};

/// A value on the device. It never changes; see `Var` for one that does.
template <ElementType T>
class Value : public Expression<T> {
 public:
  explicit Value(detail::Handle handle) : Expression<T>{std::move(handle)} {}
  /// What a variable holds now.
  Value(const Expression<T>& other, Here where = Here::current())
      : Expression<T>{detail::load(other.handle(), where)} {}

  Value(const Value&) = default;
  Value(Value&&) noexcept = default;
  ~Value() = default;
  Value& operator=(const Value&) = delete;  // A value cannot be assigned; use k.var(...).
};

/// The type of `parallel`'s indices, and of extents.
using Index = Value<i64>;

/// A shift has the type of its left operand, and any integer as its count.
#define FETCHOP_SHIFT(symbol, operation)                              \
  template <DeviceValue Left>                                         \
  auto operator symbol(const Left& value, const AnyInteger& count) {  \
    return detail::operate<Op::operation, typename Left::value_type>( \
        {detail::input(value, count.where), count});                  \
  }                                                                   \
  template <std::integral Left, DeviceValue Count>                    \
  auto operator symbol(Left value, const Count& count) {              \
    return detail::operate<Op::operation, Left>(                      \
        {detail::input(value, {}), detail::input(count, {})});        \
  }
FETCHOP_SHIFT(<<, shl)
FETCHOP_SHIFT(>>, shr)
#undef FETCHOP_SHIFT

// What follows only turns mistakes into short messages.

#define FETCHOP_MIXED(symbol, operation)                                                 \
  template <DeviceValue A, DeviceValue B>                                                \
    requires(!detail::Matches<A, typename B::value_type> &&                              \
             !detail::Matches<B, typename A::value_type>)                                \
  auto operator symbol(const A& a, const B& /*b*/) {                                     \
    static_assert(detail::never<A>,                                                      \
                  "the types differ, and nothing is promoted; convert with cast<T>(x)"); \
    return a symbol a;                                                                   \
  }
FETCHOP_OPERATORS(FETCHOP_MIXED)
#undef FETCHOP_MIXED

template <class A, class B>
  requires(DeviceValue<A> || DeviceValue<B>)
auto operator&&(const A& a, const B& /*b*/) {
  static_assert(
      detail::never<A>,
      "&& cannot skip its right side here; use and_then(a, [&] { return b; }), or eager &");
  return a;
}

template <class A, class B>
  requires(DeviceValue<A> || DeviceValue<B>)
auto operator||(const A& a, const B& /*b*/) {
  static_assert(
      detail::never<A>,
      "|| cannot skip its right side here; use or_else(a, [&] { return b; }), or eager |");
  return a;
}

}  // namespace fetchop
