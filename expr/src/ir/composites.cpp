#include "composites.hpp"

#include <fmt/format.h>

#include "fetchop/compiler/evaluate.hpp"

namespace fetchop::term {
namespace {

class Writer {
 public:
  Writer(IrBuilder& ir, Op composite, std::span<const Term> operands)
      : ir_{ir},
        op_{composite},
        a_{operands[0]},
        b_{operands[1 % operands.size()]},
        c_{operands.back()},
        type_{a_.type.scalar} {
    const OpInfo& row = info(composite);
    if (!includes(row.kinds, type_) || result_type(composite, type_) == Scalar::none) {
      ir.refuse(fmt::format("'{}' needs {}{}, not {}", row.name, describe(row.kinds),
                            composite == Op::upsample ? " of up to 32 bits" : "", name_of(type_)));
    }
    for (std::size_t at = 1; at < operands.size(); ++at) {
      const Term& operand = operands[at];
      fit(ir, operand, operand.type.with(operand_type(composite, at, type_)),
          fmt::format("operand {} of '{}'", at + 1, row.name));
    }
  }

  Term write() {
    switch (op_) {
      case Op::clamp: return f(Op::min, f(Op::max, a_, b_), c_);
      case Op::mad: return f(Op::add, f(Op::mul, a_, b_), c_);
      case Op::mix: return f(Op::add, a_, f(Op::mul, f(Op::sub, b_, a_), c_));
      case Op::step: return f(Op::select, f(Op::lt, b_, a_), number(0), number(1));
      case Op::smoothstep: return smoothstep();
      case Op::fract: return fract();
      case Op::recip: return f(Op::div, number(1), a_);
      case Op::abs_diff: return bits(f(Op::sub, f(Op::max, a_, b_), f(Op::min, a_, b_)));
      case Op::mad_hi: return f(Op::add, f(Op::mul_hi, a_, b_), c_);
      case Op::ctz:
        return f(Op::popcount, f(Op::bit_and, f(Op::bit_not, a_), f(Op::sub, a_, number(1))));
      case Op::upsample: return upsample();
      case Op::bitselect:
        return bitcast(
            ir_, type_,
            f(Op::bit_xor, bits(a_), f(Op::bit_and, f(Op::bit_xor, bits(a_), bits(b_)), bits(c_))));
      case Op::signbit:
        return f(Op::lt, bitcast(ir_, signed_of(type_), a_), number(0, signed_of(type_)));
      case Op::isnormal:
        return f(Op::bit_and, f(Op::isfinite, a_), f(Op::ge, f(Op::abs, a_), smallest_normal()));
      case Op::islessgreater: return f(Op::bit_or, f(Op::lt, a_, b_), f(Op::gt, a_, b_));
      case Op::isordered: return f(Op::logical_not, f(Op::isunordered, a_, b_));
      case Op::isunordered: return f(Op::bit_or, f(Op::isnan, a_), f(Op::isnan, b_));
      case Op::any: return fold(Op::bit_or, a_);
      case Op::all: return fold(Op::bit_and, a_);
      case Op::dot: return fold(Op::add, f(Op::mul, a_, b_));
      case Op::length: return length(a_);
      case Op::distance: return length(f(Op::sub, a_, b_));
      case Op::normalize: return normalize();
      case Op::cross: return cross();
      case Op::transpose: return transpose();
      case Op::matmul: return matmul();
      default: ir_.refuse(fmt::format("'{}' has no definition", info(op_).name));
    }
  }

 private:
  template <class... Terms>
  Term f(Op operation, const Terms&... operands) {
    return apply(ir_, operation, {operands...});
  }
  Term number(int value) { return number(value, type_); }
  Term number(int value, Scalar type) { return of(ir_, ir_.literal(value, type)); }
  Term from_bits(u64 pattern) { return of(ir_, ir_.constant(Constant::from_bits(type_, pattern))); }
  Term bits(const Term& value) { return bitcast(ir_, unsigned_of(type_), value); }

  Term fold(Op operation, const Term& value) {
    Id total = value[0];
    for (const Id part : value.ids().subspan(1)) total = ir_.apply(operation, {total, part});
    return of(ir_, total);
  }

  /// The lowest bit of the exponent field, which doubling sets in 1.0.
  Term smallest_normal() {
    return from_bits(Constant::from_real(type_, 2).bits() - Constant::from_real(type_, 1).bits());
  }

  Term smoothstep() {
    const Term t =
        f(Op::clamp, f(Op::div, f(Op::sub, c_, a_), f(Op::sub, b_, a_)), number(0), number(1));
    return f(Op::mul, f(Op::mul, t, t), f(Op::sub, number(3), f(Op::mul, number(2), t)));
  }

  Term fract() {
    const Term below_one = from_bits(Constant::from_real(type_, 1).bits() - 1);
    const Term rest = f(Op::sub, a_, f(Op::floor, a_));
    return f(Op::select, f(Op::isinf, a_), f(Op::copysign, number(0), a_),
             f(Op::select, f(Op::gt, rest, below_one), below_one, rest));
  }

  Term upsample() {
    const Scalar wide = result_type(op_, type_);
    return f(Op::bit_or, f(Op::shl, convert(ir_, wide, a_), number(bits_of(type_), Scalar::i32)),
             convert(ir_, wide, b_));
  }

  /// A power of two that keeps the sum of squares from overflowing or vanishing; mostly 1.
  Term scale_for(const Term& vector) {
    const Scalar type = vector.type.scalar;
    const double big = type == Scalar::f64 ? 0x1p500 : 0x1p60;
    const double factor = type == Scalar::f64 ? 0x1p600 : 0x1p90;
    const auto real = [&](double value) { return of(ir_, ir_.literal(value, type)); };
    const Term squares = f(Op::dot, vector, vector);
    return f(Op::select, f(Op::gt, squares, real(big * big)), real(1 / factor),
             f(Op::select, f(Op::lt, squares, real(1 / (big * big))), real(factor), real(1)));
  }

  Term length(const Term& vector) {
    const Term wide = convert(ir_, promoted(type_), vector);
    const Term scale = scale_for(wide);
    const Term scaled = f(Op::mul, wide, scale);
    return convert(ir_, type_, f(Op::div, f(Op::sqrt, f(Op::dot, scaled, scaled)), scale));
  }

  Term normalize() {
    const Term wide = convert(ir_, promoted(type_), a_);
    const Term scaled = f(Op::mul, wide, scale_for(wide));
    const Term size = f(Op::sqrt, f(Op::dot, scaled, scaled));
    return convert(
        ir_, type_,
        f(Op::select, f(Op::eq, size, number(0, promoted(type_))), wide, f(Op::div, scaled, size)));
  }

  Term cross() {
    if (a_.type != b_.type || a_.type.rank() != 1 || a_.type.rows < 3)
      ir_.refuse("'cross' needs two vec3 or two vec4");
    const auto product = [&](std::string_view left, std::string_view right) {
      return f(Op::mul, swizzle(ir_, a_, left), swizzle(ir_, b_, right));
    };
    Term result = f(Op::sub, product("yzx", "zxy"), product("zxy", "yzx"));
    result.type = a_.type;
    result.parts[3] = number(0)[0];
    return result;
  }

  Term transpose() {
    const Type from = a_.type;
    if (from.rank() != 2)
      ir_.refuse(fmt::format("'transpose' needs a matrix, not {}", to_string(from)));
    Term result{{type_, from.columns, from.rows}};
    for (std::size_t at = 0; at < from.components(); ++at)
      result.parts[at % from.columns * from.rows + at / from.columns] = a_[at];
    return result;
  }

  /// A vector is a row on the left and a column on the right.
  Term matmul() {
    const std::size_t rows = a_.type.rank() == 2 ? a_.type.rows : 1;
    const std::size_t depth = a_.type.components() / rows;
    const std::size_t columns = b_.type.columns;
    if (depth != b_.type.rows || a_.type.rank() + b_.type.rank() < 3) {
      ir_.refuse(
          fmt::format("'matmul' cannot multiply {} by {}", to_string(a_.type), to_string(b_.type)));
    }
    Term result{rows == 1 ? Type{type_, b_.type.columns}
                          : Type{type_, a_.type.rows, b_.type.columns}};
    for (std::size_t at = 0; at < rows * columns; ++at) {
      Term products{{type_, static_cast<u8>(depth)}};
      for (std::size_t k = 0; k < depth; ++k)
        products.parts[k] =
            ir_.apply(Op::mul, {a_[at / columns * depth + k], b_[k * columns + at % columns]});
      result.parts[at] = fold(Op::add, products)[0];
    }
    return result;
  }

  IrBuilder& ir_;
  Op op_;
  const Term& a_;
  const Term& b_;
  const Term& c_;
  Scalar type_;
};

}  // namespace

Term write_out(IrBuilder& ir, Op composite, std::span<const Term> operands) {
  return Writer{ir, composite, operands}.write();
}

}  // namespace fetchop::term
