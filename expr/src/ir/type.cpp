#include "fetchop/expr/type.hpp"

#include <fmt/format.h>

namespace fetchop {

std::optional<Scalar> scalar_named(std::string_view name) {
  if (name == name_of(Scalar::boolean)) return Scalar::boolean;
  for (const Scalar type : numeric_scalars) {
    if (name == name_of(type)) return type;
  }
  return std::nullopt;
}

std::string_view describe(Kinds kinds) {
  switch (kinds) {
    case Kinds::boolean: return "bool";
    case Kinds::signed_integers: return "signed integers";
    case Kinds::unsigned_integers: return "unsigned integers";
    case Kinds::floats: return "floats";
    case Kinds::integers: return "integers";
    case Kinds::bits: return "integers or bool";
    case Kinds::numbers: return "numbers";
    default: return "values";
  }
}

std::string to_string(Type type) {
  if (type.is_exact()) {
    return type.rows == 1 ? fmt::format("exact<{}>", name_of(type.sum_of))
                          : fmt::format("exact<{} x {}>", name_of(type.sum_of), type.rows);
  }
  switch (type.rank()) {
    case 0: return std::string{name_of(type.scalar)};
    case 1: return fmt::format("vec{}<{}>", type.rows, name_of(type.scalar));
    default: return fmt::format("mat{}x{}<{}>", type.rows, type.columns, name_of(type.scalar));
  }
}

}  // namespace fetchop
