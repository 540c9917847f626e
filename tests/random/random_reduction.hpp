#pragma once

#include "dice.hpp"
#include "fetchop/expr/monoid.hpp"

namespace fetchop::test {

/// A user's reduction that obeys its laws exactly on every value of its type, so that any order and
/// grouping gives the same bits, whatever the cells and operands hold.
std::shared_ptr<const Monoid> random_reduction(Dice& dice);

}  // namespace fetchop::test
