#include "fetchop/expr/builder.hpp"

#include <algorithm>

namespace fetchop {

Builder::Builder(std::string_view name, Here where)
    : ir_{std::make_shared<IrBuilder>(name, where)} {}

Index Builder::extent(std::string_view name, Here where) {
  return Index{{ir_, term::of(*ir_, ir_->at(where).extent(name))}};
}

SymbolId detail::declare_array(IrBuilder& ir, std::string_view name, Role role, Type type,
                               std::span<const Extent> extents, Here where) {
  const SymbolId symbol = ir.at(where).add_symbol(name, role, type);
  std::vector<Id> sizes;
  for (const Extent& extent : extents) {
    if (const auto* value = std::get_if<Bound>(&extent.size)) {
      sizes.push_back(resolve_index(ir, *value));
    } else {
      const auto extent_name = std::get<std::string_view>(extent.size);
      sizes.push_back(extent_name == "_" ? Id::none : ir.extent(extent_name));
    }
  }
  ir.at(where).set_extents(symbol, sizes);
  return symbol;
}

SymbolId Builder::array(std::string_view name, Role role, Type type, Extents extents,
                        std::span<const Literal> contents, Here where) {
  const SymbolId symbol = detail::declare_array(*ir_, name, role, type, extents, where);
  if (role == Role::out || role == Role::table) ir_->set_contents(symbol, contents);
  if (role == Role::local || role == Role::private_) ir_->declare(symbol);
  return symbol;
}

detail::Handle Builder::named(detail::Handle handle, std::string_view name) {
  term::name(*handle.ir, handle.term, name);
  return handle;
}

std::vector<Index> Builder::open_launch(Bounds groups, Bounds lanes, Here where) {
  const auto resolved = [this](Bounds bounds) {
    std::vector<Id> ids;
    for (const AnyInteger& bound : bounds) ids.push_back(detail::resolve_index(*ir_, bound));
    return ids;
  };
  const std::vector<Id> outer = resolved(groups);
  const std::vector<Id> inner = resolved(lanes);
  std::vector<Index> axes;
  for (const Id axis : ir_->at(where).begin_groups(outer, inner))
    axes.emplace_back(detail::Handle{ir_, term::of(*ir_, axis)});
  return axes;
}

detail::Handle Builder::open_for(Scalar type, const AnyInteger& begin, const AnyInteger& end,
                                 const AnyInteger& step) {
  const Id first = detail::resolve(*ir_, begin, type)[0];
  const Id limit = detail::resolve(*ir_, end, type)[0];
  const Id stride = detail::resolve(*ir_, step, type)[0];
  return {ir_, term::of(*ir_, ir_->begin_for(first, limit, stride))};
}

void Builder::if_(const Operand<bool>& condition, const Block& then, const Block& otherwise) {
  ir_->begin_if(detail::resolve(*ir_, condition, Scalar::boolean)[0]);
  then();
  if (otherwise) {
    ir_->begin_else();
    otherwise();
  }
  ir_->end();
}

void Builder::block(const std::function<void(const Block& leave)>& body, Here where) {
  const Id marker = ir_->at(where).begin_block();
  body([ir = ir_, marker, where] { ir->at(where).leave(marker); });
  ir_->end();
}

}  // namespace fetchop
