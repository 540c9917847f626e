#pragma once

#include <starpu.h>

#include <compare>

#include "fetchop/expr/atomic_operations.hpp"

namespace fetchop::detail {

/// How far the reduction into a handle has come, as of the last task that was submitted.
struct Progress {
  /// What the handle's reduction methods combine by.
  std::optional<AtomicOp> merge{};
  /// A reduction has begun, so that further tasks combine with what the handle holds.
  bool is_open = false;
  /// This rank has since been given a copy of the owner's contents.
  bool holds_copy = false;

  auto operator<=>(const Progress&) const = default;
};

/// It is kept in the handle's user data, the only place that StarPU clears when it reuses a
/// handle's address. Empty if the program keeps something of its own there.
std::optional<Progress> progress_of(starpu_data_handle_t handle);
void set_progress(starpu_data_handle_t handle, const Progress& progress);

}  // namespace fetchop::detail
