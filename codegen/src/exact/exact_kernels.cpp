#include "fetchop/codegen/exact_kernels.hpp"

#include "fetchop/compiler/cellwise.hpp"
#include "fetchop/expr/term.hpp"
#include "limbs.hpp"

namespace fetchop {
namespace {

/// One component of an element.
struct Component {
  IrBuilder& ir;
  std::span<const Id> element;
  std::size_t number;

  [[nodiscard]] Reference limb(SymbolId array, IrValue limb_number) const {
    std::vector<Id> indices{element.begin(), element.end()};
    if (ir.kernel()[array].type.rows > 1) indices.push_back(ir.literal(number, Scalar::i64));
    indices.push_back(limb_number);
    return {ir, ir.address(array, indices)};
  }
  [[nodiscard]] Limbs limbs(SymbolId array) const {
    return {ir, ir.kernel()[array].type.sum_of,
            [this, array](IrValue at) { return limb(array, at); }};
  }
};

/// Only a pass's builder can declare accumulators.
IrBuilder new_builder() {
  IrBuilder ir = IrBuilder::successor({});
  ir.at(Location{"<exact sums>", 1, 1});
  return ir;
}

void launch_over_components(IrBuilder& ir, SymbolId sums,
                            const std::function<void(const Component&)>& visit) {
  const std::size_t components = ir.kernel()[sums].type.rows;
  launch_over_elements(ir, sums, [&](std::span<const Id> element) {
    for (std::size_t number = 0; number < components; ++number) visit({ir, element, number});
  });
}

}  // namespace

Kernel exact_merge_kernel(Type exact, std::size_t rank) {
  IrBuilder ir = new_builder();
  const SymbolId into = add_array_of_rank(ir, "into", Role::inout, exact, rank);
  const SymbolId from = add_array_of_rank(ir, "from", Role::in, exact, rank);
  launch_over_components(ir, into, [&](const Component& component) {
    count("limb", integer(ir, exact.columns, Scalar::i32), [&](IrValue number) {
      const IrValue added = component.limb(from, number).get();
      const Reference total = component.limb(into, number);
      total.set(total.get().wrapping(Op::add, added));
    });
    component.limbs(into).carry();
  });
  return ir.finish_as_source("merge_exact");
}

Kernel exact_round_kernel(Type real, std::size_t rank) {
  IrBuilder ir = new_builder();
  const SymbolId sums = add_array_of_rank(ir, "sums", Role::in, exact_type(real), rank);
  const SymbolId rounded = add_array_of_rank(ir, "rounded", Role::out, real, rank);
  launch_over_components(ir, sums, [&](const Component& component) {
    const IrValue value = component.limbs(sums).rounded();
    ir.store(term::address(ir, rounded, component.element)[component.number], value);
  });
  return ir.finish_as_source("round_exact");
}

}  // namespace fetchop
