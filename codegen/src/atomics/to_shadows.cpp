#include "atomics/to_shadows.hpp"

#include <algorithm>
#include <cmath>

#include "exact/limbs.hpp"
#include "fetchop/compiler/rewriter.hpp"

namespace fetchop {
namespace {

/// Whether a cell that starts as `initial` would change by a mere trip through the limbs.
bool is_lost_in_limbs(Constant initial) {
  return std::isnan(initial.real()) || (initial.real() == 0 && initial.bits() != 0);
}

/// The type of a stand-in's elements, which has a row for each component of `real`.
Type stand_in_type(Shadowing kind, Type real) {
  const auto rows = static_cast<u8>(real.components());
  switch (kind) {
    case Shadowing::limbs: return exact_type(real);
    case Shadowing::stamps: return {Scalar::u64, rows, static_cast<u8>(stamps_for(real.scalar))};
    default: return {kind == Shadowing::doubles ? Scalar::f64 : Scalar::f32, rows};
  }
}

class ShadowRewriter {
 public:
  ShadowRewriter(const Analysis& analysis, int piece_bits)
      : kernel_{analysis.kernel},
        keeps_outputs_{analysis.options.keep_outputs},
        piece_bits_{piece_bits},
        rewriter_{kernel_},
        ir_{rewriter_.ir()} {}

  ShadowedKernel run(const PerSymbol<Shadowing>& kinds, const PerSymbol<Layout>& layouts) {
    rewriter_.replay_prelude();
    for (const SymbolId array : kinds.keys()) {
      if (kinds[array] != Shadowing::none)
        shadows_.push_back(add_stand_in(array, kinds[array], layouts[array]));
    }
    rewriter_.replay({kernel_.launch, kernel_.nodes.next_key()},
                     [this](Id id) { return rewrite(id); });
    return {ir_.finish_as_source(kernel_.name), shadows_};
  }

 private:
  Shadow add_stand_in(SymbolId array, Shadowing kind, const Layout& layout) {
    const Symbol real = ir_.kernel()[array];
    ir_.at(real.position);
    Shadow shadow{kind, array, array};
    Type type = stand_in_type(kind, real.type);
    std::vector<Id> extents = real.extents;
    extents.resize(real.rank());
    if (!layout.exact) {
      if (!layout.distinct || real.jagged) {
        const auto extent = [&](const char* suffix) {
          return ir_.add_symbol(real.name + suffix, Role::extent, Type{Scalar::i64});
        };
        shadow.span_begin = extent("_begin");
        shadow.span_size = extent("_span");
        extents = {ir_.parameter(shadow.span_size)};
        type.rows = 1;
      }
      shadow.counts_operands =
          kind == Shadowing::limbs &&
          (shadow.follows_buffer() || real.role != Role::out || keeps_outputs_ ||
           std::ranges::any_of(real.contents, is_lost_in_limbs));
      if (shadow.counts_operands) ++type.columns;
      const char* const suffix = kind == Shadowing::limbs    ? "_limbs"
                                 : kind == Shadowing::stamps ? "_stamps"
                                                             : "_wide";
      shadow.stand_in = ir_.add_symbol(real.name + suffix, Role::out, type);
      ir_.edit(shadow.stand_in).is_always_set = true;
      ir_.edit(shadow.stand_in).label = real.shown_name();
    }
    Symbol& stand_in = ir_.edit(shadow.stand_in);
    stand_in.type = type;
    if (stand_in.role == Role::out)
      stand_in.contents.assign(type.components(), identity_of(AtomicOp::add, type.scalar));
    ir_.set_extents(shadow.stand_in, extents);
    return shadow;
  }

  /// The indices of the row of the stand-in that stands for the scalar at `address`.
  std::vector<Id> row_for(const Shadow& shadow, Id address) {
    if (shadow.follows_buffer()) {
      const IrValue offset{ir_, ir_.append(Node::make(Op::locate, Scalar::i64, {address}))};
      return {offset - IrValue{ir_, ir_.parameter(shadow.span_begin)}};
    }
    const Symbol& real = kernel_[shadow.array];
    const std::vector<IrValue> given = operands_of(ir_, Node{ir_.kernel()[address]});
    std::vector<Id> indices(given.begin(), given.end());
    if (real.type.rank() < 2) return indices;
    const auto within = [&](IrValue index, i64 extent) {
      const Id checked = ir_.apply(Op::bounded, {index, ir_.literal(extent, Scalar::i32)});
      return IrValue{ir_, checked}.to(Scalar::i32);
    };
    const IrValue row_start = within(given[real.rank()], real.type.rows) * real.type.columns;
    indices.pop_back();
    indices.back() = row_start + within(given.back(), real.type.columns);
    return indices;
  }

  Reference cell_in(const Shadow& shadow, std::vector<Id> row, IrValue column) {
    if (ir_.kernel()[shadow.stand_in].type.columns > 1) row.push_back(column);
    return {ir_, ir_.address(shadow.stand_in, row)};
  }

  void add_to_limbs(const Shadow& shadow, const Node& atomic) {
    const IrValue operand{ir_, atomic[1]};
    const IrValue minus_zero = constant(ir_, Constant::from_real(atomic.type, -0.0)).bits();
    const IrValue added =
        atomic.atomic() == AtomicOp::sub ? (operand.bits() ^ minus_zero).as(atomic.type) : operand;
    const std::vector<Id> row = row_for(shadow, atomic[0]);
    std::vector<Piece> pieces = split_into_pieces(added, piece_bits_);
    if (shadow.counts_operands) {
      pieces.push_back({integer(ir_, ExactFormat{atomic.type}.limbs(), Scalar::i32),
                        added.bits().differs(minus_zero).to(Scalar::i64)});
    }
    for (const Piece& piece : pieces)
      cell_in(shadow, row, piece.limb).atomic(AtomicOp::add, {piece.amount});
  }

  IrValue item_number() {
    std::vector<IrValue> indices;
    std::vector<IrValue> bounds;
    for (const Id axis : kernel_.axes) {
      indices.emplace_back(ir_, rewriter_[axis]);
      bounds.emplace_back(ir_, rewriter_[kernel_[axis][1]]);
    }
    return row_major(indices, bounds, Scalar::i64);
  }

  /// An item replaces the stamps of lower items, and its own earlier ones. The halves of a 64-bit
  /// value go separately, and both end as those of the highest item's last store.
  void store_stamped(const Shadow& shadow, const Node& store) {
    const IrValue value{ir_, store[1]};
    const IrValue bits = (value.type() == Scalar::boolean ? value : value.bits()).to(Scalar::u64);
    const IrValue mark = (item_number() + 1).to(Scalar::u64) << stamp_value_bits;
    const std::vector<Id> row = row_for(shadow, store[0]);
    for (int half = 0; half < stamps_for(value.type()); ++half) {
      const IrValue part = (bits >> (half * stamp_value_bits)).to(Scalar::u32).to(Scalar::u64);
      const Reference cell = cell_in(shadow, row, integer(ir_, half, Scalar::i64));
      const IrValue old{ir_, ir_.begin_update(cell.place())};
      const IrValue is_later = ((old >> stamp_value_bits) << stamp_value_bits) <= mark;
      const IrValue stamp = mark | part;
      ir_.end_update(is_later.pick(stamp, old));
    }
  }

  std::optional<Id> rewrite(Id id) {
    if (kernel_[id].op != Op::atomic && kernel_[id].op != Op::store) return std::nullopt;
    const auto shadow = std::ranges::find(shadows_, kernel_.array_of(id), &Shadow::array);
    if (shadow == shadows_.end()) return std::nullopt;
    const Node update = rewriter_.translated(id);
    if (shadow->kind == Shadowing::limbs) {
      add_to_limbs(*shadow, update);
    } else if (shadow->kind == Shadowing::stamps) {
      store_stamped(*shadow, update);
    } else {
      const Reference cell{ir_, ir_.address(shadow->stand_in, row_for(*shadow, update[0]))};
      cell.atomic(update.atomic(), {IrValue{ir_, update[1]}.to(cell.type())});
    }
    return Id::none;
  }

  const KernelData& kernel_;
  bool keeps_outputs_;
  int piece_bits_;
  Rewriter rewriter_;
  IrBuilder& ir_;
  std::vector<Shadow> shadows_;
};

}  // namespace

ShadowedKernel to_shadows(const Analysis& analysis, const PerSymbol<Shadowing>& kinds,
                          const PerSymbol<Layout>& layouts, int piece_bits) {
  return ShadowRewriter{analysis, piece_bits}.run(kinds, layouts);
}

}  // namespace fetchop
