#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>

#include "fetchop/expr/short_float.hpp"

namespace fetchop {

/// `none` is the type of a statement.
enum class Scalar : std::uint8_t {
  boolean,
  i8,
  i16,
  i32,
  i64,
  u8,
  u16,
  u32,
  u64,
  f16,
  bf16,
  f32,
  f64,
  none
};

using i8 = std::int8_t;
using i16 = std::int16_t;
using i32 = std::int32_t;
using i64 = std::int64_t;
using u8 = std::uint8_t;
using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;
using f16 = ShortFloat<10>;
using bf16 = ShortFloat<7>;
using f32 = float;
using f64 = double;

/// A set of scalar types, by kind.
enum class Kinds : u8 {
  none = 0,
  boolean = 1,
  signed_integers = 2,
  unsigned_integers = 4,
  floats = 8,
  integers = signed_integers | unsigned_integers,
  bits = boolean | integers,
  numbers = integers | floats,
  all = boolean | numbers,
};

struct ScalarInfo {
  std::string_view name;
  Kinds kind;
  int bytes;
};

inline constexpr std::array<ScalarInfo, 14> scalar_table{{
    {"bool", Kinds::boolean, 1},
    {"i8", Kinds::signed_integers, 1},
    {"i16", Kinds::signed_integers, 2},
    {"i32", Kinds::signed_integers, 4},
    {"i64", Kinds::signed_integers, 8},
    {"u8", Kinds::unsigned_integers, 1},
    {"u16", Kinds::unsigned_integers, 2},
    {"u32", Kinds::unsigned_integers, 4},
    {"u64", Kinds::unsigned_integers, 8},
    {"f16", Kinds::floats, 2},
    {"bf16", Kinds::floats, 2},
    {"f32", Kinds::floats, 4},
    {"f64", Kinds::floats, 8},
    {"no value", Kinds::none, 0},
}};

inline constexpr std::array numeric_scalars{Scalar::i8,  Scalar::i16,  Scalar::i32, Scalar::i64,
                                            Scalar::u8,  Scalar::u16,  Scalar::u32, Scalar::u64,
                                            Scalar::f16, Scalar::bf16, Scalar::f32, Scalar::f64};

constexpr const ScalarInfo& info(Scalar type) { return scalar_table[static_cast<u8>(type)]; }
constexpr std::string_view name_of(Scalar type) { return info(type).name; }
constexpr int bytes_of(Scalar type) { return info(type).bytes; }
constexpr int bits_of(Scalar type) { return 8 * bytes_of(type); }

constexpr bool includes(Kinds kinds, Scalar type) {
  return (static_cast<u8>(kinds) & static_cast<u8>(info(type).kind)) != 0;
}
constexpr bool is_integer(Scalar type) { return includes(Kinds::integers, type); }
constexpr bool is_signed(Scalar type) { return includes(Kinds::signed_integers, type); }
constexpr bool is_float(Scalar type) { return includes(Kinds::floats, type); }
/// A number of 8 or 16 bits, which devices store but do not compute in.
constexpr bool is_short(Scalar type) {
  return includes(Kinds::numbers, type) && bytes_of(type) < 4;
}

constexpr Scalar integer_type(bool with_sign, int bytes) {
  for (const Scalar type : numeric_scalars) {
    if (is_integer(type) && is_signed(type) == with_sign && bytes_of(type) == bytes) return type;
  }
  return Scalar::none;
}
constexpr Scalar unsigned_of(Scalar type) { return integer_type(false, bytes_of(type)); }
constexpr Scalar signed_of(Scalar type) { return integer_type(true, bytes_of(type)); }

/// The 32-bit type that holds every value of a short one; any other type itself.
constexpr Scalar promoted(Scalar type) {
  if (!is_short(type)) return type;
  return is_float(type) ? Scalar::f32 : integer_type(is_signed(type), 4);
}

std::optional<Scalar> scalar_named(std::string_view name);

/// For messages: "integers", "floats".
std::string_view describe(Kinds kinds);

/// A scalar, a vector (one column) or a row-major matrix.
struct Type {
  Scalar scalar = Scalar::none;
  u8 rows = 1;
  u8 columns = 1;
  /// The float type of an exact accumulator, which has a row of `i64` limbs for each component.
  Scalar sum_of = Scalar::none;

  [[nodiscard]] constexpr bool is_exact() const { return sum_of != Scalar::none; }
  [[nodiscard]] constexpr std::size_t components() const { return std::size_t{rows} * columns; }
  /// How many indices pick a component.
  [[nodiscard]] constexpr std::size_t rank() const {
    return (rows > 1 ? 1U : 0U) + (columns > 1 ? 1U : 0U);
  }
  [[nodiscard]] constexpr std::size_t bytes() const {
    return components() * static_cast<std::size_t>(bytes_of(scalar));
  }
  [[nodiscard]] constexpr Type with(Scalar other) const { return {other, rows, columns}; }
  bool operator==(const Type&) const = default;
};

inline constexpr std::size_t max_components = 16;

/// As `.fop` spells it: `f32`, `vec3<f32>`, `mat2x3<f32>`.
std::string to_string(Type type);

/// A vector or matrix in host memory, packed as it is on the device.
template <class T, int Rows, int Columns>
struct Packed {
  static_assert(Rows >= 2 && Rows <= 4 && Columns >= 1 && Columns <= 4,
                "vectors have 2 to 4 components, and matrices 2 to 4 rows and columns");
  std::array<T, std::size_t{Rows} * Columns> components;

  constexpr T& operator[](std::size_t at) { return components[at]; }
  constexpr const T& operator[](std::size_t at) const { return components[at]; }
  bool operator==(const Packed&) const = default;
};

template <class T, int Size>
using vec = Packed<T, Size, 1>;
template <class T>
using vec2 = vec<T, 2>;
template <class T>
using vec3 = vec<T, 3>;
template <class T>
using vec4 = vec<T, 4>;
template <class T, int Rows, int Columns>
using mat = Packed<T, Rows, Columns>;

/// The device type of a C++ type; its scalar is `none` where there is no such type.
template <class T>
inline constexpr Type type_of{};
template <std::integral T>
inline constexpr Type type_of<T>{
    std::same_as<T, bool> ? Scalar::boolean : integer_type(std::is_signed_v<T>, sizeof(T))};
template <>
inline constexpr Type type_of<f16>{Scalar::f16};
template <>
inline constexpr Type type_of<bf16>{Scalar::bf16};
template <>
inline constexpr Type type_of<f32>{Scalar::f32};
template <>
inline constexpr Type type_of<f64>{Scalar::f64};
template <class T, int Rows, int Columns>
inline constexpr Type type_of<Packed<T, Rows, Columns>>{type_of<T>.scalar, Rows, Columns};

template <class T>
inline constexpr Scalar scalar_of = type_of<T>.scalar;

/// What arrays hold and kernels compute with.
template <class T>
concept ElementType = scalar_of<T> != Scalar::none;

template <class T>
concept ScalarType = ElementType<T> && type_of<T>.rank() == 0;

namespace detail {
using HostScalars = std::tuple<bool, i8, i16, i32, i64, u8, u16, u32, u64, f16, bf16, f32, f64>;

template <Scalar Component, int Rows, int Columns>
struct Host {
  using type = Packed<typename Host<Component, 1, 1>::type, Rows, Columns>;
};
template <Scalar Component>
struct Host<Component, 1, 1>
    : std::tuple_element<static_cast<std::size_t>(Component), HostScalars> {};
}  // namespace detail

/// The inverse of `type_of`.
template <Scalar Component, int Rows = 1, int Columns = 1>
using HostType = typename detail::Host<Component, Rows, Columns>::type;

template <class T>
using ComponentOf = HostType<scalar_of<T>>;

/// The shape of `T`, with other components.
template <class T, Scalar Component>
using WithComponents = HostType<Component, type_of<T>.rows, type_of<T>.columns>;

/// Calls `visitor` with a zero of the C++ type that `type` stands for.
template <class Visitor>
decltype(auto) with_host_type(Scalar type, Visitor&& visitor) {
  switch (type) {
    case Scalar::i8: return visitor(i8{});
    case Scalar::i16: return visitor(i16{});
    case Scalar::i32: return visitor(i32{});
    case Scalar::i64: return visitor(i64{});
    case Scalar::u8: return visitor(u8{});
    case Scalar::u16: return visitor(u16{});
    case Scalar::u32: return visitor(u32{});
    case Scalar::u64: return visitor(u64{});
    case Scalar::f16: return visitor(f16{});
    case Scalar::bf16: return visitor(bf16{});
    case Scalar::f32: return visitor(f32{});
    case Scalar::f64: return visitor(f64{});
    default: return visitor(bool{});
  }
}

}  // namespace fetchop
