#pragma once

#include <optional>
#include <unordered_map>
#include <variant>

#include "fetchop/expr/term.hpp"
#include "spelling.hpp"
#include "syntax.hpp"

namespace fetchop::syntax {

/// Builds one kernel or reduction from its syntax tree, by the calls that a C++ program would make.
class Translator {
 public:
  Translator(const Source& source, const Tree& tree, const Reductions& reductions, Ref item);

  Kernel kernel();
  std::shared_ptr<const Monoid> reduction();

 private:
  /// The type that the context offers to literals.
  using TypeHint = std::optional<Scalar>;

  // What a name can stand for.
  struct Array {
    SymbolId symbol;
  };
  struct Pointer {
    Term place;
  };
  struct Label {
    Id block;
  };
  /// `const R = 2`: it is translated at each use, and so adapts as a literal does.
  struct Definition {
    Ref declaration;
  };
  using Binding = std::variant<Term, Array, Pointer, Label, Definition>;
  using Scope = std::unordered_map<std::string_view, Binding>;

  /// A function or lambda that is being inlined.
  struct Call {
    Ref body;
    std::optional<Type> result_type{};
    /// Only where some `return` is not the last statement.
    Id block = Id::none;
    std::optional<Term> result{};
    /// Loops from this id on are the function's own.
    Id first_node = Id::none;
  };

  // Declarations: translate_declarations.cpp.
  void declare_file_names();
  void declare_parameters(Ref list);
  void declare_extent_names(Ref expression);
  void launch(const Node& kernel);
  void declaration(Ref ref);
  SymbolId declare_array(Ref declaration, Role role);
  void shape_array(SymbolId array, Ref declaration);
  void gather_constants(Ref initialiser, Type type, std::vector<Literal>& components);
  Id size(Ref expression);
  Type type(Ref ref);
  std::optional<Type> type_if_any(Ref ref);
  void bind(Ref name, Binding binding);
  const Binding& lookup(Ref name);
  [[nodiscard]] const Binding* find(std::string_view name) const;
  [[noreturn]] void refuse_unknown(Ref name, std::string_view what,
                                   std::span<const std::string_view> known);

  // Statements: translate_statements.cpp.
  void statements(Ref block);
  void statement(Ref ref);
  void assignment(const Node& node);
  void for_loop(const Node& node);
  void simple_statement(Ref ref);
  void return_statement(Ref ref);
  std::optional<Term> inline_body(Ref body, std::optional<Type> result_type, Scope arguments);
  [[nodiscard]] bool returns_early(Ref ref, bool is_last) const;
  [[nodiscard]] bool breaks_out(Ref ref) const;
  [[nodiscard]] bool always_returns(Ref ref) const;

  // Expressions: translate_expressions.cpp.
  Term value(Ref ref, TypeHint hint = {});
  Term value_as(Ref ref, Type type, std::string_view what);
  Id condition(Ref ref);
  /// A place where the expression names one, else its value.
  Term reference(Ref ref, TypeHint hint = {});
  Term named(Ref ref, TypeHint hint);
  Term subscript(Ref ref);
  Term prefix(Ref ref, TypeHint hint);
  Term binary(Ref ref, TypeHint hint);
  Term conditional(Ref ref, TypeHint hint);
  std::vector<Id> indices(const Node& subscript);
  std::optional<SymbolId> array_named(Ref ref);
  Term constant(Ref declaration, TypeHint hint);

  // Calls: translate_calls.cpp.
  std::optional<Term> call(Ref ref, TypeHint hint);
  Term operation(Ref ref, Op op, std::span<const Ref> arguments, TypeHint hint);
  Term atomic(Ref ref, AtomicOp op, std::span<const Ref> arguments);
  void atomic_reduce(Ref ref, std::span<const Ref> arguments);
  Term custom_atomic(Ref ref, std::span<const Ref> arguments, bool tested);
  std::optional<Term> racing_access(Ref ref, std::span<const Ref> arguments, bool stores);
  Term row_length(Ref ref, std::span<const Ref> arguments);
  std::optional<Term> user_function(Ref ref, Ref function, std::span<const Ref> arguments);
  Term pointer(Ref ref);
  void expect_arguments(Ref ref, std::size_t count);

  // Literals: translate_literals.cpp.
  /// The type that an expression has whatever its context; empty where it adapts.
  TypeHint own_type(Ref ref);
  TypeHint own_type_uncached(Ref ref);
  TypeHint first_own_type(std::span<const Ref> refs);
  TypeHint result_of_call(Ref ref);
  /// The arguments that have the type that `op` works in.
  static std::span<const Ref> typed_alike(Op op, std::span<const Ref> arguments);
  /// The value of the untyped constant that `ref` names, or `none`.
  [[nodiscard]] Ref constant_named(Ref ref) const;
  /// The type for operands that share one: their own, else the type hint, else `i32` or `f32`.
  Scalar shared_type(std::span<const Ref> refs, TypeHint hint);
  bool has_float_literal(Ref ref);
  /// The value of an expression of integer literals, which must fit `type`.
  std::optional<Term> integer_literal(Ref root, Scalar type);
  /// The operands down the left side of `a + b + c`, which is too long to recurse on.
  [[nodiscard]] std::vector<Ref> left_spine(Ref ref) const;

  IrBuilder& at(Ref ref);
  [[nodiscard]] std::string_view text(Ref ref) const { return tree_[ref].text; }

  const Source& source_;
  const Tree& tree_;
  const Reductions& reductions_;
  Ref item_;
  IrBuilder ir_;
  std::unordered_map<std::string_view, Ref> functions_;
  /// The first holds the file's constants. A function sees it, and the scopes from `visible_from_`.
  std::vector<Scope> scopes_{1};
  std::size_t visible_from_ = 0;
  std::vector<Call> calls_;
  std::unordered_map<Ref, TypeHint> own_types_;
  /// In extents and bounds, integers of every type count as `i64`.
  bool widens_ = false;
  std::size_t depth_ = 0;
  std::size_t steps_ = 0;

  /// Counts one level of the translator's recursion, which inlining makes deeper than the text.
  class Descent;
  /// Hides the names of the place of use while a constant or function is translated.
  class Isolation;
};

class Translator::Isolation {
 public:
  explicit Isolation(Translator& translator)
      : translator_{translator},
        visible_from_{std::exchange(translator.visible_from_, translator.scopes_.size())},
        widens_{std::exchange(translator.widens_, false)} {}
  Isolation(const Isolation&) = delete;
  Isolation& operator=(const Isolation&) = delete;
  ~Isolation() {
    translator_.visible_from_ = visible_from_;
    translator_.widens_ = widens_;
  }

 private:
  Translator& translator_;
  std::size_t visible_from_;
  bool widens_;
};

class Translator::Descent {
 public:
  Descent(Translator& translator, Ref ref);
  Descent(const Descent&) = delete;
  Descent& operator=(const Descent&) = delete;
  ~Descent() { --depth_; }

 private:
  std::size_t& depth_;
};

}  // namespace fetchop::syntax
