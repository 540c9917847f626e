#include "start_operator.hpp"

#include "fetchop/compiler/cellwise.hpp"

namespace fetchop::detail {
namespace {

/// By component. Only one step of an operator has a port that it reduces into.
std::vector<Literal> declared_value(const Operator& op, const Port& port) {
  for (const Kernel& step : op.kernels()) {
    if (const auto array = step->find(port.name))
      return {(*step)[*array].contents.begin(), (*step)[*array].contents.end()};
  }
  return {};
}

}  // namespace

Operator start_operator(const Operator& op, const Port& port, Type element, std::size_t rank) {
  const std::vector<Literal> value = declared_value(op, port);
  // Accumulators start at zero in any launch.
  if (element.is_exact() || value.empty())
    return fill_operator(element, rank, Constant::zero(element.scalar));
  IrBuilder ir{"start", Here::current()};
  ir.set_contents(add_array_of_rank(ir, "cells", Role::out, element, rank), value);
  ir.begin_parallel(std::array{ir.literal(0, Scalar::i64)});
  ir.end();
  return Operator{ir.finish()};
}

}  // namespace fetchop::detail
