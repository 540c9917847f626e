#include "limbs.hpp"

#include <bit>
#include <cmath>

namespace fetchop {
namespace {

constexpr int digit_bits = ExactFormat::digit_bits;
constexpr i64 digit_mask = (i64{1} << digit_bits) - 1;
using Special = ExactFormat::Special;

/// `value` for a `sign` of 0, and its negation for -1.
IrValue with_sign(IrValue value, IrValue sign) { return (value ^ sign).wrapping(Op::sub, sign); }

}  // namespace

std::vector<Piece> split_into_pieces(IrValue real, int piece_bits) {
  const ExactFormat format{real.type()};
  const int fraction_bits = format.precision - 1;
  const IrValue bits = real.bits().to(promoted(unsigned_of(real.type())));
  const IrValue exponent =
      ((bits >> fraction_bits) & format.top_exponent).to(Scalar::i32).named("exponent");
  const IrValue fraction = (bits & ((i64{1} << fraction_bits) - 1)).named("fraction");
  const IrValue negative = (bits >> (bits_of(real.type()) - 1)).to(Scalar::i32).named("negative");
  const IrValue is_special = exponent.equals(format.top_exponent).named("is_special");

  const IrValue hidden_bit = exponent.differs(0).to(bits.type()) << fraction_bits;
  const IrValue significand =
      is_special.pick(bits.like(0), fraction | hidden_bit).named("significand").to(Scalar::u64);
  const IrValue position = (exponent.at_least(1) - 1).named("position");
  const IrValue digit = position >> std::countr_zero(unsigned{digit_bits});
  const IrValue shift = (position & (digit_bits - 1)).to(Scalar::u64);
  const IrValue sign = negative.wrapping(Op::neg).to(Scalar::i64);

  std::vector<Piece> pieces;
  const int step = piece_bits / digit_bits * digit_bits;
  for (int low = 0;; low += step) {
    // Two shifts, since one of 64 bits would be one of none.
    const IrValue rest =
        low == 0 ? significand << shift
                 : (significand >> (low - digit_bits)) >> (shift.like(digit_bits) - shift);
    const bool is_last = format.aligned_bits() - low <= piece_bits;
    const IrValue size = is_last ? rest : rest & ((i64{1} << step) - 1);
    pieces.push_back({digit + low / digit_bits, with_sign(size.to(Scalar::i64), sign)});
    if (is_last) break;
  }

  const IrValue of_infinity = (negative & 1) + format.limb_of(Special::infinity);
  const IrValue counter = fraction.equals(0).pick(of_infinity, format.limb_of(Special::nan));
  Piece& first = pieces.front();
  first = {is_special.pick(counter, first.limb), first.amount | is_special.to(Scalar::i64)};
  return pieces;
}

void Limbs::add(IrValue real) const {
  for (const Piece& piece : split_into_pieces(real, digit_bits)) {
    const Reference cell = limb_at_(piece.limb);
    cell.set(cell.get().wrapping(Op::add, piece.amount));
  }
}

/// Visits the digits of the sum, or of its negation, from the lowest up.
void Limbs::each_digit(IrValue sign, const std::function<void(IrValue, IrValue)>& below_top,
                       const std::function<void(IrValue)>& top) const {
  const Reference carried = Reference::variable("carry", sign.like(0));
  const int last = format_.digits() - 1;
  count("digit", integer(ir_, last, Scalar::i32), [&](IrValue number) {
    // A limb may be too full to take the carry, so only its low part does.
    const IrValue content = with_sign(limb_at_(number).get(), sign).named("limb");
    const IrValue low = ((content & digit_mask) + carried.get()).named("low");
    carried.set((content >> digit_bits) + (low >> digit_bits));
    below_top(number, low & digit_mask);
  });
  const IrValue content = with_sign(limb(last).get(), sign);
  top(content.wrapping(Op::add, carried.get()));
}

void Limbs::carry() const {
  each_digit(
      integer(ir_, 0, Scalar::i64),
      [&](IrValue number, IrValue digit) { limb_at_(number).set(digit); },
      [&](IrValue digit) { limb(format_.digits() - 1).set(digit); });
  for (int number = format_.digits(); number < format_.limbs(); ++number) {
    const Reference counter = limb(number);
    counter.set(counter.get().differs(0).to(Scalar::i64));
  }
}

/// The highest digit of a magnitude that is not zero, and what lies below it.
struct Limbs::Leading {
  Reference number;
  /// That digit and the next three.
  Reference upper;
  /// The next four, with the last bit set if any below them is not zero.
  Reference lower;
};

Limbs::Leading Limbs::leading_digits(IrValue sign) const {
  const IrValue zero = integer(ir_, 0, Scalar::u64);
  const Leading found{Reference::variable("leading", integer(ir_, 0, Scalar::i32)),
                      Reference::variable("upper", zero), Reference::variable("lower", zero)};
  const Reference upper = Reference::variable("recent", zero);
  const Reference lower = Reference::variable("earlier", zero);
  const auto take = [&](IrValue number, IrValue digit) {
    const IrValue earlier = lower.get();
    const IrValue recent = upper.get();
    const IrValue is_lost = (earlier & digit_mask).differs(0);
    const IrValue shifted = (earlier >> digit_bits) | is_lost.to(Scalar::u64);
    lower.set(shifted | (recent << (64 - digit_bits)));
    const IrValue kept = recent >> digit_bits;
    upper.set(kept | (digit.to(Scalar::u64) << (64 - digit_bits)));
    when(digit.differs(0), [&] {
      found.number.set(number);
      found.upper.set(upper.get());
      found.lower.set(lower.get());
    });
  };
  // A full top digit is beyond the largest float already.
  each_digit(sign, take, [&](IrValue digit) {
    const IrValue capped = digit.at_most(digit_mask);
    take(integer(ir_, format_.digits() - 1, Scalar::i32), capped);
  });
  return found;
}

/// The bits of the float nearest to a magnitude that is not zero. They may lie beyond infinity's.
IrValue Limbs::magnitude_bits(const Leading& leading) const {
  const IrValue upper = leading.upper.get();
  const IrValue lower = leading.lower.get();
  const IrValue gap = upper.wrapping(Op::clz).named("gap");
  const IrValue entering = (lower >> 1) >> gap.like(63).wrapping(Op::sub, gap);
  const IrValue head = ((upper << gap) | entering).named("head");
  const IrValue is_inexact = (lower << gap).differs(0);

  const IrValue digit_top = leading.number.get() * digit_bits + (digit_bits - 1);
  const IrValue top_bit = (digit_top - gap.to(Scalar::i32)).named("top_bit");
  const IrValue last_bit = (top_bit - (format_.precision - 1)).at_least(0).named("last_bit");
  const IrValue kept_bits = (top_bit - last_bit + 1).to(Scalar::u64).named("kept_bits");
  const IrValue kept = (head >> kept_bits.like(64).wrapping(Op::sub, kept_bits)).named("kept");
  // Setting the lowest bit for an odd or inexact value breaks a tie upwards.
  const IrValue dropped = head << kept_bits;
  const IrValue tie_breaker = (kept & 1) | is_inexact.to(Scalar::u64);
  const IrValue half = kept.like(1) << 63;
  const IrValue rounds_up = (dropped | tie_breaker) > half;
  // The hidden bit, and a carry out of the significand, raise the exponent field by themselves.
  const IrValue exponent = last_bit.to(Scalar::u64) << (format_.precision - 1);
  return exponent.wrapping(Op::add, kept).wrapping(Op::add, rounds_up.to(Scalar::u64));
}

IrValue Limbs::rounded() const {
  IrValue sign;
  each_digit(
      integer(ir_, 0, Scalar::i64), [](IrValue, IrValue) {},
      [&](IrValue top) { sign = (top >> 63).named("sign"); });
  const Leading leading = leading_digits(sign);

  const IrValue infinity =
      constant(ir_, Constant::from_real(real_, HUGE_VAL)).bits().to(Scalar::u64);
  const IrValue sign_bit = infinity.like(1) << (bits_of(real_) - 1);
  const IrValue magnitude = magnitude_bits(leading).at_most(infinity);
  // PoCL 6 aborts as it compiles a branch or a select round the magnitude, so zero is masked.
  const IrValue unless_zero = leading.upper.get().differs(0).to(Scalar::u64).wrapping(Op::neg);
  const IrValue bits = ((magnitude | (sign.bits() & sign_bit)) & unless_zero).named("bits");

  const auto has = [&](Special kind) { return limb(format_.limb_of(kind)).get().differs(0); };
  const IrValue has_infinity = has(Special::infinity);
  const IrValue has_minus_infinity = has(Special::minus_infinity);
  const IrValue has_nan = has(Special::nan);
  const IrValue quiet_nan = infinity | (i64{1} << (format_.precision - 2));
  const IrValue below = has_minus_infinity.pick(infinity | sign_bit, bits);
  const IrValue ordered = has_infinity.pick(infinity, below);
  const IrValue is_nan = has_nan | (has_infinity & has_minus_infinity);
  return is_nan.pick(quiet_nan, ordered).to(unsigned_of(real_)).as(real_);
}

}  // namespace fetchop
