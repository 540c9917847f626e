#pragma once

#include <span>

#include "fetchop/expr/kernel.hpp"

/// What lowered text leaves unsaid. Its printer omits just what its parser infers by these rules.
namespace fetchop::lowered {

/// The type of a node without `@type`. For a form that spells its type, it is the node's own.
Scalar implied_type(const KernelData& kernel, const Node& node);

/// The type that a bare literal has as operand `at`, or `none` if its context gives it none.
/// `known` holds the types of the operands, with `none` for each that is a literal itself.
Scalar context_of_literal(const Node& node, std::span<const Scalar> known, std::size_t at);
/// The type of a literal that has no context.
constexpr Scalar default_type(Scalar written) {
  return written == Scalar::boolean ? written : is_float(written) ? Scalar::f32 : Scalar::i32;
}

/// Whether the operator's sign says if it is exact: `+`, or else `+%`.
inline bool has_wrapping_sign(const Node& node) {
  return node.op >= Op::mul && node.op <= Op::sub && is_integer(node.type);
}
/// Passes count upwards and far from the type's limit, so their loops are exact.
constexpr bool is_exact_by_default(Op op) { return op == Op::for_; }
/// The attribute that turns `Node::exact` from its default.
std::string_view exactness_attribute(Op op);

/// The attributes that stand for values of a node's `detail`, by value.
std::span<const std::string_view> detail_attributes(Op op);

/// What a symbol holds without an `=`.
std::vector<Constant> implied_contents(const Symbol& symbol);

struct SymbolFlag {
  std::string_view attribute;
  bool Symbol::* field;
};

inline constexpr auto symbol_flags = std::to_array<SymbolFlag>({
    {"jagged", &Symbol::jagged},
    {"always_set", &Symbol::is_always_set},
    {"may_stay_unset", &Symbol::may_stay_unset},
    {"counts_items", &Symbol::counts_items},
    {"holds_indices", &Symbol::holds_indices},
});

/// The words that bring in each `Axis` in a launch's header.
inline constexpr std::array<std::string_view, 3> axis_keywords{"parallel", "groups", "lanes"};

}  // namespace fetchop::lowered
