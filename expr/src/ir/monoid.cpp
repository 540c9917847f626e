#include "fetchop/expr/monoid.hpp"

#include <fmt/format.h>

#include <map>

#include "fetchop/expr/ir_builder.hpp"
#include "monoid_laws.hpp"
#include "splice.hpp"

namespace fetchop {
namespace {

Monoid row_for(AtomicOp combiner, Scalar type) {
  const bool is_arithmetic = combiner == AtomicOp::add || combiner == AtomicOp::mul;
  return {.name = std::string{info(combiner).name.substr(std::string_view{"atomic_"}.size())},
          .type = Type{type},
          .identity = {identity_of(combiner, type)},
          .atomic = combiner,
          .is_idempotent = !is_arithmetic && combiner != AtomicOp::bit_xor,
          .is_exact = !is_arithmetic || is_integer(type)};
}

Id combine_logically(IrBuilder& ir, AtomicOp op, Id a, Id b) {
  const Scalar type = ir.type(a);
  const Id zero = ir.constant(Constant::zero(type));
  const Op junction = op == AtomicOp::logical_and ? Op::bit_and : Op::bit_or;
  return ir.convert(type,
                    ir.apply(junction, {ir.apply(Op::ne, {a, zero}), ir.apply(Op::ne, {b, zero})}));
}

/// A builder lets the function do more than a reduction may, such as declare further parameters.
void require_shape_of_function(const KernelData& function) {
  const auto refuse = [&](Position where, std::string_view cause) {
    throw KernelError{function.locate(where),
                      fmt::format("reduction '{}' {}", function.name, cause)};
  };
  const auto& symbols = function.symbols;
  const auto is = [&](SymbolId id, Role role) {
    return symbols[id].role == role && symbols[id].type == symbols[left_of_function].type;
  };
  if (!symbols.keys().contains(result_of_function) || !is(left_of_function, Role::scalar) ||
      !is(right_of_function, Role::scalar) || !is(result_of_function, Role::out))
    refuse(function.position, "must take two values of the type that it returns");
  if (symbols[result_of_function].type.scalar == Scalar::boolean)
    refuse(function.position, "must combine numbers, not bool");
  for (const SymbolId id : Keys<SymbolId>{next(result_of_function), symbols.next_key()}) {
    if (symbols[id].role != Role::private_ && symbols[id].role != Role::table)
      refuse(symbols[id].position, "can have no parameter but its two values");
  }
  for (const Id id : function.body()) {
    const Node& node = function[id];
    const bool gives_result = node.op == Op::store && function.array_of(id) == result_of_function;
    if (node.op == Op::return_ || (gives_result && node.scope != function.launch))
      refuse(node.position, "must give its result at its end; keep it in a variable until then");
  }
}

}  // namespace

std::vector<Id> Monoid::combine(IrBuilder& ir, std::span<const Id> a, std::span<const Id> b) const {
  if (function) return splice_function(ir, **function, a, b);
  const Op plain = info(atomic).plain;
  return {plain == Op::erased ? combine_logically(ir, atomic, a[0], b[0])
                              : ir.apply(plain, {a[0], b[0]})};
}

const Monoid* Monoid::built_in(AtomicOp op, Scalar type) {
  using Rows = std::map<std::pair<std::optional<AtomicOp>, Scalar>, Monoid>;
  // It is never destroyed, so that a launch from a static destructor still finds it.
  static const Rows& rows = *[] {
    auto made = std::make_unique<Rows>();
    for (const AtomicInfo& row : atomic_table) {
      for (const Scalar scalar : numeric_scalars) {
        if (row.combiner == row.op && includes(row.kinds, scalar))
          made->emplace(std::pair{row.combiner, scalar}, row_for(row.op, scalar));
      }
    }
    return made.release();
  }();
  const auto found = rows.find({info(op).combiner, type});
  return found == rows.end() ? nullptr : &found->second;
}

std::shared_ptr<const Monoid> Monoid::define(Kernel function, bool is_exact) {
  require_shape_of_function(*function);
  // A lowered function was examined as a source.
  if (!function->lowered) require_monoid_laws(*function);
  const Symbol result = (*function)[result_of_function];
  return std::make_shared<const Monoid>(Monoid{.name = function.name(),
                                               .type = result.type,
                                               .identity = result.contents,
                                               .function = std::move(function),
                                               .is_exact = is_exact});
}

}  // namespace fetchop
