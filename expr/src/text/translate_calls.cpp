#include <fmt/format.h>

#include <algorithm>

#include "translator.hpp"

namespace fetchop::syntax {

void Translator::expect_arguments(Ref ref, std::size_t count) {
  const std::size_t given = tree_[ref].children.size() - 1;
  if (given != count)
    at(ref).refuse(fmt::format("'{}' takes {} argument{}, not {}", text(tree_[ref][0]), count,
                               count == 1 ? "" : "s", given));
}

std::optional<Term> Translator::call(Ref ref, TypeHint hint) {
  const Ref callee = tree_[ref][0];
  const std::string_view name = text(callee);
  const auto arguments = std::span{tree_[ref].children}.subspan(1);
  if (const auto found = functions_.find(name); found != functions_.end())
    return user_function(ref, found->second, arguments);
  if (const auto op = function_named(name)) return operation(ref, *op, arguments, hint);
  if (const auto op = atomic_named(name)) return atomic(ref, *op, arguments);
  if (name == "atomic_update" || name == "atomic_if")
    return custom_atomic(ref, arguments, name == "atomic_if");
  if (name == atomic_reduce_info.name) {
    atomic_reduce(ref, arguments);
    return std::nullopt;
  }
  if (name == "len") return row_length(ref, arguments);
  if (name == "atomic_load" || name == "atomic_store")
    return racing_access(ref, arguments, name == "atomic_store");

  const auto reinterpreted = name.starts_with("as_") ? scalar_named(name.substr(3)) : std::nullopt;
  const auto built = reinterpreted ? std::optional{Type{*reinterpreted}} : type_if_any(callee);
  if (!built) {
    std::vector<std::string_view> known{"atomic_update", "atomic_if",     "atomic_load",
                                        "atomic_store",  "atomic_reduce", "len"};
    for (const OpInfo& row : operation_table) {
      if (row.symbol.empty()) known.push_back(row.name);
    }
    for (const AtomicInfo& row : atomic_table) known.push_back(row.name);
    for (const auto& function : functions_) known.push_back(function.first);
    refuse_unknown(callee, "function", known);
  }
  if (built->rank() == 0) expect_arguments(ref, 1);
  const bool outer_widens = std::exchange(widens_, false);
  std::vector<Term> pieces;
  for (const Ref argument : arguments) {
    const Scalar bits = bytes_of(built->scalar) >= 4 && has_float_literal(argument)
                            ? (bytes_of(built->scalar) == 4 ? Scalar::f32 : Scalar::f64)
                            : unsigned_of(built->scalar);
    // `i32(2.5)` asks for a literal of that type, but `i32(c ? 2.5 : 1.5)` for a conversion.
    const Kind kind = tree_[argument].kind;
    const bool converts = !is_float(built->scalar) &&
                          (kind == Kind::conditional || kind == Kind::call) &&
                          has_float_literal(argument);
    pieces.push_back(value(argument, reinterpreted ? bits
                                     : converts    ? Scalar::f32
                                                   : built->scalar));
  }
  widens_ = outer_widens;
  if (reinterpreted) return term::bitcast(at(ref), *reinterpreted, pieces[0]);
  return built->rank() == 0 ? term::convert(at(ref), built->scalar, pieces[0])
                            : term::compose(at(ref), *built, pieces);
}

Term Translator::operation(Ref ref, Op op, std::span<const Ref> arguments, TypeHint hint) {
  const OpInfo& row = info(op);
  expect_arguments(ref, row.arity);
  if (row.signature != Signature::same && row.signature != Signature::choice &&
      row.signature != Signature::scaled)
    hint.reset();
  if (row.kinds == Kinds::floats && !(hint && is_float(*hint))) hint = Scalar::f32;
  if (hint && !includes(row.kinds, *hint)) hint.reset();
  const Scalar working = shared_type(typed_alike(op, arguments), hint);
  std::vector<Term> operands;
  for (const Ref argument : arguments) {
    const Scalar type = operand_type(op, operands.size(), working);
    operands.push_back(value(argument, type == Scalar::none ? TypeHint{} : type));
  }
  return term::apply(at(ref), op, operands);
}

Term Translator::pointer(Ref ref) {
  const Node& node = tree_[ref];
  if (node.kind == Kind::prefix && text(node[0]) == "&") {
    const Term place = reference(node[1]);
    if (!term::is_place(ir_, place))
      at(ref).refuse("this value has no address; atomics work on an array's element, as in &a[i]");
    return place;
  }
  const auto* named = node.kind == Kind::word ? std::get_if<Pointer>(&lookup(ref)) : nullptr;
  if (named == nullptr)
    at(ref).refuse("an atomic needs an address; put '&' before the element, as in &a[i]");
  return named->place;
}

Term Translator::atomic(Ref ref, AtomicOp op, std::span<const Ref> arguments) {
  expect_arguments(ref, info(op).arity);
  const Term place = pointer(arguments[0]);
  std::vector<Term> values;
  for (const Ref argument : arguments.subspan(1))
    values.push_back(value(argument, place.type.scalar));
  return term::atomic(at(ref), op, place, values);
}

void Translator::atomic_reduce(Ref ref, std::span<const Ref> arguments) {
  expect_arguments(ref, 3);
  const Term place = pointer(arguments[0]);
  const auto found = reductions_.find(text(arguments[1]));
  if (found == reductions_.end()) {
    if (tree_[arguments[1]].kind != Kind::word || functions_.contains(text(arguments[1])))
      at(arguments[1])
          .refuse(
              "the name of a reduction is needed here; declare one as in "
              "'reduction sum(a: f32, b: f32) -> f32 = 0 { return a + b; }'");
    std::vector<std::string_view> known;
    for (const auto& entry : reductions_) known.push_back(entry.first);
    refuse_unknown(arguments[1], "reduction", known);
  }
  const Term operand = value(arguments[2], place.type.scalar);
  term::atomic_reduce(at(ref), place, found->second, operand);
}

std::optional<Term> Translator::racing_access(Ref ref, std::span<const Ref> arguments,
                                              bool stores) {
  expect_arguments(ref, stores ? 2 : 1);
  const Term place = pointer(arguments[0]);
  if (!stores) return term::atomic_load(at(ref), place);
  const Term stored = value(arguments[1], place.type.scalar);
  term::atomic_store(at(ref), place, stored);
  return std::nullopt;
}

Term Translator::custom_atomic(Ref ref, std::span<const Ref> arguments, bool tested) {
  expect_arguments(ref, tested ? 3 : 2);
  const auto run = [&](Ref lambda, Id argument, Scalar result) {
    const Node& node = tree_[lambda];
    if (node.kind != Kind::lambda)
      at(lambda).refuse("a function is needed here, as in 'old => old + 1'");
    const Term named = term::of(ir_, at(lambda).name(argument, text(node[0])));
    const std::optional<Term> returned =
        inline_body(node[1], Type{result}, {{text(node[0]), named}});
    at(ref);
    return returned.value_or(Term{})[0];
  };
  const Term place = pointer(arguments[0]);
  const Id old = ir_.begin_update(term::scalar(at(ref), place, "the cell of a custom atomic"));
  Id result = run(arguments[1], old, place.type.scalar);
  if (tested) result = run(arguments[2], ir_.begin_update_test(result), Scalar::boolean);
  return term::of(ir_, ir_.end_update(result));
}

Term Translator::row_length(Ref ref, std::span<const Ref> arguments) {
  expect_arguments(ref, 1);
  const Node& row = tree_[arguments[0]];
  const auto array =
      row.kind == Kind::subscript && row.children.size() == 2 ? array_named(row[0]) : std::nullopt;
  if (!array) at(ref).refuse("len takes a row of a jagged array, as in len(a[i])");
  const Id index = indices(row).front();
  return term::of(ir_, at(ref).row_length(*array, index));
}

std::optional<Term> Translator::user_function(Ref ref, Ref function,
                                              std::span<const Ref> arguments) {
  const Node& node = tree_[function];
  if (std::ranges::any_of(calls_, [&](const Call& call) { return call.body == node[4]; })) {
    at(ref).refuse(fmt::format(
        "'{}' calls itself, but functions are inlined and cannot be recursive; use a loop",
        text(node[0])));
  }
  const auto& parameters = tree_[node[1]].children;
  expect_arguments(ref, parameters.size());
  Scope bound;
  for (std::size_t index = 0; index < parameters.size(); ++index) {
    const Node& parameter = tree_[parameters[index]];
    const std::string_view name = text(parameter[1]);
    const Type wanted = type(parameter[2]);
    if (bound.contains(name) || tree_.has(parameter[4]))
      at(parameters[index])
          .refuse("a function's parameters have distinct names and no default values");
    if (!tree_.has(parameter[3])) {
      bound.emplace(name,
                    value_as(arguments[index], wanted, fmt::format("the argument '{}'", name)));
      continue;
    }
    const auto array = array_named(arguments[index]);
    const std::size_t rank = tree_[parameter[3]].children.size();
    if (!array || ir_.kernel()[*array].type != wanted || ir_.kernel()[*array].rank() != rank) {
      at(arguments[index])
          .refuse(fmt::format("the argument '{}' must be a {}-dimensional array of {}", name, rank,
                              to_string(wanted)));
    }
    bound.emplace(name, Array{*array});
    for (std::size_t dimension = 0; dimension < rank; ++dimension) {
      const Ref extent = tree_[parameter[3]][dimension];
      if (tree_[extent].kind != Kind::word)
        at(extent).refuse("an extent of a function's array is a new name for it, or '_'");
      if (text(extent) != "_" &&
          !bound.emplace(text(extent), term::of(ir_, ir_.kernel()[*array].extents[dimension]))
               .second) {
        at(extent).refuse("a function's parameters and extents have distinct names");
      }
    }
  }
  const Isolation isolation{*this};
  return inline_body(node[4], tree_.has(node[2]) ? std::optional{type(node[2])} : std::nullopt,
                     std::move(bound));
}

}  // namespace fetchop::syntax
