#include "fetchop/expr/cellwise.hpp"

namespace fetchop {

void launch_over_elements(IrBuilder& ir, SymbolId array,
                          const std::function<void(std::span<const Id>)>& visit) {
  const Symbol symbol = ir.kernel()[array];
  std::vector<Id> indices =
      ir.begin_parallel(std::span{symbol.extents}.first(symbol.jagged ? 1 : symbol.rank()));
  if (symbol.jagged) {
    const Id zero = ir.literal(0, Scalar::i64);
    const Id length = ir.row_length(array, indices.front());
    indices.push_back(ir.begin_for(zero, length, ir.literal(1, Scalar::i64)));
  }
  visit(indices);
  if (symbol.jagged) ir.end();
  ir.end();
}

}  // namespace fetchop
