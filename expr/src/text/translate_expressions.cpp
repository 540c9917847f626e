#include <fmt/format.h>

#include <algorithm>

#include "translator.hpp"

namespace fetchop::syntax {

Term Translator::value(Ref ref, TypeHint hint) {
  const Term place = reference(ref, hint);
  const Term result = term::load(at(ref), place);
  const Kind kind = tree_[ref].kind;
  const bool is_leaf =
      kind == Kind::word || kind == Kind::subscript || kind == Kind::member || kind == Kind::call;
  return widens_ && is_leaf && is_integer(result.type.scalar)
             ? term::convert(ir_, Scalar::i64, result)
             : result;
}

Term Translator::value_as(Ref ref, Type type, std::string_view what) {
  const Term result = value(ref, type.scalar);
  return term::fit(at(ref), result, type, what);
}

Id Translator::condition(Ref ref) {
  const Term result = value(ref);
  return term::scalar(at(ref), result, "a condition (any and all reduce a vector)");
}

Term Translator::reference(Ref ref, TypeHint hint) {
  const Descent descent{*this, ref};
  const Node& node = tree_[ref];
  if (!own_type(ref)) {
    hint = shared_type({&ref, 1}, hint);
    if (const auto exact = integer_literal(ref, *hint)) return *exact;
  }
  switch (node.kind) {
    case Kind::number:
    case Kind::word: return named(ref, hint);
    case Kind::prefix: return prefix(ref, hint);
    case Kind::binary: return binary(ref, hint);
    case Kind::conditional: return conditional(ref, hint);
    case Kind::subscript: return subscript(ref);
    case Kind::member: {
      const Term whole = reference(node[0]);
      return term::swizzle(at(node[1]), whole, text(node[1]));
    }
    case Kind::call:
      if (const auto result = call(ref, hint)) return *result;
      at(ref).refuse(fmt::format("'{}' returns no value", text(node[0])));
    case Kind::lambda:
      at(ref).refuse(
          "a function such as 'x => ...' can only be given to atomic_update or atomic_if");
    default: at(ref).refuse("a list can only be the value of a 'const' table");
  }
}

Term Translator::named(Ref ref, TypeHint hint) {
  if (tree_[ref].kind == Kind::number || is_reserved_word(text(ref))) {
    const auto literal = Literal::parse(text(ref));
    if (!literal && tree_[ref].kind == Kind::word)
      at(ref).refuse(fmt::format("expected an expression, but found '{}'", text(ref)));
    if (!literal)
      at(ref).refuse(
          fmt::format("'{}' is not a number that a type can hold; literals take no suffix, so "
                      "write f32(1) or u64(1)",
                      text(ref)));
    const bool is_truth = literal->value().type() == Scalar::boolean;
    return term::of(
        ir_, at(ref).literal(*literal, is_truth ? Scalar::boolean : hint.value_or(Scalar::i32)));
  }
  if (array_named(ref))
    at(ref).refuse(fmt::format("'{0}' is an array; index it, as in {0}[i]", text(ref)));
  const Binding binding = lookup(ref);
  if (const auto* term = std::get_if<Term>(&binding)) return *term;
  if (const auto* definition = std::get_if<Definition>(&binding))
    return constant(definition->declaration, hint);
  at(ref).refuse(
      fmt::format("'{}' is {}, not a value", text(ref),
                  std::holds_alternative<Label>(binding) ? "a block" : "an address for atomics"));
}

Term Translator::constant(Ref declaration, TypeHint hint) {
  const Node& node = tree_[declaration];
  if (!tree_.has(node[4])) at(declaration).refuse("a constant needs a value");
  const Isolation isolation{*this};
  return tree_.has(node[2]) ? value_as(node[4], type(node[2]), "the value") : value(node[4], hint);
}

/// A table joins the kernel when it is first used.
std::optional<SymbolId> Translator::array_named(Ref ref) {
  const Binding* binding = tree_[ref].kind == Kind::word ? find(text(ref)) : nullptr;
  if (const auto* array = std::get_if<Array>(binding)) return array->symbol;
  const auto* definition = std::get_if<Definition>(binding);
  if (definition == nullptr || !tree_.has(tree_[definition->declaration][3])) return std::nullopt;
  const Descent descent{*this, ref};
  const Ref declaration = definition->declaration;
  if (!tree_.has(tree_[declaration][4])) at(declaration).refuse("a constant needs a value");
  const Isolation isolation{*this};
  const SymbolId table = declare_array(declaration, Role::table);
  shape_array(table, declaration);
  scopes_.front()[text(ref)] = Array{table};
  return table;
}

std::vector<Id> Translator::indices(const Node& subscript) {
  std::vector<Id> ids;
  for (const Ref index : std::span{subscript.children}.subspan(1)) {
    const Term result = value(index, has_float_literal(index) ? TypeHint{} : Scalar::i64);
    ids.push_back(term::scalar(at(index), result, "an index"));
  }
  return ids;
}

Term Translator::subscript(Ref ref) {
  const Node& node = tree_[ref];
  if (const auto array = array_named(node[0])) {
    const std::vector<Id> ids = indices(node);
    return term::address(at(ref), *array, ids);
  }
  const Term whole = reference(node[0]);
  const std::vector<Id> ids = indices(node);
  return term::entry(at(ref), whole, ids);
}

Term Translator::prefix(Ref ref, TypeHint hint) {
  const std::string_view sign = text(tree_[ref][0]);
  if (sign == "&") at(ref).refuse("an address can only be given to an atomic, or named with 'let'");
  const Term operand = value(tree_[ref][1], hint);
  const auto operation = operator_spelled(sign, 1);
  return operation ? term::apply(at(ref), *operation, {operand}) : operand;
}

Term Translator::binary(Ref ref, TypeHint hint) {
  // Wishes go down the spine, and values come back up.
  struct Step {
    Ref ref;
    TypeHint right_wish;
  };
  std::vector<Step> steps;
  Ref left = ref;
  for (const Ref link : left_spine(ref)) {
    const Node& node = tree_[link];
    if (link != ref && !own_type(link)) break;
    const auto operation = operator_spelled(text(node[1]), 2);
    const Signature signature = operation ? info(*operation).signature : Signature::choice;
    if (signature == Signature::test || signature == Signature::choice) hint.reset();
    if (signature == Signature::test || signature == Signature::same)
      hint = shared_type(std::array{node[0], node[2]}, hint);
    steps.push_back({link, signature == Signature::counted ? TypeHint{} : hint});
    left = node[0];
  }
  Term result = value(left, hint);
  std::ranges::reverse(steps);
  for (const Step& step : steps) {
    const Node& node = tree_[step.ref];
    const auto right = [&] {
      const Term operand = value(node[2], step.right_wish);
      at(node[1]);
      return operand;
    };
    if (const auto operation = operator_spelled(text(node[1]), 2)) {
      const Term operand = right();
      result = term::apply(ir_, *operation, {result, operand});
    } else {
      result = term::short_circuit(at(node[1]), text(node[1]) == "&&" ? Op::bit_and : Op::bit_or,
                                   result, right);
    }
  }
  return result;
}

Term Translator::conditional(Ref ref, TypeHint hint) {
  const Node& node = tree_[ref];
  const Term test = value(node[0]);
  const Scalar type = shared_type(std::span{node.children}.subspan(1), hint);
  return term::choose(
      at(ref), test, [&] { return value(node[1], type); }, [&] { return value(node[2], type); });
}

}  // namespace fetchop::syntax
