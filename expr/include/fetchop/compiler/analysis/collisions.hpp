#pragma once

#include <optional>

#include "fetchop/compiler/analysis/barriers.hpp"
#include "fetchop/compiler/analysis/ranges.hpp"
#include "fetchop/compiler/analysis/uniformity.hpp"

namespace fetchop {

/// Whether two items can make two accesses to one cell, with no barrier to order them.
enum class Collision : u8 {
  never,
  /// The indices or the branches around them use arithmetic that the analysis cannot follow.
  undecided,
  /// They can for some sizes, or an index comes from data.
  possible,
};

/// Dependence analysis between items. It takes distinct indices to be distinct cells.
class Collisions {
 public:
  explicit Collisions(const Ranges& ranges);

  /// The worst case between an access and any of `others`, which are to the same array.
  [[nodiscard]] Collision between(Id access, std::span<const Id> others) const;
  /// Whether the value is the same in every item, each time that it is computed.
  [[nodiscard]] bool is_invariant(Id value) const { return facts_[value].is_invariant; }

  [[nodiscard]] bool are_equal(Id one, Id other) const {
    return facts_[one].original == facts_[other].original;
  }

 private:
  class Encoder;

  /// A condition that holds at some nodes, and the guard that held before it.
  struct Guard {
    Id condition;
    bool truth;
    std::optional<std::size_t> outer;
  };
  /// What a value may depend on, through operands, variables and the branches that assign those.
  struct Origins {
    bool data = false;
    bool group = false;

    void add(Origins other) { *this = {data || other.data, group || other.group}; }
  };
  struct Facts {
    /// The first node that surely has the same value.
    Id original = Id::none;
    bool is_invariant = false;
    Origins origins{};
    std::optional<std::size_t> guard{};
  };

  void find_values();
  void find_origins();
  void find_guards();
  [[nodiscard]] Collision of_pair(Id one, Id other) const;

  const Ranges& ranges_;
  const KernelData& kernel_;
  Barriers barriers_;
  /// Only for a `groups` kernel.
  std::optional<Uniformity> uniformity_;
  PerNode<Facts> facts_;
  std::vector<Guard> guards_;
  /// Proofs are slow, so a huge kernel gets only so many.
  mutable int proofs_left_ = 4000;
};

}  // namespace fetchop
