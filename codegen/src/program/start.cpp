#include <fmt/format.h>

#include "program/passes.hpp"

namespace fetchop {
namespace {

using Field = LayoutField::Kind;

void add_layout_fields(IrBuilder& ir, SymbolId array, const Layout& layout, Scalar index_type,
                       std::vector<LayoutField>& fields) {
  const std::size_t rank = ir.kernel()[array].rank();
  const auto add = [&](Field kind, std::string_view name, std::optional<std::size_t> dimension,
                       std::optional<Scalar> entries = {}) {
    const std::string suffix = dimension && rank > 1 ? std::to_string(*dimension) : "";
    const SymbolId symbol =
        ir.add_symbol(fmt::format("{}_{}{}", ir.kernel()[array].name, name, suffix),
                      entries ? Role::lookup : Role::supplied, Type{entries.value_or(index_type)});
    // Only the runtime knows how long these are, and it has checked them.
    if (entries) ir.edit(symbol).extents = {ir.literal(0, index_type)};
    fields.push_back({array, kind, dimension.value_or(0), symbol});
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

/// A table is printed once for all steps, so it must have the same id in each.
void add_tables_of_reductions(IrBuilder& ir) {
  for (const SymbolId array : ir.kernel().symbols.keys()) {
    const std::shared_ptr<const Monoid> monoid = ir.kernel()[array].monoid;
    if (!monoid) continue;
    const KernelData& function = *monoid->function.value();
    for (Symbol table : function.symbols) {
      if (table.role != Role::table) continue;
      for (Id& extent : table.extents) extent = ir.constant(function[extent].constant());
      const SymbolId id = ir.add_symbol(table.name, table.role, table.type);
      ir.edit(id) = std::move(table);
    }
  }
}

bool needs_fill(const Symbol& array, const CompileOptions& options) {
  if (array.may_stay_unset && !options.reproducible) return false;
  return array.is_always_set || !options.keep_outputs;
}

}  // namespace

Plan start_plan(const KernelData& checked, const Lowering& lowering) {
  const auto& [analysis, schedule] = lowering;
  const Scalar index_type = schedule.narrow ? Scalar::i32 : Scalar::i64;
  Rewriter from{checked};
  IrBuilder& ir = from.ir();
  for (const SymbolId id : checked.symbols.keys()) {
    if (checked[id].role == Role::extent) ir.edit(id).type = Type{index_type};
    // From here on, an `out` array has contents only until some pass has arranged to set it.
    if (checked[id].role == Role::out && !needs_fill(checked[id], analysis.options))
      ir.edit(id).contents.clear();
  }
  from.replay_prelude([&ir, &checked](Id id) -> std::optional<Id> {
    const Node& node = checked[id];
    if (node.op != Op::parameter || checked[node.symbol].role != Role::extent) return std::nullopt;
    return ir.convert(Scalar::i64, ir.parameter(node.symbol));
  });

  from.move_to(checked.launch);
  add_tables_of_reductions(ir);

  std::vector<LayoutField> fields;
  for (const SymbolId id : checked.symbols.keys()) {
    if (checked[id].is_array_parameter())
      add_layout_fields(ir, id, schedule.arrays[id].layout, index_type, fields);
  }
  for (const Shadow& shadow : analysis.shadows) {
    if (!shadow.follows_buffer()) continue;
    fields.push_back({shadow.array, Field::span_begin, 0, shadow.span_begin});
    fields.push_back({shadow.array, Field::span_size, 0, shadow.span_size});
  }
  const SymbolId record = ir.add_symbol("fault", Role::scratch, Type{Scalar::u64});
  const Id words = ir.literal(sizeof(FaultRecord) / sizeof(u64), index_type);
  ir.edit(record).extents = {words};
  const SymbolId offset = ir.add_symbol("fault_offset", Role::supplied, Type{Scalar::u32});

  from.replay({checked.launch, checked.body().first});
  IrBuilder signature = ir;
  signature.end();
  from.replay({checked.body().first, checked.nodes.next_key()});
  const std::string main{phase_names[static_cast<u8>(Phase::main)]};
  return {.program = {signature.finish(), {{main, ir.finish()}}},
          .layout_fields = std::move(fields),
          .fault_record = record,
          .fault_offset = offset};
}

Program allocate_shadows(const Program& program, const Lowering& lowering) {
  if (lowering.analysis.shadows.empty()) return program;
  Editor editor{program, lowering};
  for (const Shadow& shadow : lowering.analysis.shadows) {
    if (shadow.is_kept()) continue;
    const IrValue size = editor.cells(shadow.stand_in);
    Symbol& stand_in = editor.ir().edit(shadow.stand_in);
    stand_in = {.name = stand_in.name,
                .role = Role::scratch,
                .type = {stand_in.type.scalar},
                .extents = {size}};
  }
  return editor.finish();
}

}  // namespace fetchop
