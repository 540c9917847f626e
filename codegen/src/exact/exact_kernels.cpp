#include "fetchop/codegen/exact_kernels.hpp"

#include "fetchop/expr/term.hpp"
#include "limbs.hpp"

namespace fetchop {
namespace {

/// A kernel over two arrays of one shape, with an item for each element.
class PairKernel {
 public:
  PairKernel(std::string_view name, std::size_t rank) : name_{name}, ir_{IrBuilder::successor({})} {
    ir_.at(Location{"<exact sums>", 1, 1});
    for (std::size_t at = 0; at < rank; ++at)
      extents_.push_back(ir_.extent("n" + std::to_string(at)));
  }

  SymbolId array(std::string_view name, Role role, Type type) {
    const SymbolId symbol = ir_.add_symbol(name, role, type);
    ir_.set_extents(symbol, extents_);
    return symbol;
  }

  /// `visit` is called for each component of the item's element.
  Kernel finish(Type exact, const std::function<void(std::size_t)>& visit) {
    axes_ = ir_.begin_parallel(extents_);
    for (std::size_t component = 0; component < exact.rows; ++component) visit(component);
    ir_.end();
    return ir_.finish_as_source(name_);
  }

  Cell limb(SymbolId array, std::size_t component, Val number) {
    std::vector<Id> indices = axes_;
    if (ir_.kernel()[array].type.rows > 1) indices.push_back(ir_.literal(component, Scalar::i64));
    indices.push_back(number);
    return {ir_, ir_.address(array, indices)};
  }

  Limbs limbs(SymbolId array, std::size_t component) {
    return {ir_, ir_.kernel()[array].type.sum_of,
            [this, array, component](Val number) { return limb(array, component, number); }};
  }

  Cell scalar(SymbolId array, std::size_t component) {
    return {ir_, term::address(ir_, array, axes_)[component]};
  }

  IrBuilder& ir() { return ir_; }

 private:
  std::string_view name_;
  IrBuilder ir_;
  std::vector<Id> extents_;
  std::vector<Id> axes_;
};

}  // namespace

Kernel exact_merge_kernel(Type exact, std::size_t rank) {
  PairKernel kernel{"merge_exact", rank};
  const SymbolId into = kernel.array("into", Role::inout, exact);
  const SymbolId from = kernel.array("from", Role::in, exact);
  return kernel.finish(exact, [&](std::size_t component) {
    count("limb", integer(kernel.ir(), exact.columns, Scalar::i32), [&](Val number) {
      const Val added = kernel.limb(from, component, number).get();
      const Cell total = kernel.limb(into, component, number);
      total.set(total.get().wrapping(Op::add, added));
    });
    kernel.limbs(into, component).carry();
  });
}

Kernel exact_round_kernel(Type real, std::size_t rank) {
  PairKernel kernel{"round_exact", rank};
  const SymbolId sums = kernel.array("sums", Role::in, exact_type(real));
  const SymbolId rounded = kernel.array("rounded", Role::out, real);
  return kernel.finish(exact_type(real), [&](std::size_t component) {
    const Val value = kernel.limbs(sums, component).rounded();
    kernel.scalar(rounded, component).set(value);
  });
}

}  // namespace fetchop
