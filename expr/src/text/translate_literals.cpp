// A literal, or an expression of literals, takes its type from its neighbour or its context. So
// the type of the neighbour must be known before either is translated.

#include <fmt/format.h>

#include <algorithm>
#include <boost/multiprecision/cpp_int.hpp>

#include "translator.hpp"

namespace fetchop::syntax {
namespace {

/// Holds the product of any two values that are allowed on the way.
using Integer = boost::multiprecision::int512_t;
constexpr unsigned max_bits = 128;

/// Bitwise operators need two's complement, which the type above does not use.
template <class Combine>
Integer bitwise(const Integer& a, const Integer& b, Combine combine) {
  const Integer modulus = Integer{1} << (max_bits + 2);
  const Integer bits = combine(a < 0 ? a + modulus : a, b < 0 ? b + modulus : b);
  return bits >= modulus / 2 ? bits - modulus : bits;
}

/// Empty for what is better left to the typed operation and its checks.
std::optional<Integer> combine(Op op, const Integer& a, const Integer& b) {
  const bool counts = b >= 0;
  const auto count = static_cast<unsigned>(std::clamp<Integer>(b, 0, max_bits + 1));
  switch (op) {
    case Op::add: return a + b;
    case Op::sub: return a - b;
    case Op::mul: return a * b;
    case Op::div: return b == 0 ? std::nullopt : std::optional<Integer>{a / b};
    case Op::rem: return b == 0 ? std::nullopt : std::optional<Integer>{a % b};
    case Op::shl: return counts ? std::optional<Integer>{a * (Integer{1} << count)} : std::nullopt;
    case Op::shr: return counts && a >= 0 ? std::optional<Integer>{a >> count} : std::nullopt;
    case Op::bit_and: return bitwise(a, b, std::bit_and{});
    case Op::bit_or: return bitwise(a, b, std::bit_or{});
    case Op::bit_xor: return bitwise(a, b, std::bit_xor{});
    default: return std::nullopt;
  }
}

}  // namespace

std::vector<Ref> Translator::left_spine(Ref ref) const {
  std::vector<Ref> spine;
  for (; tree_[ref].kind == Kind::binary; ref = tree_[ref][0]) spine.push_back(ref);
  return spine;
}

std::span<const Ref> Translator::typed_alike(Op op, std::span<const Ref> arguments) {
  if (arguments.size() != info(op).arity) return {};
  const bool second_differs =
      arguments.size() == 2 && operand_type(op, 1, Scalar::i8) != Scalar::i8;
  return second_differs ? arguments.first(1) : arguments.subspan(leading_operand(op));
}

Translator::TypeHint Translator::own_type(Ref ref) {
  if (const auto known = own_types_.find(ref); known != own_types_.end()) return known->second;
  const Descent descent{*this, ref};
  std::vector<Ref> pending{ref};
  while (tree_[pending.back()].kind == Kind::binary &&
         !own_types_.contains(tree_[pending.back()][0]))
    pending.push_back(tree_[pending.back()][0]);
  TypeHint type;
  std::ranges::reverse(pending);
  for (const Ref link : pending) {
    type = own_type_uncached(link);
    if (widens_ && type && is_integer(*type)) type = Scalar::i64;
    own_types_.emplace(link, type);
  }
  return type;
}

Translator::TypeHint Translator::first_own_type(std::span<const Ref> refs) {
  for (const Ref ref : refs) {
    if (const TypeHint type = own_type(ref)) return type;
  }
  return {};
}

/// Errors are left to the translation, which has more to say.
Translator::TypeHint Translator::own_type_uncached(Ref ref) {
  const Node& node = tree_[ref];
  const std::span children{node.children};
  switch (node.kind) {
    case Kind::word: {
      if (is_reserved_word(node.text))
        return node.text == "true" || node.text == "false" ? TypeHint{Scalar::boolean} : TypeHint{};
      if (const auto array = array_named(ref)) return ir_.kernel()[*array].type.scalar;
      const Binding binding = lookup(ref);
      if (const auto* term = std::get_if<Term>(&binding)) return term->type.scalar;
      if (const auto* address = std::get_if<Pointer>(&binding)) return address->place.type.scalar;
      const auto* definition = std::get_if<Definition>(&binding);
      if (definition == nullptr) return {};
      const Node& declaration = tree_[definition->declaration];
      const Isolation isolation{*this};
      return tree_.has(declaration[type_part]) ? type(declaration[type_part]).scalar
                                               : own_type(declaration[value_part]);
    }
    case Kind::prefix: return text(node[0]) == "!" ? Scalar::boolean : own_type(node[1]);
    case Kind::binary: {
      const auto op = operator_spelled(text(node[1]), 2);
      if (!op || info(*op).signature == Signature::test) return Scalar::boolean;
      return info(*op).signature == Signature::counted
                 ? own_type(node[0])
                 : first_own_type(std::array{node[0], node[2]});
    }
    case Kind::conditional: return first_own_type(children.subspan(1));
    case Kind::subscript:
    case Kind::member: return own_type(node[0]);
    case Kind::call: return result_of_call(ref);
    default: return {};
  }
}

Translator::TypeHint Translator::result_of_call(Ref ref) {
  const std::string_view name = text(tree_[ref][0]);
  const auto arguments = std::span{tree_[ref].children}.subspan(1);
  if (const auto found = functions_.find(name); found != functions_.end()) {
    const Ref result = tree_[found->second][2];
    return tree_.has(result) ? TypeHint{type(result).scalar} : TypeHint{};
  }
  if (const auto op = function_named(name)) {
    const Signature signature = info(*op).signature;
    if (signature == Signature::test || signature == Signature::exponent)
      return result_type(*op, Scalar::f32);
    const TypeHint working = first_own_type(typed_alike(*op, arguments));
    return working ? TypeHint{result_type(*op, *working)} : TypeHint{};
  }
  if (name == "len") return Scalar::i64;
  if (name == "atomic_if") return Scalar::boolean;
  if (name.starts_with("atomic_")) return arguments.empty() ? TypeHint{} : own_type(arguments[0]);
  if (name.starts_with("as_")) return scalar_named(name.substr(3));
  const auto built = type_if_any(tree_[ref][0]);
  return built ? TypeHint{built->scalar} : TypeHint{};
}

/// Looks only at the parts that adapt, and so not at conditions or shift counts.
bool Translator::has_float_literal(Ref ref) {
  const Descent descent{*this, ref};
  if (own_type(ref)) return false;
  const auto any = [this](std::span<const Ref> refs) {
    return std::ranges::any_of(refs, [this](Ref part) { return has_float_literal(part); });
  };
  for (const Ref link : left_spine(ref)) {
    const std::string_view sign = text(tree_[link][1]);
    if (sign != "<<" && sign != ">>" && has_float_literal(tree_[link][2])) return true;
    ref = tree_[link][0];
  }
  const Node& node = tree_[ref];
  if (node.kind == Kind::prefix || node.kind == Kind::conditional)
    return any(std::span{node.children}.subspan(1));
  if (node.kind == Kind::call) {
    const auto op = function_named(text(node[0]));
    return op && (info(*op).kinds == Kinds::floats ||
                  any(typed_alike(*op, std::span{node.children}.subspan(1))));
  }
  if (const Ref definition = constant_named(ref); definition != Ref::none) {
    const Isolation isolation{*this};
    return has_float_literal(definition);
  }
  const auto literal = node.kind == Kind::number || is_reserved_word(node.text)
                           ? Literal::parse(node.text)
                           : std::nullopt;
  return literal && is_float(literal->value().type());
}

Ref Translator::constant_named(Ref ref) const {
  const auto* definition =
      tree_[ref].kind == Kind::word ? std::get_if<Definition>(find(text(ref))) : nullptr;
  return definition == nullptr || tree_.has(tree_[definition->declaration][type_part])
             ? Ref::none
             : tree_[definition->declaration][value_part];
}

Scalar Translator::shared_type(std::span<const Ref> refs, TypeHint hint) {
  if (const TypeHint own = first_own_type(refs)) return *own;
  if (hint && *hint != Scalar::boolean) return *hint;
  return std::ranges::any_of(refs, [this](Ref ref) { return has_float_literal(ref); })
             ? Scalar::f32
             : Scalar::i32;
}

std::optional<Term> Translator::integer_literal(Ref root, Scalar type) {
  // For a float type this serves only integer constants, and what floats cannot do, as in
  // `f32(1 << 20)`.
  bool needs_integers = false;
  const auto evaluate = [&](const auto& self, Ref ref) -> std::optional<Integer> {
    const Descent descent{*this, ref};
    const std::vector<Ref> spine = left_spine(ref);
    const Node& first = tree_[spine.empty() ? ref : tree_[spine.back()][0]];
    std::optional<Integer> result;
    if (const Ref definition = constant_named(spine.empty() ? ref : tree_[spine.back()][0]);
        definition != Ref::none) {
      const Isolation isolation{*this};
      result = self(self, definition);
    } else if (first.kind == Kind::number) {
      const auto literal = Literal::parse(first.text);
      if (literal && is_integer(literal->value().type())) result = literal->value().bits();
    } else if (first.kind == Kind::prefix && text(first[0]) != "&" && text(first[0]) != "!") {
      result = self(self, first[1]);
      if (result && text(first[0]) == "-") result = -*result;
      if (result && text(first[0]) == "~")
        result = (is_integer(type) && !is_signed(type) ? Integer{Constant::highest(type).bits()}
                                                       : Integer{-1}) -
                 *result;
    }
    for (auto link = spine.rbegin(); result && link != spine.rend(); ++link) {
      const Op op = operator_spelled(text(tree_[*link][1]), 2).value_or(Op::eq);
      const auto right = self(self, tree_[*link][2]);
      needs_integers = *link == root && !includes(info(op).kinds, type);
      result = right ? combine(op, *result, *right) : std::nullopt;
      if (result && (abs(*result) >> max_bits) != 0)
        at(*link).refuse("this integer is too large for any type");
    }
    return result;
  };
  const auto result = evaluate(evaluate, root);
  needs_integers = needs_integers || constant_named(root) != Ref::none;
  if (!result || (is_float(type) && !needs_integers)) return std::nullopt;
  // Boost groups the digits as the program's global locale does.
  std::string digits = result->str();
  std::erase_if(digits, [](char c) { return c != '-' && (c < '0' || c > '9'); });
  const auto literal = Literal::parse(digits);
  if (!literal || (is_float(literal->value().type()) && !is_float(type)))
    at(root).refuse(fmt::format("{} does not fit in {}", digits, name_of(type)));
  return term::of(ir_, at(root).literal(*literal, type));
}

}  // namespace fetchop::syntax
