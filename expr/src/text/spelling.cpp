#include "spelling.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace fetchop::syntax {
namespace {

bool is_built_in(std::string_view name) {
  return function_named(name) || scalar_named(name.starts_with("as_") ? name.substr(3) : name) ||
         name == "len" || atomic_named(name) || name == atomic_reduce_info.name ||
         name == "atomic_update" || name == "atomic_if" || name == "atomic_load" ||
         name == "atomic_store";
}

}  // namespace

Phrase untyped(Constant value) {
  const Scalar type = value.type();
  if (is_float(type) && std::isnan(value.real()) &&
      value != Constant::from_real(type, std::nan(""))) {
    return {
        fmt::format("as_{}({}({:#x}))", name_of(type), name_of(unsigned_of(type)), value.bits())};
  }
  std::string text = to_string(value);
  const bool negative = text.starts_with('-');
  return {std::move(text), negative ? Precedence::prefix : Precedence::primary};
}

Phrase typed(Constant value) {
  Phrase literal = untyped(value);
  if (value.type() == Scalar::boolean || literal.text.starts_with("as_")) return literal;
  return {fmt::format("{}({})", name_of(value.type()), literal.text)};
}

Precedence precedence_of(std::string_view sign) {
  if (sign == "&&") return Precedence::logical_and;
  if (sign == "||") return Precedence::logical_or;
  return info(operator_spelled(sign, 2).value_or(Op::add)).precedence;
}

MonoidNames::MonoidNames(const KernelData& kernel) {
  for (const Symbol& symbol : kernel.symbols) {
    const Monoid* const monoid = symbol.monoid.get();
    if (monoid == nullptr || !monoid->function ||
        std::ranges::count(entries_, monoid, &Entry::monoid) > 0)
      continue;
    std::string name = monoid->name;
    for (int number = 2; is_built_in(name) || std::ranges::count(entries_, name, &Entry::name) > 0;
         ++number)
      name = fmt::format("{}_{}", monoid->name, number);
    entries_.push_back({monoid, **monoid->function, std::move(name)});
  }
}

const std::string& MonoidNames::of(const Monoid* monoid) const {
  const auto found = std::ranges::find(entries_, monoid, &Entry::monoid);
  if (found == entries_.end()) throw Error{"an array's monoid has no function to print"};
  return found->name;
}

}  // namespace fetchop::syntax
