#pragma once

#include "strategies.hpp"

namespace fetchop {

/// The cells that fit in local memory for each array that the variant keeps there.
i64 local_capacity(const Analysis& analysis, const Variant& variant);

/// How many windows the largest such array needs.
Val local_passes(Frame& frame);

Verdict assess_local_copies(const Case& subject);
std::unique_ptr<Tactic> make_local_copies(Frame& frame, const Workers& workers, SymbolId array);

}  // namespace fetchop
