#include <cmath>

#include "emit/ir_value.hpp"
#include "emit/magnitude.hpp"
#include "fetchop/compiler/rewriter.hpp"
#include "legalize/legalize.hpp"
#include "opencl/helpers.hpp"

namespace fetchop {
namespace {

class ArithmeticLowerer {
 public:
  explicit ArithmeticLowerer(const KernelData& kernel) : rewriter_{kernel}, ir_{rewriter_.ir()} {}

  Kernel run() {
    return rewriter_.run([this](Id id) { return rewrite(id); });
  }

 private:
  /// `op` in its legal form.
  template <class... Others>
  IrValue f(Op op, IrValue first, Others... others) {
    return operation(op, {first, first.like(others)...}, false);
  }

  IrValue plain(Op op, const std::vector<IrValue>& operands) {
    const std::vector<Id> ids(operands.begin(), operands.end());
    return {ir_, ir_.apply(op, ids)};
  }

  IrValue saturate(Scalar to, IrValue value) {
    const auto limit = [&](double bound) {
      return constant(ir_, Constant::from_real(value.type(), bound));
    };
    const IrValue in_range = value.to(to);
    const IrValue above_lowest = value > limit(static_cast<double>(Constant::lowest(to).integer()));
    const IrValue floored = above_lowest.pick(in_range, constant(ir_, Constant::lowest(to)));
    const IrValue too_large =
        value >= limit(std::ldexp(1.0, bits_of(to) - (is_signed(to) ? 1 : 0)));
    return too_large.pick(constant(ir_, Constant::highest(to)), floored);
  }

  IrValue conversion(Scalar to, IrValue value) {
    if (to == value.type()) return value;
    if (is_float(value.type()) && is_short(value.type()))
      return conversion(to, value.to(Scalar::f32));
    if (to == Scalar::boolean) return value.differs(0);
    if (is_integer(to) && is_float(value.type())) return saturate(to, value);
    if (!is_float(to) || !is_short(to) || value.type() == Scalar::f32) return value.to(to);
    Node single = Node::make(Op::convert, Scalar::f32, {value});
    single.detail = bytes_of(value.type()) >= 4 ? round_to_odd : 0;
    return IrValue{ir_, ir_.append(single)}.to(to);
  }

  IrValue modulo(IrValue a, IrValue n, bool exact) {
    const IrValue rest = operation(Op::rem, {a, n}, exact);
    if (is_integer(a.type()) && !is_signed(a.type())) return rest;
    const IrValue size = exact ? n : f(Op::abs, n);
    const IrValue is_negative = f(Op::lt, rest, 0);
    const IrValue raised = f(Op::add, rest, size);
    if (is_integer(a.type())) return is_negative.pick(raised, rest);
    // A tiny negative rest plus `n` rounds to `n`, which is outside the range.
    const IrValue lifted = is_negative.pick(raised, f(Op::abs, rest));
    const IrValue too_large = f(Op::ge, lifted, size);
    return too_large.pick(a.like(0), lifted);
  }

  /// The neighbour in `f32` is not the neighbour in a shorter float, so step through the bits.
  IrValue next_short_float(IrValue from, IrValue toward) {
    const IrValue upwards = f(Op::lt, from, toward);
    const IrValue grows = upwards.equals(f(Op::gt, from, 0));
    const IrValue one = from.bits().like(1);
    const IrValue stepped = f(Op::add, from.bits(), grows.pick(one, 0xffff));
    const IrValue smallest = upwards.pick(one, 0x8001);
    const IrValue moved = f(Op::eq, from, 0).pick(smallest, stepped).as(from.type());
    const IrValue ordered = f(Op::eq, from, toward).pick(toward, moved);
    const IrValue unless_nan = f(Op::isnan, toward).pick(toward, ordered);
    return f(Op::isnan, from).pick(from, unless_nan);
  }

  IrValue widened(Op op, std::vector<IrValue> operands) {
    const Scalar type = operands.front().type();
    if (op == Op::nextafter) return next_short_float(operands[0], operands[1]);
    if (op == Op::shl || op == Op::shr)
      operands[1] = operands[1].to(Scalar::u32) & (bits_of(type) - 1);
    for (std::size_t at = 0; at < operands.size(); ++at) {
      if (operand_type(op, at, type) == type) operands[at] = operands[at].to(promoted(type));
    }
    return operation(op, operands, op != Op::shl).to(result_type(op, type));
  }

  /// `maxmag` or `minmag`, which drivers make a call with branches.
  static IrValue by_magnitude(Op op, IrValue a, IrValue b) {
    const MagnitudeOrder order{op, a.type()};
    const IrValue of_a = order.rank(a);
    const IrValue of_b = order.rank(b);
    const IrValue takes_b = op == Op::maxmag ? of_b > of_a : of_b < of_a;
    return takes_b.pick(b.bits(), a.bits()).as(a.type());
  }

  IrValue operation(Op op, const std::vector<IrValue>& operands, bool exact) {
    const IrValue a = operands.front();
    const IrValue b = operands.back();
    const Scalar type = a.type();
    if (op == Op::mod) return modulo(a, b, exact && is_integer(type) && b.fixed() > 0);
    if (op == Op::abs && is_integer(type)) {
      if (!is_signed(type)) return a;
      const IrValue is_negative = a < 0;
      return is_negative.pick(f(Op::neg, a), a);
    }
    const bool is_arithmetic = op <= Op::shr || (op >= Op::bit_and && op <= Op::bit_or);
    if (is_short(type) && (is_float(type) || is_arithmetic)) return widened(op, operands);
    if (op == Op::maxmag || op == Op::minmag) return by_magnitude(op, a, b);
    if (!is_signed(type) || exact) return plain(op, operands);
    if (op == Op::div || op == Op::rem) {
      // `MIN / -1` traps.
      const IrValue flips = b.equals(-1);
      const IrValue result = plain(op, {a, flips.pick(b.like(1), b)});
      return op == Op::rem ? result : flips.pick(f(Op::neg, a), result);
    }
    if (op != Op::neg && op != Op::add && op != Op::sub && op != Op::mul && op != Op::shl)
      return plain(op, operands);
    std::vector<IrValue> unsigned_operands{a.bits()};
    if (op != Op::neg) unsigned_operands.push_back(op == Op::shl ? b : b.bits());
    return plain(op, unsigned_operands).to(type);
  }

  bool is_i8_and_constant(Id first, Id second) const {
    const Node& node = ir_.kernel()[first];
    const bool is_converted_i8 = node.op == Op::convert && ir_.type(node[0]) == Scalar::i8;
    return (node.type == Scalar::i8 || is_converted_i8) && ir_.kernel()[second].op == Op::constant;
  }

  /// On Rusticl, LLVM 19 crashes as it compiles a choice between an `i8`, even a converted one, and
  /// a constant, such as the one that keeps a divisor from zero. A mask does the same.
  std::optional<Id> select_by_mask(const std::vector<IrValue>& operands) {
    const IrValue a = operands[1];
    const IrValue b = operands[2];
    if (!is_i8_and_constant(a, b) && !is_i8_and_constant(b, a)) return std::nullopt;
    const Scalar bits = unsigned_of(a.type());
    const Scalar word = promoted(bits);
    const IrValue mask = plain(Op::neg, {operands[0].to(word)});
    const IrValue otherwise = b.bits().to(word);
    const IrValue difference = a.bits().to(word) ^ otherwise;
    return (otherwise ^ (difference & mask)).to(bits).as(a.type());
  }

  /// Counts trips in place of a counter that could overflow, or go either way.
  Id counted_loop(const Node& loop) {
    const std::vector<IrValue> bounds = operands_of(ir_, loop);
    const IrValue trips = trips_of(bounds).named("trips");
    const IrValue zero = trips.like(0);
    return counter_at(bounds,
                      IrValue{ir_, ir_.begin_for(zero, trips, trips.like(1))}.named("trip"));
  }

  std::optional<Id> rewrite(Id id) {
    const Node node = rewriter_.translated(id);
    if (node.op == Op::convert) return conversion(node.type, {ir_, node[0]});
    if (node.op == Op::select) return select_by_mask(operands_of(ir_, node));
    if (is_operation(node.op)) return operation(node.op, operands_of(ir_, node), node.exact);
    if (node.op != Op::for_) return std::nullopt;
    return node.exact ? std::nullopt : std::optional{counted_loop(node)};
  }

  Rewriter rewriter_;
  IrBuilder& ir_;
};

}  // namespace

Kernel lower_arithmetic(const KernelData& kernel) { return ArithmeticLowerer{kernel}.run(); }

}  // namespace fetchop
