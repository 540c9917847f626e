#include "emit_check.hpp"

namespace fetchop {

void check(Val condition, CheckSubject subject, Val index, Val extent) {
  Node node = Node::make(Op::check, Scalar::none, {condition, index, extent});
  node.detail = static_cast<u8>(subject.kind);
  node.symbol = subject.array;
  node.bits = subject.dimension;
  condition.ir().append(node);
}

void check_index(Val index, Val extent, CheckSubject subject, bool narrow) {
  // As an unsigned number, a negative index is too large.
  const Scalar type = narrow && bytes_of(index.type()) <= 4 ? Scalar::u32 : Scalar::u64;
  const Val position = index.to(type);
  check(position < extent.to(type), subject, index, extent);
}

}  // namespace fetchop
