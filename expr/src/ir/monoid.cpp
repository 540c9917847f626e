#include "fetchop/expr/monoid.hpp"

#include <map>

#include "fetchop/expr/ir_builder.hpp"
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
  const Symbol& result = (*function)[result_of_function];
  return std::make_shared<const Monoid>(Monoid{.name = function.name(),
                                               .type = result.type,
                                               .identity = result.contents,
                                               .function = function,
                                               .is_exact = is_exact});
}

}  // namespace fetchop
