#pragma once

#include <functional>

#include "dice.hpp"
#include "fetchop/runtime/queue.hpp"
#include "interpreter.hpp"

namespace fetchop::test {

/// One argument in a random layout, described twice: for the interpreter and for the library.
struct RandomView {
  /// Its storage is sized, but not yet given values.
  HostView host;
  /// Makes the view of uploaded storage.
  std::function<AnyArray(Queue&, const AnyArray& storage)> make;
};

enum class Cells {
  may_repeat,
  distinct,
  /// A launch can see that they are, which a plain update needs.
  provably_distinct,
};

/// The longest row of a jagged array is as long as `shape` says, and none is empty.
RandomView random_view(Dice& dice, const Symbol& array, const Shape& shape, Cells cells);

}  // namespace fetchop::test
