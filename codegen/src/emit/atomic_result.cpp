#include "emit/atomic_result.hpp"

namespace fetchop {

IrValue new_content(AtomicOp op, IrValue old, std::span<const IrValue> values) {
  const IrValue value = values.empty() ? old.like(1) : values.front();
  switch (op) {
    case AtomicOp::logical_and:
    case AtomicOp::logical_or: {
      const IrValue was_set = old.differs(0);
      return was_set
          .wrapping(op == AtomicOp::logical_and ? Op::bit_and : Op::bit_or, value.differs(0))
          .to(old.type());
    }
    case AtomicOp::xchg: return value;
    case AtomicOp::inc_wrap: {
      const IrValue goes_on = old < value;
      return goes_on.pick(old.wrapping(Op::add, 1), 0);
    }
    case AtomicOp::dec_wrap: {
      // Zero wraps to the largest value, which is never below the limit.
      const IrValue below = old.wrapping(Op::sub, 1);
      return below.at_most(value);
    }
    case AtomicOp::cmpxchg: {
      const IrValue held = old.bits();
      return held.equals(value.bits()).pick(values[1], old);
    }
    default: return old.wrapping(info(op).plain, value);
  }
}

}  // namespace fetchop
