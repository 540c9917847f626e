#include "fetchop/compiler/cellwise.hpp"

namespace fetchop {

SymbolId add_array_of_rank(IrBuilder& ir, std::string_view name, Role role, Type element,
                           std::size_t rank) {
  const SymbolId array = ir.add_symbol(name, role, element);
  std::vector<Id> extents;
  for (std::size_t at = 0; at < rank; ++at) extents.push_back(ir.extent("n" + std::to_string(at)));
  ir.set_extents(array, extents);
  return array;
}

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
