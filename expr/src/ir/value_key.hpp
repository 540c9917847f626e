#pragma once

#include "fetchop/expr/kernel.hpp"

namespace fetchop {

/// The fields of a node that decide its value.
struct ValueKey {
  explicit ValueKey(const Node& node)
      : slots{node.slots},
        bits{node.bits},
        symbol{node.symbol},
        op{node.op},
        type{node.type},
        detail{node.detail},
        exact{node.exact} {}

  [[nodiscard]] std::size_t hash() const {
    constexpr u64 golden = 0x9e37'79b9'7f4a'7c15;
    u64 state = bits ^ (bits >> 32);
    const auto stir = [&state](auto field) { state = (state + static_cast<u64>(field)) * golden; };
    stir(op);
    stir(type);
    stir(detail);
    stir(symbol);
    for (const Id slot : slots) stir(slot);
    return static_cast<std::size_t>(state >> 32);
  }

  bool operator==(const ValueKey&) const = default;

  struct Hash {
    std::size_t operator()(const ValueKey& key) const { return key.hash(); }
  };

  std::array<Id, max_operands> slots;
  u64 bits;
  SymbolId symbol;
  Op op;
  Scalar type;
  u8 detail;
  bool exact;
};

}  // namespace fetchop
