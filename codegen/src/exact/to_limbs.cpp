#include "to_limbs.hpp"

#include <algorithm>
#include <cmath>

#include "fetchop/expr/rewriter.hpp"
#include "limbs.hpp"

namespace fetchop {
namespace {

/// Whether a cell that starts as `initial` would change by a mere trip through the limbs.
bool is_lost_in_limbs(Constant initial) {
  return std::isnan(initial.real()) || (initial.real() == 0 && initial.bits() != 0);
}

class LimbRewriter {
 public:
  LimbRewriter(const Analysis& analysis, int piece_bits)
      : kernel_{analysis.kernel},
        keeps_outputs_{analysis.options.keep_outputs},
        piece_bits_{piece_bits},
        rewriter_{kernel_},
        ir_{rewriter_.ir()} {}

  LimbKernel run(std::span<const SymbolId> arrays, const PerSymbol<Layout>& layouts) {
    rewriter_.replay_prelude();
    for (const SymbolId array : arrays) sums_.push_back(add_limbs(array, layouts[array]));
    rewriter_.replay({kernel_.launch, kernel_.nodes.next_key()},
                     [this](Id id) { return rewrite(id); });
    return {ir_.finish_as_source(kernel_.name), sums_};
  }

 private:
  ExactSum add_limbs(SymbolId array, const Layout& layout) {
    const Symbol real = ir_.kernel()[array];
    ir_.at(real.position);
    ExactSum sum{array, array};
    Type type = exact_type(real.type);
    std::vector<Id> extents = real.extents;
    extents.resize(real.rank());
    if (!layout.exact) {
      if (!layout.distinct || real.jagged) {
        const auto extent = [&](const char* suffix) {
          return ir_.add_symbol(real.name + suffix, Role::extent, Type{Scalar::i64});
        };
        sum.span_begin = extent("_begin");
        sum.span_size = extent("_span");
        extents = {ir_.parameter(sum.span_size)};
        type.rows = 1;
      }
      sum.counts_operands = sum.follows_buffer() || real.role != Role::out || keeps_outputs_ ||
                            std::ranges::any_of(real.contents, is_lost_in_limbs);
      if (sum.counts_operands) ++type.columns;
      sum.limbs = ir_.add_symbol(real.name + "_limbs", Role::out, type);
      ir_.edit(sum.limbs).is_always_set = true;
    }
    Symbol& limbs = ir_.edit(sum.limbs);
    limbs.type = type;
    if (limbs.role == Role::out) limbs.contents.assign(type.components(), Constant::of(i64{0}));
    ir_.set_extents(sum.limbs, extents);
    return sum;
  }

  /// The indices of the accumulator that stands for the scalar at `address`.
  std::vector<Id> accumulator(const ExactSum& sum, Id address) {
    if (sum.follows_buffer()) {
      const Val offset{ir_, ir_.append(Node::make(Op::locate, Scalar::i64, {address}))};
      return {offset - Val{ir_, ir_.parameter(sum.span_begin)}};
    }
    const Symbol& real = kernel_[sum.array];
    const std::vector<Val> given = operands_of(ir_, Node{ir_.kernel()[address]});
    std::vector<Id> indices(given.begin(), given.end());
    if (real.type.rank() < 2) return indices;
    const auto within = [&](Val index, i64 extent) {
      const Id checked = ir_.apply(Op::bounded, {index, ir_.literal(extent, Scalar::i32)});
      return Val{ir_, checked}.to(Scalar::i32);
    };
    const Val row_start = within(given[real.rank()], real.type.rows) * real.type.columns;
    indices.pop_back();
    indices.back() = row_start + within(given.back(), real.type.columns);
    return indices;
  }

  std::optional<Id> rewrite(Id id) {
    if (kernel_[id].op != Op::atomic) return std::nullopt;
    const auto sum = std::ranges::find(sums_, kernel_.array_of(id), &ExactSum::array);
    if (sum == sums_.end()) return std::nullopt;

    const Node atomic = rewriter_.translated(id);
    const Val operand{ir_, atomic[1]};
    const Val minus_zero = constant(ir_, Constant::from_real(atomic.type, -0.0)).bits();
    const Val added =
        atomic.atomic() == AtomicOp::sub ? (operand.bits() ^ minus_zero).as(atomic.type) : operand;
    const std::vector<Id> cell = accumulator(*sum, atomic[0]);
    std::vector<Piece> pieces = split_into_pieces(added, piece_bits_);
    if (sum->counts_operands) {
      pieces.push_back({integer(ir_, ExactFormat{atomic.type}.limbs(), Scalar::i32),
                        added.bits().differs(minus_zero).to(Scalar::i64)});
    }
    for (const Piece& piece : pieces) {
      std::vector<Id> indices = cell;
      indices.push_back(piece.limb);
      Cell{ir_, ir_.address(sum->limbs, indices)}.atomic(AtomicOp::add, {piece.amount});
    }
    return Id::none;
  }

  const KernelData& kernel_;
  bool keeps_outputs_;
  int piece_bits_;
  Rewriter rewriter_;
  IrBuilder& ir_;
  std::vector<ExactSum> sums_;
};

}  // namespace

LimbKernel to_limbs(const Analysis& analysis, std::span<const SymbolId> arrays,
                    const PerSymbol<Layout>& layouts, int piece_bits) {
  return LimbRewriter{analysis, piece_bits}.run(arrays, layouts);
}

}  // namespace fetchop
