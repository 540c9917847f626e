#pragma once

#include "array_uses.hpp"
#include "fetchop/compiler/generator.hpp"
#include "fetchop/runtime/launch.hpp"

namespace fetchop::detail {

/// A launch's arguments, checked against the kernel's parameters and against each other.
struct Binding {
  /// `matched` has an argument for each positional parameter, and for some extents.
  Binding(const Generator& generator, const PerSymbol<const Argument*>& matched, cl_context context,
          const LaunchOptions& options);

  LaunchArguments launch_arguments;
  /// Null for what is not an array parameter.
  PerSymbol<const View*> views;
  ArrayUses uses;
};

}  // namespace fetchop::detail
