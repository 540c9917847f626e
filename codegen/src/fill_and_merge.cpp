#include "fetchop/codegen/fill_and_merge.hpp"

#include "fetchop/codegen/exact_kernels.hpp"
#include "fetchop/compiler/cellwise.hpp"
#include "fetchop/expr/term.hpp"

namespace fetchop {

Kernel fill_kernel(Type element, std::size_t rank, Constant value) {
  // A pass's builder takes accumulators too.
  IrBuilder ir = IrBuilder::successor({});
  const SymbolId cells =
      add_array_of_rank(ir.at(Here::current()), "cells", Role::out, element, rank);
  ir.set_contents(cells, std::array{Literal{value}});
  ir.begin_parallel(std::array{ir.literal(0, Scalar::i64)});
  ir.end();
  return ir.finish_as_source("fill");
}

Kernel merge_kernel(Type element, std::size_t rank, AtomicOp merge) {
  if (element.is_exact()) return exact_merge_kernel(element, rank);
  IrBuilder ir{"merge", Here::current()};
  const SymbolId into = add_array_of_rank(ir, "into", Role::inout, element, rank);
  const SymbolId from = add_array_of_rank(ir, "from", Role::in, element, rank);
  launch_over_elements(ir, into, [&](std::span<const Id> indices) {
    const Term added = term::load(ir, term::address(ir, from, indices));
    term::atomic(ir, merge, term::address(ir, into, indices), {&added, 1});
  });
  return ir.finish();
}

}  // namespace fetchop
