#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "fetchop/expr/type.hpp"

// clang-format off: it never settles on lists this long.
// Functions with a node of their own, which OpenCL C has under the same name.
// X(name, arity, operand kinds, signature)
#define FETCHOP_BUILTINS(X)      \
  X(min, 2, numbers, same)       \
  X(max, 2, numbers, same)       \
  X(abs, 1, numbers, same)       \
  X(acos, 1, floats, same)       \
  X(acosh, 1, floats, same)      \
  X(acospi, 1, floats, same)     \
  X(asin, 1, floats, same)       \
  X(asinh, 1, floats, same)      \
  X(asinpi, 1, floats, same)     \
  X(atan, 1, floats, same)       \
  X(atanh, 1, floats, same)      \
  X(atanpi, 1, floats, same)     \
  X(atan2, 2, floats, same)      \
  X(atan2pi, 2, floats, same)    \
  X(cbrt, 1, floats, same)       \
  X(ceil, 1, floats, same)       \
  X(copysign, 2, floats, same)   \
  X(cos, 1, floats, same)        \
  X(cosh, 1, floats, same)       \
  X(cospi, 1, floats, same)      \
  X(erf, 1, floats, same)        \
  X(erfc, 1, floats, same)       \
  X(exp, 1, floats, same)        \
  X(exp2, 1, floats, same)       \
  X(exp10, 1, floats, same)      \
  X(expm1, 1, floats, same)      \
  X(fdim, 2, floats, same)       \
  X(floor, 1, floats, same)      \
  X(fma, 3, floats, same)        \
  X(hypot, 2, floats, same)      \
  X(ilogb, 1, floats, exponent)  \
  X(ldexp, 2, floats, scaled)    \
  X(lgamma, 1, floats, same)     \
  X(log, 1, floats, same)        \
  X(log2, 1, floats, same)       \
  X(log10, 1, floats, same)      \
  X(log1p, 1, floats, same)      \
  X(logb, 1, floats, same)       \
  X(maxmag, 2, floats, same)     \
  X(minmag, 2, floats, same)     \
  X(nextafter, 2, floats, same)  \
  X(pow, 2, floats, same)        \
  X(pown, 2, floats, scaled)     \
  X(powr, 2, floats, same)       \
  X(remainder, 2, floats, same)  \
  X(rint, 1, floats, same)       \
  X(rootn, 2, floats, scaled)    \
  X(round, 1, floats, same)      \
  X(rsqrt, 1, floats, same)      \
  X(sin, 1, floats, same)        \
  X(sinh, 1, floats, same)       \
  X(sinpi, 1, floats, same)      \
  X(sqrt, 1, floats, same)       \
  X(tan, 1, floats, same)        \
  X(tanh, 1, floats, same)       \
  X(tanpi, 1, floats, same)      \
  X(tgamma, 1, floats, same)     \
  X(trunc, 1, floats, same)      \
  X(degrees, 1, floats, same)    \
  X(radians, 1, floats, same)    \
  X(sign, 1, floats, same)       \
  X(add_sat, 2, integers, same)  \
  X(sub_sat, 2, integers, same)  \
  X(mad_sat, 3, integers, same)  \
  X(hadd, 2, integers, same)     \
  X(rhadd, 2, integers, same)    \
  X(mul_hi, 2, integers, same)   \
  X(rotate, 2, integers, same)   \
  X(clz, 1, integers, same)      \
  X(popcount, 1, integers, same) \
  X(isfinite, 1, floats, test)   \
  X(isinf, 1, floats, test)      \
  X(isnan, 1, floats, test)

// Functions that the builder writes out in simpler operations, so that no device can differ.
#define FETCHOP_COMPOSITES(X)        \
  X(clamp, 3, numbers, same)         \
  X(mad, 3, numbers, same)           \
  X(mix, 3, floats, same)            \
  X(step, 2, floats, same)           \
  X(smoothstep, 3, floats, same)     \
  X(fract, 1, floats, same)          \
  X(recip, 1, floats, same)          \
  X(abs_diff, 2, integers, distance) \
  X(mad_hi, 3, integers, same)       \
  X(ctz, 1, integers, same)          \
  X(upsample, 2, integers, joined)   \
  X(bitselect, 3, numbers, same)     \
  X(signbit, 1, floats, test)        \
  X(isnormal, 1, floats, test)       \
  X(islessgreater, 2, floats, test)  \
  X(isordered, 2, floats, test)      \
  X(isunordered, 2, floats, test)    \
  X(any, 1, boolean, folded)         \
  X(all, 1, boolean, folded)         \
  X(dot, 2, numbers, folded)         \
  X(length, 1, floats, folded)       \
  X(distance, 2, floats, folded)     \
  X(normalize, 1, floats, same)      \
  X(cross, 2, numbers, same)         \
  X(transpose, 1, all, transposed)   \
  X(matmul, 2, numbers, product)

// OpenCL's other names for the above. Its fast forms may be as precise as the plain ones, and are.
// X(name, operation)
#define FETCHOP_ALIASES(X)         \
  X(fabs, abs)                     \
  X(fmin, min)                     \
  X(fmax, max)                     \
  X(fmod, rem)                     \
  X(mul24, mul)                    \
  X(mad24, mad)                    \
  X(isequal, eq)                   \
  X(isnotequal, ne)                \
  X(isless, lt)                    \
  X(islessequal, le)               \
  X(isgreater, gt)                 \
  X(isgreaterequal, ge)            \
  X(fast_length, length)           \
  X(fast_distance, distance)       \
  X(fast_normalize, normalize)     \
  FETCHOP_FAST_ALIASES(X, native_) \
  FETCHOP_FAST_ALIASES(X, half_)
#define FETCHOP_FAST_ALIASES(X, prefix) \
  X(prefix##cos, cos)                   \
  X(prefix##divide, div)                \
  X(prefix##exp, exp)                   \
  X(prefix##exp2, exp2)                 \
  X(prefix##exp10, exp10)               \
  X(prefix##log, log)                   \
  X(prefix##log2, log2)                 \
  X(prefix##log10, log10)               \
  X(prefix##powr, powr)                 \
  X(prefix##recip, recip)               \
  X(prefix##rsqrt, rsqrt)               \
  X(prefix##sin, sin)                   \
  X(prefix##sqrt, sqrt)                 \
  X(prefix##tan, tan)
// clang-format on

namespace fetchop {

/// What a node does. Operands are listed in brackets.
enum class Op : u8 {
  // The rows of `operation_table`: pure functions of their operands.
  neg,
  logical_not,
  bit_not,
  mul,
  div,
  rem,
  add,
  sub,
  shl,
  shr,
  lt,
  le,
  gt,
  ge,
  eq,
  ne,
  bit_and,
  bit_xor,
  bit_or,
  mod,
  select,
  bounded,    ///< [index, extent] the index, or a fault if it is out of range
  stop_grad,  ///< [value] the value, through which no gradient passes
#define FETCHOP_ENUMERATOR(name, arity, kinds, signature) name,
  FETCHOP_BUILTINS(FETCHOP_ENUMERATOR) FETCHOP_COMPOSITES(FETCHOP_ENUMERATOR)
#undef FETCHOP_ENUMERATOR

  // Other pure values.
  convert,    ///< [value]
  bitcast,    ///< [value]
  constant,   ///< `bits`
  parameter,  ///< component `detail` of the scalar `symbol`
  address,    ///< [indices] a scalar in the array `symbol`; the last indices pick the component. In
              ///< scratch, [index, start?]. With a `detail` of `in_buffer`, [what `locate` gives]
  row_length,  ///< [row] of the jagged array `symbol`
  tuple,       ///< [scalars or tuples] the components of the value of an `atomic_reduce`

  // Reads, which keep their place among the effects.
  load,    ///< [address]; `detail` is `meant_race` for `atomic_load`
  peek,    ///< [address] a load that races with atomics on purpose
  locate,  ///< [address] where it lies in its buffer, in scalars
  read,    ///< [variable]

  // Effects.
  store,     ///< [address, value]; `detail` is `meant_race` for `atomic_store`
  atomic,    ///< [address, values] yields the old value; `detail` is the `AtomicOp`. A `reduce`
             ///< yields nothing, and takes a tuple and the address of component 0 for a vector
  variable,  ///< [initial value], or zero without one
  assign,    ///< [variable, value]
  declare,   ///< brings the local or private array `symbol` into scope
  barrier,
  subgroup,  ///< [value] over the lanes of a subgroup, which must all be here; see `Collective`
  check,     ///< [condition, index, extent, item?, site?] a fault unless the condition holds
  report,    ///< [record, index, extent, item, site] notes a fault
  item,      ///< [number?] the row-major number of the item whose code follows, for its faults

  touch,     ///< [address] only the checks of an access
  prefetch,  ///< [address], which may lie outside the array

  // Structure. A marker opens a scope, which lasts until the node that its `end` names.
  launch,  ///< opens the body; what comes before it is the same for every item
  index,   ///< [bound, the most it can be] an axis of the launch; `detail` is the `Axis`
  if_,     ///< [condition]
  else_,
  for_,  ///< [begin, end, step] yields the counter
  loop,
  block,
  update,       ///< [address] opens the function of a custom atomic, and yields its argument
  update_test,  ///< [new value] opens the condition of `atomic_if`, and yields its argument
  update_end,   ///< [new value or condition] yields the old value, or whether it stored
  end,
  break_,
  break_unless,  ///< [condition]
  continue_,
  leave,  ///< [block]
  return_,
  erased,  ///< only while building
};

inline constexpr u8 in_buffer = 1;
/// The `detail` of an address [cell number] that stands for the updates which that cell has had so
/// far, before a pass has decided where they are kept.
inline constexpr u8 holds_partial = 2;
inline constexpr u8 meant_race = 1;

/// How the types of an operation's operands and result relate. T is the first operand's type.
enum class Signature : u8 {
  same,      ///< (T...) -> T
  test,      ///< (T...) -> bool
  counted,   ///< (T, any integer) -> T
  scaled,    ///< (T, i32) -> T
  exponent,  ///< (T) -> i32
  distance,  ///< (T, T) -> unsigned T
  joined,    ///< (T, unsigned T) -> twice as wide
  choice,    ///< (bool, T, T) -> T
  folded,    ///< (vector...) -> scalar
  transposed,
  product,
};

/// C's, from loosest to tightest.
enum class Precedence : u8 {
  conditional,
  logical_or,
  logical_and,
  bit_or,
  bit_xor,
  bit_and,
  equality,
  comparison,
  shift,
  sum,
  product,
  prefix,
  primary,
};

struct OpInfo {
  std::string_view name;
  std::size_t arity;
  Kinds kinds;
  Signature signature;
  std::string_view symbol = {};  ///< empty for a function
  Precedence precedence = Precedence::primary;
};

inline constexpr std::array<OpInfo, static_cast<std::size_t>(Op::convert)> operation_table{
    {{"neg", 1, Kinds::numbers, Signature::same, "-", Precedence::prefix},
     {"not", 1, Kinds::boolean, Signature::same, "!", Precedence::prefix},
     {"complement", 1, Kinds::integers, Signature::same, "~", Precedence::prefix},
     {"mul", 2, Kinds::numbers, Signature::same, "*", Precedence::product},
     {"div", 2, Kinds::numbers, Signature::same, "/", Precedence::product},
     {"rem", 2, Kinds::numbers, Signature::same, "%", Precedence::product},
     {"add", 2, Kinds::numbers, Signature::same, "+", Precedence::sum},
     {"sub", 2, Kinds::numbers, Signature::same, "-", Precedence::sum},
     {"shl", 2, Kinds::integers, Signature::counted, "<<", Precedence::shift},
     {"shr", 2, Kinds::integers, Signature::counted, ">>", Precedence::shift},
     {"lt", 2, Kinds::numbers, Signature::test, "<", Precedence::comparison},
     {"le", 2, Kinds::numbers, Signature::test, "<=", Precedence::comparison},
     {"gt", 2, Kinds::numbers, Signature::test, ">", Precedence::comparison},
     {"ge", 2, Kinds::numbers, Signature::test, ">=", Precedence::comparison},
     {"eq", 2, Kinds::all, Signature::test, "==", Precedence::equality},
     {"ne", 2, Kinds::all, Signature::test, "!=", Precedence::equality},
     {"and", 2, Kinds::bits, Signature::same, "&", Precedence::bit_and},
     {"xor", 2, Kinds::bits, Signature::same, "^", Precedence::bit_xor},
     {"or", 2, Kinds::bits, Signature::same, "|", Precedence::bit_or},
     {"mod", 2, Kinds::numbers, Signature::same},
     {"select", 3, Kinds::all, Signature::choice},
     {"bounded", 2, Kinds::integers, Signature::counted},
     {"stop_grad", 1, Kinds::floats, Signature::same},
#define FETCHOP_ROW(name, arity, kinds, signature) \
  {#name, arity, Kinds::kinds, Signature::signature},
     FETCHOP_BUILTINS(FETCHOP_ROW) FETCHOP_COMPOSITES(FETCHOP_ROW)
#undef FETCHOP_ROW
    }};

constexpr bool is_operation(Op op) { return op < Op::convert; }
constexpr bool is_composite(Op op) { return op >= Op::clamp && is_operation(op); }
/// A function such as `sin`, which is slow, and which each driver computes in its own way.
constexpr bool is_library_function(Op op) { return op > Op::abs && is_operation(op); }
/// An operation or a cast.
constexpr bool is_computed(Op op) { return op <= Op::bitcast; }
constexpr bool is_pure(Op op) { return op < Op::load; }
constexpr bool is_read(Op op) { return op >= Op::load && op <= Op::read; }
constexpr bool is_leaf(Op op) { return op == Op::constant || op == Op::parameter; }
constexpr bool is_loop(Op op) { return op == Op::for_ || op == Op::loop; }
constexpr bool is_jump(Op op) { return op >= Op::break_ && op <= Op::return_; }
constexpr bool opens_scope(Op op) {
  return op == Op::launch || (op >= Op::if_ && op <= Op::update_test);
}
constexpr bool closes_scope(Op op) {
  return op == Op::else_ || (op >= Op::update_test && op <= Op::end);
}
/// Whether the first operand is an address that the node reads or writes.
constexpr bool is_access(Op op) {
  return op == Op::load || op == Op::peek || op == Op::store || op == Op::atomic ||
         op == Op::update || op == Op::touch || op == Op::locate;
}

constexpr const OpInfo& info(Op operation) { return operation_table[static_cast<u8>(operation)]; }

/// The operand whose scalar type the operation works in.
constexpr std::size_t leading_operand(Op operation) {
  return info(operation).signature == Signature::choice ? 1 : 0;
}

/// The type of operand `at` where the operation works in `type`; `none` admits any integer.
constexpr Scalar operand_type(Op operation, std::size_t at, Scalar type) {
  switch (info(operation).signature) {
    case Signature::choice: return at == 0 ? Scalar::boolean : type;
    case Signature::counted: return at == 0 ? type : Scalar::none;
    case Signature::scaled: return at == 0 ? type : Scalar::i32;
    case Signature::joined: return at == 0 ? type : unsigned_of(type);
    default: return type;
  }
}

constexpr Scalar result_type(Op operation, Scalar type) {
  switch (info(operation).signature) {
    case Signature::test: return Scalar::boolean;
    case Signature::exponent: return Scalar::i32;
    case Signature::distance: return unsigned_of(type);
    case Signature::joined: return integer_type(is_signed(type), 2 * bytes_of(type));
    default: return type;
  }
}

/// Finds a function by any of its names.
std::optional<Op> function_named(std::string_view name);
std::optional<Op> operator_spelled(std::string_view symbol, std::size_t arity);

}  // namespace fetchop
