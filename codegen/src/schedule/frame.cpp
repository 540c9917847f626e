#include "frame.hpp"

#include <fmt/format.h>

namespace fetchop {
namespace {

/// More chunks than cores even out the load where no chunk needs a copy of its own.
constexpr i64 chunks_per_core = 4;
/// A grid-stride loop covers domains that are too large for one work-item a point.
constexpr i64 max_plain_groups = 1 << 20;

}  // namespace

Frame::Frame(const KernelData& checked, const Analysis& for_analysis, const Variant& for_variant)
    : analysis{for_analysis},
      variant{for_variant},
      rewriter_{checked},
      sites_(checked.symbols.size()) {
  find_sites();
  for (const SymbolId id : checked.symbols.keys()) {
    if (checked[id].role == Role::extent) ir().edit(id).type = Type{index_type()};
  }
  rewriter_.replay_prelude([&](Id id) -> std::optional<Id> {
    const Node& node = checked[id];
    if (node.op != Op::parameter || checked[node.symbol].role != Role::extent) return std::nullopt;
    return ir().convert(Scalar::i64, ir().parameter(node.symbol));
  });
  ir().at(checked[checked.launch].position);
  for (const SymbolId id : checked.symbols.keys()) {
    if (checked[id].is_array_parameter()) add_layout_fields(id);
  }
  for (const Shadow& shadow : analysis.shadows) {
    if (!shadow.follows_buffer()) continue;
    fields_.push_back({shadow.array, LayoutField::Kind::span_begin, 0, shadow.span_begin});
    fields_.push_back({shadow.array, LayoutField::Kind::span_size, 0, shadow.span_size});
  }
}

void Frame::add_layout_fields(SymbolId array) {
  using Field = LayoutField::Kind;
  const Layout& layout = variant.arrays[array].layout;
  const std::size_t rank = kernel()[array].rank();
  const auto add = [&](Field kind, std::string_view name, std::optional<std::size_t> dimension,
                       std::optional<Scalar> entries = {}) {
    const std::string suffix = dimension && rank > 1 ? std::to_string(*dimension) : "";
    const SymbolId symbol = ir().add_symbol(
        fmt::format("{}_{}{}", kernel()[array].name, name, suffix),
        entries ? Role::lookup : Role::supplied, Type{entries.value_or(index_type())});
    // Only the runtime knows how long these are, and it has checked them.
    if (entries) ir().edit(symbol).extents = {number(0)};
    fields_.push_back({array, kind, dimension.value_or(0), symbol});
  };
  if (layout.storage == Storage::shifted || layout.storage == Storage::strided)
    add(Field::offset, "offset", {});
  if (layout.storage >= Storage::bucketed)
    add(Field::table, layout.storage == Storage::jagged ? "rows" : "buckets", {}, Scalar::i64);
  for (std::size_t dimension = 0; dimension < rank; ++dimension) {
    if (layout.storage == Storage::strided) add(Field::stride, "stride", dimension);
    if (layout.lists[dimension] == Scalar::none) continue;
    add(Field::list, "list", dimension, layout.lists[dimension]);
    add(Field::list_offset, "list_offset", dimension);
    add(Field::list_limit, "list_limit", dimension);
  }
}

std::vector<IrValue> Frame::extents(SymbolId array) {
  std::vector<IrValue> sizes;
  for (const Id extent : kernel()[array].extents) sizes.push_back(size(extent));
  return sizes;
}

IrValue Frame::cell_number(Id address, std::optional<Scalar> type) {
  const Node node = ir().kernel()[address];
  const std::vector<IrValue> indices = operands_of(ir(), node);
  return row_major(indices, extents(node.symbol), type.value_or(index_type()));
}

Reference Frame::cell_at(SymbolId array, IrValue number) {
  if (variant.arrays[array].layout.is_contiguous()) return Reference::at(array, number);
  const std::vector<IrValue> indices = unravel(number.to(index_type()), extents(array));
  return {ir(), ir().address(array, std::vector<Id>{indices.begin(), indices.end()})};
}

void Frame::find_sites() {
  std::map<std::pair<SymbolId, decltype(Node::slots)>, Id> first_addresses;
  for (const Id id : kernel().body()) {
    may_return_ = may_return_ || kernel()[id].op == Op::return_;
    if (kernel()[id].op != Op::atomic) continue;
    const Id address = kernel()[id][0];
    const Node& cell = kernel()[address];
    sites_[cell.symbol].push_back(id);
    shared_addresses_[id] =
        first_addresses.try_emplace({cell.symbol, cell.slots}, address).first->second;
  }
}

IrValue Frame::items() {
  IrValue total = number(1);
  for (const Id axis : kernel().axes) {
    if (kernel()[axis].axis() != Axis::lane) total = total * size(kernel()[axis][1]);
  }
  return total;
}

Frame::Derived Frame::derive(std::string_view name, IrValue formula) {
  const SymbolId symbol = ir().add_symbol(name, Role::derived, Type{formula.type()});
  ir().edit(symbol).value = formula;
  return {symbol, formula, formula.fixed() ? formula : IrValue{ir(), ir().parameter(symbol)}};
}

SymbolId Frame::scratch(const std::string& name, Scalar type, IrValue size) {
  const SymbolId symbol = ir().add_symbol(name, Role::scratch, Type{type});
  ir().edit(symbol).extents = {size};
  return symbol;
}

SymbolId Frame::declare(const std::string& name, Role role, Scalar type, i64 size) {
  const SymbolId symbol = ir().add_symbol(name, role, Type{type});
  const IrValue extent = number(size);
  ir().edit(symbol).extents = {extent};
  ir().declare(symbol, Hint::uninitialised);
  return symbol;
}

SymbolId Frame::exchange(Scalar type) {
  if (!exchanges_.contains(type))
    exchanges_[type] = declare("exchange", Role::local, type, analysis.lanes);
  return exchanges_[type];
}

void Frame::sweep_cells(const Grid& grid, SymbolId array,
                        const std::function<void(Reference, IrValue)>& visit, bool within_rows) {
  std::vector<IrValue> sizes = extents(array);
  if (variant.arrays[array].layout.is_contiguous()) {
    return grid.sweep(
        std::array{product(sizes)},
        [&](std::span<const IrValue> cell) { visit(Reference::at(array, cell[0]), cell[0]); },
        "cell");
  }
  const auto visit_at = [&](std::span<const IrValue> indices) {
    const std::vector<Id> ids(indices.begin(), indices.end());
    const Reference place{ir(), ir().address(array, ids)};
    visit(place, row_major(indices, sizes, index_type()));
  };
  if (!within_rows || !kernel()[array].jagged) return grid.sweep(sizes, visit_at);
  grid.sweep(
      std::span{sizes}.first(1),
      [&](std::span<const IrValue> row) {
        std::vector<IrValue> inner(sizes.begin() + 1, sizes.end());
        inner.front() = IrValue{ir(), ir().row_length(array, row[0])}.to(index_type());
        count("at", product(inner), [&](IrValue at) {
          std::vector<IrValue> indices = unravel(at, inner);
          indices.insert(indices.begin(), row[0]);
          visit_at(indices);
        });
      },
      "row");
}

IrValue Frame::initial_value(SymbolId array, IrValue cell) {
  const std::vector<Constant>& components = kernel()[array].contents;
  IrValue value = constant(ir(), components.front());
  for (std::size_t at = 1; at < components.size(); ++at) {
    if (components[at] == components.front()) continue;
    const IrValue here = (cell % std::ssize(components)).equals(static_cast<i64>(at));
    value = here.pick(constant(ir(), components[at]), value);
  }
  return value;
}

bool Frame::is_filled_by_settling(SymbolId array) const {
  return std::ranges::any_of(analysis.shadows, [array](const Shadow& shadow) {
    return shadow.array == array && !shadow.is_kept() && !shadow.follows_buffer();
  });
}

void Frame::note_sum(SymbolId array, const Reference& accumulator, IrValue cell, Sharing sharing) {
  if (variant.arrays[array].summation != Summation::spilled) return;
  Node node = Node::make(Op::summed, Scalar::none, {accumulator.place(), cell});
  node.symbol = array;
  node.detail = sharing == Sharing::atomic ? meant_race : 0;
  ir().append(node);
}

IrValue Frame::groups_for(IrValue points) {
  if (variant.serial) return number(1);
  if (analysis.runs_in_chunks())
    return points.at_most(analysis.target.compute_units * chunks_per_core *
                          (analysis.has_loops() ? chunks_per_core : 1));
  const IrValue groups = points.ceil_div(analysis.lanes);
  return variant.narrow ? groups : groups.at_most(max_plain_groups);
}

Grid::Mapping Frame::plain_mapping() const {
  if (analysis.runs_in_chunks()) return Grid::Mapping::chunks;
  return variant.narrow ? Grid::Mapping::one_each : Grid::Mapping::strided;
}

Plan Frame::seal() {
  const SymbolId record = ir().add_symbol("fault", Role::scratch, Type{Scalar::u64});
  const IrValue words = number(sizeof(FaultRecord) / sizeof(u64));
  ir().edit(record).extents = {words};
  const SymbolId fault_offset = ir().add_symbol("fault_offset", Role::supplied, Type{Scalar::u32});
  sealed_ = ir();
  // To the stages, a temporary stand-in is an `out` array. The runtime takes it from its pool.
  for (const Shadow& shadow : analysis.shadows) {
    if (shadow.is_kept()) continue;
    const IrValue size = cells(shadow.stand_in);
    Symbol& stand_in = ir().edit(shadow.stand_in);
    stand_in = {.name = stand_in.name,
                .role = Role::scratch,
                .type = {stand_in.type.scalar},
                .extents = {size}};
  }

  const std::array<Id, 1> one{number(1)};
  ir().begin_parallel(one);
  ir().end();
  return {.program = {ir().finish()},
          .layout_fields = fields_,
          .fault_record = record,
          .fault_offset = fault_offset};
}

Program::Step Frame::stage(std::string_view role, const Derived& groups, Grid::Mapping mapping,
                           const std::function<void(const Grid&)>& emit) {
  ir() = sealed_.value();
  exchanges_.clear();
  const i64 lanes = mapping == Grid::Mapping::chunks ? 1 : analysis.lanes;
  const std::array<Id, 1> group_bound{groups.value};
  const std::array<Id, 1> lane_bound{number(lanes)};
  const std::vector<Id> axes = ir().begin_groups(group_bound, lane_bound);
  const IrValue group = groups.value.fixed() == 1
                            ? number(0)
                            : IrValue{ir(), axes[0]}.to(index_type()).named("group");
  const IrValue lane =
      lanes == 1 ? number(0) : IrValue{ir(), axes[1]}.to(index_type()).named("lane");
  emit({mapping, group, groups.value, lane, lanes});
  ir().end();
  return {fmt::format("{}_{}", kernel().name, role), ir().finish()};
}

}  // namespace fetchop
