#pragma once

#include <functional>

#include "fetchop/expr/ir_builder.hpp"

namespace fetchop {

/// A node with operators, so that passes read like the code that they emit. Its integer arithmetic
/// is for indices and must not overflow; `wrapping` is for users' data.
class IrValue {
 public:
  IrValue() = default;
  IrValue(IrBuilder& ir, Id id) : ir_{&ir}, id_{id} {}

  operator Id() const { return id_; }
  [[nodiscard]] IrBuilder& ir() const { return *ir_; }
  [[nodiscard]] Scalar type() const { return ir_->type(id_); }
  [[nodiscard]] std::optional<i64> fixed() const { return ir_->kernel().integer(id_); }

  /// A constant of the same type.
  [[nodiscard]] IrValue like(i64 value) const { return {*ir_, ir_->literal(value, type())}; }
  [[nodiscard]] IrValue like(IrValue value) const { return {*ir_, value}; }
  [[nodiscard]] IrValue to(Scalar other) const { return {*ir_, ir_->convert(other, id_)}; }
  [[nodiscard]] IrValue as(Scalar other) const { return {*ir_, ir_->bitcast(other, id_)}; }
  [[nodiscard]] IrValue bits() const { return as(unsigned_of(type())); }
  IrValue named(std::string_view name) const { return {*ir_, ir_->name(id_, name)}; }

  template <class... Others>
  [[nodiscard]] IrValue wrapping(Op op, Others... others) const {
    return {*ir_, ir_->apply(op, {id_, like(others)...})};
  }
  template <class Other>
  [[nodiscard]] IrValue exact(Op op, Other other) const {
    return {*ir_, ir_->apply(op, {id_, like(other)}, true)};
  }

  IrValue operator+(auto other) const { return exact(Op::add, other); }
  IrValue operator-(auto other) const { return exact(Op::sub, other); }
  IrValue operator*(auto other) const { return exact(Op::mul, other); }
  IrValue operator/(auto other) const { return exact(Op::div, other); }
  IrValue operator%(auto other) const { return exact(Op::rem, other); }
  IrValue operator<<(auto other) const { return wrapping(Op::shl, other); }
  IrValue operator>>(auto other) const { return wrapping(Op::shr, other); }
  IrValue operator&(auto other) const { return wrapping(Op::bit_and, other); }
  IrValue operator|(auto other) const { return wrapping(Op::bit_or, other); }
  IrValue operator^(auto other) const { return wrapping(Op::bit_xor, other); }
  IrValue operator<(auto other) const { return wrapping(Op::lt, other); }
  IrValue operator<=(auto other) const { return wrapping(Op::le, other); }
  IrValue operator>(auto other) const { return wrapping(Op::gt, other); }
  IrValue operator>=(auto other) const { return wrapping(Op::ge, other); }
  [[nodiscard]] IrValue equals(auto other) const { return wrapping(Op::eq, other); }
  [[nodiscard]] IrValue differs(auto other) const { return wrapping(Op::ne, other); }
  /// Turns an integer comparison round, which reads better than `!(a < b)`.
  IrValue operator!() const;

  [[nodiscard]] IrValue at_most(auto other) const { return wrapping(Op::min, other); }
  [[nodiscard]] IrValue at_least(auto other) const { return wrapping(Op::max, other); }
  [[nodiscard]] IrValue ceil_div(auto other) const { return (*this + (like(other) - 1)) / other; }
  [[nodiscard]] IrValue round_up(i64 multiple) const { return ceil_div(multiple) * multiple; }
  /// `*this ? a : b`.
  [[nodiscard]] IrValue pick(IrValue a, auto b) const { return wrapping(Op::select, a, a.like(b)); }

 private:
  IrBuilder* ir_ = nullptr;
  Id id_ = Id::none;
};

/// A variable, or one scalar in memory.
class Reference {
 public:
  Reference() = default;
  Reference(IrBuilder& ir, Id place) : ir_{&ir}, place_{place} {}

  static Reference variable(std::string_view name, IrValue initial);
  /// Scalar number `index` of an array that is laid out flat, counting in units of `as` if given.
  static Reference at(SymbolId array, IrValue index, std::optional<Scalar> as = {});

  /// The same from a start that seldom changes, which then costs no addition for each access.
  static Reference from(SymbolId scratch, IrValue start, IrValue index);

  [[nodiscard]] Id place() const { return place_; }
  [[nodiscard]] Scalar type() const { return ir_->type(place_); }
  [[nodiscard]] IrValue get() const;
  /// A read that may race with atomics.
  [[nodiscard]] IrValue peek() const {
    return {*ir_, ir_->append(Node::make(Op::peek, type(), {place_}))};
  }
  void set(IrValue value) const;
  void prefetch() const { ir_->append(Node::make(Op::prefetch, Scalar::none, {place_})); }
  IrValue atomic(AtomicOp op, std::initializer_list<Id> values) const {
    return {*ir_, ir_->atomic(op, place_, std::span{values})};
  }

 private:
  IrBuilder* ir_ = nullptr;
  Id place_ = Id::none;
};

inline IrValue constant(IrBuilder& ir, Constant value) { return {ir, ir.constant(value)}; }
inline IrValue truth(IrBuilder& ir, bool value) { return constant(ir, Constant::of(value)); }
inline IrValue integer(IrBuilder& ir, i64 value, Scalar type) {
  return {ir, ir.literal(value, type)};
}

/// Emits `if (condition) then`, or no branch at all for a constant.
void when(IrValue condition, const std::function<void()>& then,
          const std::function<void()>& otherwise = {});

/// Emits a loop upwards from `begin`.
void count(std::string_view name, IrValue begin, IrValue end, IrValue step,
           const std::function<void(IrValue)>& body, Hint hint = Hint::none);
inline void count(std::string_view name, IrValue end, const std::function<void(IrValue)>& body,
                  Hint hint = Hint::none) {
  const IrValue zero = end.like(0);
  count(name, zero, end, end.like(1), body, hint);
}

/// How often a loop with this begin, end and step runs, in an unsigned type. Nothing overflows.
IrValue trips_of(std::span<const IrValue> bounds);
/// Its counter after `trips` steps.
IrValue counter_at(std::span<const IrValue> bounds, IrValue trips);

/// The operands of a node of `ir`, from number `first` on.
std::vector<IrValue> operands_of(IrBuilder& ir, const Node& node, std::size_t first = 0);

/// The number of the cell at `indices` in row-major order. The first extent is not used.
IrValue row_major(std::span<const IrValue> indices, std::span<const IrValue> extents, Scalar type);
/// The inverse.
std::vector<IrValue> unravel(IrValue number, std::span<const IrValue> extents);
IrValue product(std::span<const IrValue> factors);

}  // namespace fetchop
