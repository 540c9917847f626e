#include "fetchop/expr/operations.hpp"

#include <unordered_map>

namespace fetchop {

std::optional<Op> function_named(std::string_view name) {
#define FETCHOP_ALIAS(alias, operation) {#alias, Op::operation},
#define FETCHOP_OWN_NAME(function, ...) {#function, Op::function},
  static const std::unordered_map<std::string_view, Op> functions{
      {"mod", Op::mod},
      {"select", Op::select},
      {"bounded", Op::bounded},
      {"stop_grad", Op::stop_grad},
      FETCHOP_BUILTINS(FETCHOP_OWN_NAME) FETCHOP_COMPOSITES(FETCHOP_OWN_NAME)
          FETCHOP_ALIASES(FETCHOP_ALIAS)};
#undef FETCHOP_OWN_NAME
#undef FETCHOP_ALIAS
  const auto found = functions.find(name);
  return found == functions.end() ? std::nullopt : std::optional{found->second};
}

std::optional<Op> operator_spelled(std::string_view symbol, std::size_t arity) {
  for (std::size_t row = 0; !operation_table[row].symbol.empty(); ++row) {
    if (operation_table[row].symbol == symbol && operation_table[row].arity == arity)
      return static_cast<Op>(row);
  }
  return std::nullopt;
}

}  // namespace fetchop
