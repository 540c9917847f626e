#pragma once

#include "fetchop/compiler/analysis/effects.hpp"

namespace fetchop {

/// A plain store whose effect depends on what other items have done so far.
struct Race {
  Id store;
  /// What goes wrong, and what to write instead.
  std::string cause;
};

/// The first race that the kernel does not ask for with `atomic_load` or `atomic_store`.
std::optional<Race> find_race(const Ranges& ranges, const PerSymbol<ArrayEffects>& effects);

/// The same for one array in a layout where any two indices may be one cell.
std::optional<Race> find_race_through_aliases(const Ranges& ranges, const ArrayEffects& array);

}  // namespace fetchop
