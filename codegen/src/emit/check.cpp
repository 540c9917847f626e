#include "emit/check.hpp"

namespace fetchop {

void check(IrValue condition, CheckSubject subject, IrValue index, IrValue extent) {
  Node node = Node::make(Op::check, Scalar::none, {condition, index, extent});
  node.detail = static_cast<u8>(subject.kind);
  node.symbol = subject.array;
  node.bits = subject.dimension;
  condition.ir().append(node);
}

void check_index(IrValue index, IrValue extent, CheckSubject subject, bool narrow) {
  // As an unsigned number, a negative index is too large.
  const Scalar type = narrow && bytes_of(index.type()) <= 4 ? Scalar::u32 : Scalar::u64;
  const IrValue position = index.to(type);
  check(position < extent.to(type), subject, index, extent);
}

}  // namespace fetchop
