#pragma once

#include <functional>

#include "fetchop/expr/ir_builder.hpp"

namespace fetchop {

/// A node with operators, so that passes read like the code that they emit. Its integer arithmetic
/// is for indices and must not overflow; `wrapping` is for users' data.
class Val {
 public:
  Val() = default;
  Val(IrBuilder& ir, Id id) : ir_{&ir}, id_{id} {}

  operator Id() const { return id_; }
  [[nodiscard]] IrBuilder& ir() const { return *ir_; }
  [[nodiscard]] Scalar type() const { return ir_->type(id_); }
  [[nodiscard]] std::optional<i64> fixed() const { return ir_->kernel().integer(id_); }

  /// A constant of the same type.
  [[nodiscard]] Val like(i64 value) const { return {*ir_, ir_->literal(value, type())}; }
  [[nodiscard]] Val like(Val value) const { return {*ir_, value}; }
  [[nodiscard]] Val to(Scalar other) const { return {*ir_, ir_->convert(other, id_)}; }
  [[nodiscard]] Val as(Scalar other) const { return {*ir_, ir_->bitcast(other, id_)}; }
  [[nodiscard]] Val bits() const { return as(unsigned_of(type())); }
  Val named(std::string_view name) const { return {*ir_, ir_->name(id_, name)}; }

  template <class... Others>
  [[nodiscard]] Val wrapping(Op op, Others... others) const {
    return {*ir_, ir_->apply(op, {id_, like(others)...})};
  }
  template <class Other>
  [[nodiscard]] Val exact(Op op, Other other) const {
    return {*ir_, ir_->apply(op, {id_, like(other)}, true)};
  }

  Val operator+(auto other) const { return exact(Op::add, other); }
  Val operator-(auto other) const { return exact(Op::sub, other); }
  Val operator*(auto other) const { return exact(Op::mul, other); }
  Val operator/(auto other) const { return exact(Op::div, other); }
  Val operator%(auto other) const { return exact(Op::rem, other); }
  Val operator<<(auto other) const { return wrapping(Op::shl, other); }
  Val operator>>(auto other) const { return wrapping(Op::shr, other); }
  Val operator&(auto other) const { return wrapping(Op::bit_and, other); }
  Val operator|(auto other) const { return wrapping(Op::bit_or, other); }
  Val operator^(auto other) const { return wrapping(Op::bit_xor, other); }
  Val operator<(auto other) const { return wrapping(Op::lt, other); }
  Val operator<=(auto other) const { return wrapping(Op::le, other); }
  Val operator>(auto other) const { return wrapping(Op::gt, other); }
  Val operator>=(auto other) const { return wrapping(Op::ge, other); }
  [[nodiscard]] Val equals(auto other) const { return wrapping(Op::eq, other); }
  [[nodiscard]] Val differs(auto other) const { return wrapping(Op::ne, other); }
  /// Turns an integer comparison round, which reads better than `!(a < b)`.
  Val operator!() const;

  [[nodiscard]] Val at_most(auto other) const { return wrapping(Op::min, other); }
  [[nodiscard]] Val at_least(auto other) const { return wrapping(Op::max, other); }
  [[nodiscard]] Val ceil_div(auto other) const { return (*this + (like(other) - 1)) / other; }
  [[nodiscard]] Val round_up(i64 multiple) const { return ceil_div(multiple) * multiple; }
  /// `*this ? a : b`.
  [[nodiscard]] Val pick(Val a, auto b) const { return wrapping(Op::select, a, a.like(b)); }

 private:
  IrBuilder* ir_ = nullptr;
  Id id_ = Id::none;
};

/// A variable, or one scalar in memory.
class Cell {
 public:
  Cell() = default;
  Cell(IrBuilder& ir, Id place) : ir_{&ir}, place_{place} {}

  static Cell variable(std::string_view name, Val initial);
  /// Scalar number `index` of an array that is laid out flat, counting in units of `as` if given.
  static Cell at(SymbolId array, Val index, std::optional<Scalar> as = {});

  /// The same from a start that seldom changes, which then costs no addition for each access.
  static Cell from(SymbolId scratch, Val start, Val index);

  [[nodiscard]] Id place() const { return place_; }
  [[nodiscard]] Scalar type() const { return ir_->type(place_); }
  [[nodiscard]] Val get() const;
  /// A read that may race with atomics.
  [[nodiscard]] Val peek() const {
    return {*ir_, ir_->append(Node::make(Op::peek, type(), {place_}))};
  }
  void set(Val value) const;
  void prefetch() const { ir_->append(Node::make(Op::prefetch, Scalar::none, {place_})); }
  Val atomic(AtomicOp op, std::initializer_list<Id> values) const {
    return {*ir_, ir_->atomic(op, place_, std::span{values})};
  }

 private:
  IrBuilder* ir_ = nullptr;
  Id place_ = Id::none;
};

inline Val constant(IrBuilder& ir, Constant value) { return {ir, ir.constant(value)}; }
inline Val truth(IrBuilder& ir, bool value) { return constant(ir, Constant::of(value)); }
inline Val integer(IrBuilder& ir, i64 value, Scalar type) { return {ir, ir.literal(value, type)}; }

/// Emits `if (condition) then`, or no branch at all for a constant.
void when(Val condition, const std::function<void()>& then,
          const std::function<void()>& otherwise = {});

/// Emits a loop upwards from `begin`.
void count(std::string_view name, Val begin, Val end, Val step,
           const std::function<void(Val)>& body, Hint hint = Hint::none);
inline void count(std::string_view name, Val end, const std::function<void(Val)>& body,
                  Hint hint = Hint::none) {
  const Val zero = end.like(0);
  count(name, zero, end, end.like(1), body, hint);
}

/// How often a loop with this begin, end and step runs, in an unsigned type. Nothing overflows.
Val trips_of(std::span<const Val> bounds);
/// Its counter after `trips` steps.
Val counter_at(std::span<const Val> bounds, Val trips);

/// The operands of a node of `ir`, from number `first` on.
std::vector<Val> operands_of(IrBuilder& ir, const Node& node, std::size_t first = 0);

/// The number of the cell at `indices` in row-major order. The first extent is not used.
Val row_major(std::span<const Val> indices, std::span<const Val> extents, Scalar type);
/// The inverse.
std::vector<Val> unravel(Val number, std::span<const Val> extents);
Val product(std::span<const Val> factors);

}  // namespace fetchop
