#pragma once

#include <string>

#include "analysis/analysis.hpp"

namespace fetchop {

/// One way in which a kernel's result can depend on the order of its items.
struct Dependence {
  enum class Kind : u8 {
    float_sum,         ///< which exact sums remove
    shared_ticket,     ///< which ordered tickets remove
    colliding_stores,  ///< which stamps remove
    unproven_stores,   ///< of a `groups` kernel, whose indices the analysis cannot follow
    other,
  };

  Kind kind;
  SymbolId array;
  Id where;
  std::string cause;
};

/// At most one for each array.
std::vector<Dependence> find_dependences(const Analysis& analysis,
                                         const PerSymbol<Layout>& layouts);
/// The same in words, with what the options do about each.
std::string explain_order(const Analysis& analysis, const PerSymbol<Layout>& layouts);

}  // namespace fetchop
