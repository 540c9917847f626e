#pragma once

#include "emit/ir_value.hpp"
#include "fetchop/expr/exact.hpp"

namespace fetchop {

/// An `i64` to add to one limb.
struct Piece {
  IrValue limb;
  IrValue amount;
};

/// What adding a float does to an accumulator. No amount reaches 2^`piece_bits` in size, so a limb
/// has room for 2^(63 - `piece_bits`) operands.
std::vector<Piece> split_into_pieces(IrValue real, int piece_bits);

/// The code for one accumulator of a scalar.
class Limbs {
 public:
  /// `limb_at` takes an `i32`.
  Limbs(IrBuilder& ir, Scalar real, std::function<Reference(IrValue)> limb_at)
      : ir_{ir}, real_{real}, format_{real}, limb_at_{std::move(limb_at)} {}

  /// With plain arithmetic.
  void add(IrValue real) const;
  /// Brings the limbs into the form that they have between launches.
  void carry() const;
  /// The nearest float, ties to even. A sum of zero is +0. The limbs need not be carried.
  [[nodiscard]] IrValue rounded() const;

 private:
  struct Leading;

  [[nodiscard]] Reference limb(int number) const {
    return limb_at_(integer(ir_, number, Scalar::i32));
  }
  void each_digit(IrValue sign, const std::function<void(IrValue number, IrValue digit)>& below_top,
                  const std::function<void(IrValue digit)>& top) const;
  [[nodiscard]] Leading leading_digits(IrValue sign) const;
  [[nodiscard]] IrValue magnitude_bits(const Leading& leading) const;

  IrBuilder& ir_;
  Scalar real_;
  ExactFormat format_;
  std::function<Reference(IrValue)> limb_at_;
};

}  // namespace fetchop
