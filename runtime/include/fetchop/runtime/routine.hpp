#pragma once

#include "fetchop/runtime/queue.hpp"

namespace fetchop {

/// OpenCL commands that are not fetchop's, with the arrays that order them and carry their faults.
struct Commands {
  std::function<void(cl_command_queue)> enqueue;
  std::vector<ArrayUse> uses;
};

/// What runs a `LibraryCall`.
struct Routine {
  /// Takes the call's operands, which have been checked against its kernel. It returns nothing
  /// where the library cannot take them or the options, and enqueues nothing itself.
  std::function<std::optional<Commands>(const Queue&, const std::vector<Argument>&,
                                        const LaunchOptions&)>
      commands_for;
};

}  // namespace fetchop
