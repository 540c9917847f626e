#include <fmt/format.h>

#include <algorithm>

#include "fetchop/compiler/parameters.hpp"
#include "fetchop/compiler/suggest.hpp"
#include "translator.hpp"

namespace fetchop::syntax {
namespace {

constexpr std::size_t max_depth = 4 * max_nesting;
/// Functions that call each other twice grow without bound when inlined.
constexpr std::size_t max_steps = 20'000'000;

}  // namespace

Translator::Descent::Descent(Translator& translator, Ref ref) : depth_{translator.depth_} {
  if (depth_ >= max_depth)
    translator.at(ref).refuse(
        "this nests too deeply once functions and constants are inlined; they cannot be recursive");
  if (++translator.steps_ > max_steps)
    translator.at(ref).refuse(
        "the kernel is too large once its functions and constants are inlined");
  ++depth_;
}

Translator::Translator(const Source& source, const Tree& tree, const Reductions& reductions,
                       Ref item)
    : source_{source},
      tree_{tree},
      reductions_{reductions},
      item_{item},
      ir_{tree[tree[item][0]].text, source.locate(tree[item].text.data())} {}

IrBuilder& Translator::at(Ref ref) { return ir_.at(source_.locate(text(ref).data())); }

void Translator::declare_file_names() {
  for (const Ref item : tree_.items) {
    if (!is_function(tree_[item].kind)) continue;
    const Ref name = tree_[item][0];
    if (!functions_.emplace(text(name), item).second)
      at(name).refuse(fmt::format("there is already a function named '{}'", text(name)));
  }
  for (const Ref item : tree_.items) {
    if (tree_[item].kind == Kind::declaration) bind(tree_[item][name_part], Definition{item});
  }
}

Kernel Translator::kernel() {
  declare_file_names();
  const Node& node = tree_[item_];
  scopes_.emplace_back();
  declare_parameters(node[1]);
  launch(node);
  return at(item_).finish_with_refusal();
}

/// The body becomes a kernel of one item, whose result starts as the identity.
std::shared_ptr<const Monoid> Translator::reduction() {
  declare_file_names();
  const Node& node = tree_[item_];
  const Type combined = type(node[2]);
  const auto is_operand = [&](Ref parameter) {
    const Node& declaration = tree_[parameter];
    return !tree_.has(declaration[keyword_part]) && !tree_.has(declaration[extents_part]) &&
           type(declaration[type_part]) == combined;
  };
  const std::vector<Ref>& parameters = tree_[node[1]].children;
  if (parameters.size() != 2 || !std::ranges::all_of(parameters, is_operand)) {
    at(node[1]).refuse(fmt::format(
        "a reduction takes two values of the type that it returns, as in (a: {0}, b: {0})",
        to_string(combined)));
  }
  scopes_.emplace_back();
  declare_parameters(node[1]);
  Scope arguments = std::exchange(scopes_.back(), {});

  const SymbolId result =
      at(item_).add_symbol(free_name(ir_.kernel(), "result"), Role::out, combined);
  const std::array one{ir_.literal(1, Scalar::i64)};
  ir_.set_extents(result, one);
  std::vector<Literal> identity;
  gather_constants(node[3], combined, identity);
  at(node[3]).set_contents(result, identity);

  at(item_).begin_parallel(one);
  const Term returned = inline_body(node[4], combined, std::move(arguments)).value_or(Term{});
  term::store(ir_, term::address(at(item_), result, std::array{ir_.literal(0, Scalar::i64)}),
              returned);
  ir_.end();
  return Monoid::define(ir_.finish(), node.kind == Kind::exact_reduction);
}

void Translator::declare_parameters(Ref list) {
  // All names come first, since an extent may use a scalar that follows it.
  std::vector<std::pair<SymbolId, Ref>> arrays;
  for (const Ref ref : tree_[list].children) {
    const Node& node = tree_[ref];
    const std::string_view keyword = text(node[keyword_part]);
    const std::string_view name = text(node[name_part]);
    if (keyword != "out" && tree_.has(node[value_part]))
      at(node[value_part]).refuse("only an out array can have an initial value");
    if (keyword == "extent" && !tree_.has(node[type_part])) {
      bind(node[name_part], term::of(ir_, at(ref).extent(name)));
    } else if (keyword.empty() && !tree_.has(node[extents_part])) {
      const Type scalar = type(node[type_part]);
      bind(node[name_part], term::parameter(ir_, at(ref).add_symbol(name, Role::scalar, scalar)));
    } else if (keyword == "in" || keyword == "out" || keyword == "inout") {
      if (!tree_.has(node[extents_part]))
        at(ref).refuse(fmt::format(
            "an array needs extents, as in '{0} {1}: f32[n]'; a scalar is written '{1}: f32'",
            keyword, name));
      arrays.emplace_back(declare_array(ref, keyword == "in"    ? Role::in
                                             : keyword == "out" ? Role::out
                                                                : Role::inout),
                          ref);
      bind(node[name_part], Array{arrays.back().first});
    } else {
      at(ref).refuse(fmt::format(
          "'{}' must be an array that starts with in, out or inout, or a scalar such as '{}: f32'",
          name, name));
    }
  }
  for (const auto& [array, ref] : arrays) {
    declare_extent_names(tree_[ref][extents_part]);
    shape_array(array, ref);
  }
}

void Translator::declare_extent_names(Ref expression) {
  std::vector<Ref> pending{expression};
  while (!pending.empty()) {
    const Ref ref = pending.back();
    const Node& node = tree_[ref];
    pending.pop_back();
    if (node.kind == Kind::word && !is_reserved_word(node.text) && find(node.text) == nullptr)
      bind(ref, term::of(ir_, at(ref).extent(node.text)));
    if (node.kind == Kind::member) {
      pending.push_back(node[0]);
    } else if (node.kind != Kind::type) {
      pending.insert(pending.end(), node.children.rbegin(), node.children.rend());
    }
  }
}

SymbolId Translator::declare_array(Ref declaration, Role role) {
  const Type element = type(tree_[declaration][type_part]);
  return at(declaration).add_symbol(text(tree_[declaration][name_part]), role, element);
}

void Translator::shape_array(SymbolId array, Ref declaration) {
  const Node& node = tree_[declaration];
  std::vector<Id> extents;
  for (const Ref extent : tree_[node[extents_part]].children)
    extents.push_back(text(extent) == "_" ? Id::none : size(extent));
  at(declaration).set_extents(array, extents);
  if (!tree_.has(node[value_part])) return;
  std::vector<Literal> components;
  gather_constants(node[value_part], ir_.kernel()[array].type, components);
  at(node[value_part]).set_contents(array, components);
}

void Translator::gather_constants(Ref initialiser, Type type, std::vector<Literal>& components) {
  if (tree_[initialiser].kind == Kind::list) {
    for (const Ref child : tree_[initialiser].children) gather_constants(child, type, components);
    return;
  }
  const Term element = value(initialiser, type.scalar);
  const Term typed = term::fit(at(initialiser), element,
                               element.type.rank() == 0 ? Type{type.scalar} : type, "this value");
  for (const Id part : typed.ids()) {
    if (ir_.kernel()[part].op != Op::constant)
      ir_.refuse("this must be a constant, made of literals and operators");
    components.emplace_back(ir_.kernel()[part].constant());
  }
}

Id Translator::size(Ref expression) {
  const bool outer = std::exchange(widens_, true);
  const Term result = value(expression, Scalar::i64);
  widens_ = outer;
  return term::scalar(at(expression), result, "an extent or bound");
}

void Translator::launch(const Node& kernel) {
  std::array<std::vector<Id>, 2> bounds;
  std::vector<Ref> names;
  for (std::size_t section = 0; section < bounds.size(); ++section) {
    for (const Ref axis : tree_[kernel[3 + section]].children) {
      names.push_back(tree_[axis][0]);
      bounds[section].push_back(size(tree_[axis][1]));
    }
  }
  const std::vector<Id> axes = at(kernel[2]).begin_groups(bounds[0], bounds[1]);
  for (std::size_t axis = 0; axis < axes.size(); ++axis)
    bind(names[axis], term::of(ir_, at(names[axis]).name(axes[axis], text(names[axis]))));
  statements(kernel[5]);
  ir_.end();
}

void Translator::declaration(Ref ref) {
  const Node& node = tree_[ref];
  const std::string_view keyword = text(node[keyword_part]);
  const Ref name = node[name_part];
  const Ref initial = node[value_part];
  if (keyword == "const")
    at(ref).refuse("'const' belongs at the top level of the file; use 'let' here");
  if (keyword == "local" || tree_.has(node[extents_part])) {
    if (keyword == "let" || tree_.has(initial))
      at(ref).refuse(
          "an array is declared with 'var' or 'local', and starts as zeros; a table is a 'const' "
          "at the top level");
    const SymbolId array = declare_array(ref, keyword == "local" ? Role::local : Role::private_);
    shape_array(array, ref);
    at(ref).declare(array);
    return ir_.kernel()[array].rank() == 0 ? bind(name, term::address(ir_, array, {}))
                                           : bind(name, Array{array});
  }
  if (keyword == "let" && tree_[initial].kind == Kind::prefix && text(tree_[initial][0]) == "&")
    return bind(name, Pointer{pointer(initial)});
  Term result;
  if (tree_.has(initial)) {
    result = tree_.has(node[type_part]) ? value_as(initial, type(node[type_part]), "the value")
                                        : value(initial);
  } else if (keyword == "var" && tree_.has(node[type_part])) {
    result = term::zero(ir_, type(node[type_part]));
  } else {
    at(ref).refuse(fmt::format("'{0}' needs a value, as in '{1} {0} = 0;'", text(name), keyword));
  }
  if (keyword == "var") result = term::variable(at(ref), result);
  term::name(at(name), result, text(name));
  bind(name, result);
}

std::optional<Type> Translator::type_if_any(Ref ref) {
  const Node& node = tree_[ref];
  const std::string_view name = text(node[0]);
  if (!tree_.has(node[1])) {
    const auto scalar = scalar_named(name);
    return scalar ? std::optional{Type{*scalar}} : std::nullopt;
  }
  const auto scalar = scalar_named(text(node[1]));
  const auto rows = static_cast<u8>(name[3] - '0');
  const auto columns = static_cast<u8>(name.starts_with("mat") ? name[5] - '0' : 1);
  if (!scalar) at(node[1]).refuse(fmt::format("'{}' is not a scalar type", text(node[1])));
  if (rows < 2 || rows > 4 || columns > 4 || (columns < 2 && name.starts_with("mat")))
    at(ref).refuse("vectors have 2 to 4 components, and matrices 2 to 4 rows and columns");
  return Type{*scalar, rows, columns};
}

Type Translator::type(Ref ref) {
  if (!tree_.has(ref)) at(ref).refuse("a type is needed here, as in ': f32'");
  if (const auto known = type_if_any(ref)) return *known;
  at(ref).refuse(
      fmt::format("'{}' is not a type; the types are bool, i8 to i64, u8 to u64, f16, bf16, f32, "
                  "f64, vec3<f32> and mat3x3<f32> with their kin",
                  text(ref)));
}

void Translator::bind(Ref name, Binding binding) {
  if (is_reserved_word(text(name)))
    at(name).refuse(fmt::format("'{}' is a reserved word; choose another name", text(name)));
  if (!scopes_.back().emplace(text(name), binding).second)
    at(name).refuse(fmt::format("'{}' is already declared in this block", text(name)));
}

const Translator::Binding* Translator::find(std::string_view name) const {
  for (std::size_t level = scopes_.size(); level-- > 0;) {
    if (level < visible_from_ && level != 0) continue;
    if (const auto found = scopes_[level].find(name); found != scopes_[level].end())
      return &found->second;
  }
  return nullptr;
}

const Translator::Binding& Translator::lookup(Ref name) {
  if (const Binding* binding = find(text(name))) return *binding;
  std::vector<std::string_view> known;
  for (const Scope& scope : scopes_) {
    for (const auto& entry : scope) {
      if (find(entry.first) != nullptr) known.push_back(entry.first);
    }
  }
  refuse_unknown(name, "name", known);
}

void Translator::refuse_unknown(Ref name, std::string_view what,
                                std::span<const std::string_view> known) {
  at(name).refuse(
      fmt::format("unknown {} '{}'{}", what, text(name), suggestion(text(name), known)));
}

}  // namespace fetchop::syntax
