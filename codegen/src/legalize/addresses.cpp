#include "emit/check.hpp"
#include "fetchop/compiler/rewriter.hpp"
#include "legalize/legalize.hpp"

namespace fetchop {
namespace {

using Field = LayoutField::Kind;

class AddressLowerer {
 public:
  AddressLowerer(const KernelData& kernel, std::span<const LayoutField> fields,
                 const Analysis& analysis, const Schedule& schedule)
      : kernel_{kernel},
        fields_{fields},
        schedule_{schedule},
        checked_{!analysis.options.unchecked},
        index_type_{schedule.narrow ? Scalar::i32 : Scalar::i64},
        rewriter_{kernel},
        ir_{rewriter_.ir()} {}

  Kernel run() {
    const auto rule = [this](Id id) { return rewrite(id); };
    rewriter_.replay_prelude(rule);
    for (const SymbolId id : kernel_.symbols.keys()) {
      if (kernel_[id].is_scalar()) continue;
      const IrValue cells =
          kernel_[id].extents.empty() ? integer(ir_, 1, index_type_) : product(extents(id));
      Symbol& symbol = ir_.edit(id);
      symbol.extents = {cells};
      symbol.type = Type{symbol.type.scalar};
      symbol.jagged = false;
      if (symbol.role == Role::out) symbol.contents.clear();
    }
    rewriter_.replay({kernel_.launch, kernel_.nodes.next_key()}, rule);
    return ir_.finish();
  }

 private:
  [[nodiscard]] Layout layout(SymbolId array) const {
    return schedule_.arrays.keys().contains(array) ? schedule_.arrays[array].layout : Layout{};
  }

  [[nodiscard]] bool is_flat(SymbolId array) const { return kernel_[array].role == Role::scratch; }

  std::vector<IrValue> extents(SymbolId array) {
    std::vector<IrValue> sizes;
    for (const Id extent : kernel_[array].extents) sizes.emplace_back(ir_, rewriter_[extent]);
    return sizes;
  }

  [[nodiscard]] SymbolId field(SymbolId array, Field kind, std::size_t dimension = 0) const {
    return std::ranges::find_if(fields_,
                                [&](const LayoutField& known) {
                                  return known.array == array && known.kind == kind &&
                                         known.dimension == dimension;
                                })
        ->symbol;
  }
  IrValue scalar(SymbolId array, Field kind, std::size_t dimension = 0) {
    return {ir_, ir_.parameter(field(array, kind, dimension))};
  }
  IrValue table_entry(SymbolId array, IrValue position) {
    return Reference::at(field(array, Field::table), position).get().to(index_type_);
  }

  /// An index into the array that lies under the dimension's index list, if there is one.
  IrValue through_list(SymbolId array, std::size_t dimension, IrValue index) {
    index = index.to(index_type_);
    if (layout(array).lists[dimension] == Scalar::none) return index;
    const IrValue entry = Reference::at(field(array, Field::list, dimension),
                                        index + scalar(array, Field::list_offset, dimension))
                              .get();
    if (checked_)
      check_index(entry, scalar(array, Field::list_limit, dimension),
                  {FaultKind::list_entry, array, dimension}, schedule_.narrow);
    return entry.to(index_type_);
  }

  /// Where row 0 would start if the bucket that holds `row` reached back that far.
  IrValue bucket_origin(SymbolId array, IrValue row) {
    const Reference entry = Reference::variable(
        "bucket", table_entry(array, row >> std::countr_zero(u64{bucket_page_rows})));
    ir_.begin_loop();
    ir_.break_unless(row >= table_entry(array, entry.get()));
    entry.set(entry.get() + 2);
    ir_.end();
    return table_entry(array, entry.get() + 1);
  }

  IrValue offset(SymbolId array, std::vector<IrValue> indices) {
    const std::vector<IrValue> sizes = extents(array);
    const std::size_t rank = kernel_[array].rank();
    const Storage storage = layout(array).storage;
    if (indices.empty()) return integer(ir_, 0, index_type_);
    // One index into a contiguous array of any rank is a cell's number.
    if (storage == Storage::dense)
      return indices.size() == 1 ? indices.front() : row_major(indices, sizes, index_type_);
    for (std::size_t at = 0; at < std::min(rank, indices.size()); ++at)
      indices[at] = through_list(array, at, indices[at]);
    const auto from = [&](std::size_t first) {
      return row_major(std::span{indices}.subspan(first), std::span{sizes}.subspan(first),
                       index_type_);
    };
    if (storage == Storage::strided) {
      IrValue sum = scalar(array, Field::offset);
      for (std::size_t at = 0; at < rank; ++at)
        sum = sum + indices[at] * scalar(array, Field::stride, at);
      return indices.size() > rank ? sum + from(rank) : sum;
    }
    const IrValue start = storage == Storage::shifted    ? scalar(array, Field::offset)
                          : storage == Storage::bucketed ? bucket_origin(array, indices[0])
                                                         : table_entry(array, indices[0] * 2);
    return start + from(storage == Storage::jagged ? 1 : 0);
  }

  std::optional<Id> rewrite(Id id) {
    const Node& old = kernel_[id];
    // Lowering may load, so an address is lowered at each access and not where it stands.
    if (old.op == Op::address) return is_flat(old.symbol) ? std::nullopt : std::optional{Id::none};
    if (old.op == Op::row_length) {
      const IrValue row = through_list(old.symbol, 0, {ir_, rewriter_[old[0]]});
      return table_entry(old.symbol, row * 2 + 1).to(Scalar::i64);
    }
    if (!is_access(old.op) && old.op != Op::prefetch) return std::nullopt;
    const SymbolId array = kernel_.array_of(id);
    if (is_flat(array)) return std::nullopt;
    const std::vector<IrValue> indices = operands_of(ir_, rewriter_.translated(old[0]));
    if (old.op == Op::touch) {
      for (std::size_t at = 0; at < kernel_[array].rank(); ++at)
        through_list(array, at, indices[at]);
      return Id::none;
    }
    const IrValue place = kernel_[old[0]].detail == in_buffer ? indices[0] : offset(array, indices);
    if (old.op == Op::locate) return place.to(Scalar::i64);
    Node node = rewriter_.translated(id);
    node.slots[0] = Reference::at(array, place).place();
    return ir_.append(node);
  }

  const KernelData& kernel_;
  std::span<const LayoutField> fields_;
  const Schedule& schedule_;
  bool checked_;
  Scalar index_type_;
  Rewriter rewriter_;
  IrBuilder& ir_;
};

}  // namespace

Kernel lower_addresses(const KernelData& kernel, std::span<const LayoutField> fields,
                       const Analysis& analysis, const Schedule& schedule) {
  return AddressLowerer{kernel, fields, analysis, schedule}.run();
}

}  // namespace fetchop
