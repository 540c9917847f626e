#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "fetchop/expr/error.hpp"
#include "fetchop/expr/table.hpp"
#include "fetchop/expr/type.hpp"

/// The syntax tree of `.fop` text. It knows the grammar, and nothing of types or names.
namespace fetchop::syntax {

enum class Ref : u32 { none = 0xffff'ffff };

/// Children are listed in brackets; `?` marks one that may be `absent`.
enum class Kind : u8 {
  absent,
  word,  ///< a name or keyword
  number,
  sign,  ///< an operator
  list,  ///< [anything...]
  type,  ///< [word, word? of the components]
  // Expressions.
  prefix,       ///< [sign, operand]
  binary,       ///< [left, sign, right]
  conditional,  ///< [condition, then, otherwise]
  call,         ///< [type or function, arguments...]
  subscript,    ///< [base, indices...]
  member,       ///< [base, word]
  lambda,       ///< [word, expression or block]
  // Statements.
  block,        ///< [statements...]
  declaration,  ///< [word let|var|local|const|in|out|inout|extent?, name, type?, extents?, value?]
  assignment,   ///< [target, sign, value]
  if_,          ///< [condition, block, block or if?]
  while_,       ///< [condition, block]
  for_,         ///< [name, begin, end, step?, block]
  labelled,     ///< [name, block]
  simple,       ///< [word break|continue|return|barrier|leave, expression?]
  // Top level.
  axis,       ///< [name, bound]
  function,   ///< [name, parameters, type?, absent, block]
  reduction,  ///< [name, parameters, type, identity, block]
  exact_reduction,
  kernel,  ///< [name, parameters, word parallel|groups, axes, lanes?, block]
};

/// The children of a declaration.
enum Part : std::size_t { keyword_part, name_part, type_part, extents_part, value_part };

/// A reduction can be called like any function.
constexpr bool is_function(Kind kind) {
  return kind >= Kind::function && kind <= Kind::exact_reduction;
}

struct Node {
  Kind kind;
  /// The source that the node covers.
  std::string_view text;
  std::vector<Ref> children;

  Ref operator[](std::size_t child) const { return children[child]; }
};

/// A file's text, and the lines in it.
class Source {
 public:
  Source(std::string_view text, std::string_view file);

  [[nodiscard]] std::string_view text() const { return text_; }
  [[nodiscard]] Location locate(const char* at) const;
  [[noreturn]] void refuse(const char* at, std::string_view cause) const;
  /// Throws `error` again, with its line and a caret.
  [[noreturn]] void rethrow(const KernelError& error) const;

 private:
  std::string_view text_;
  std::string_view file_;
  std::vector<std::size_t> line_starts_;
};

struct Tree {
  Table<Ref, Node> nodes;
  /// The constants, functions, reductions and kernels.
  std::vector<Ref> items;

  const Node& operator[](Ref ref) const { return nodes[ref]; }
  [[nodiscard]] bool has(Ref ref) const { return nodes[ref].kind != Kind::absent; }
};

Tree parse(const Source& source);

}  // namespace fetchop::syntax
