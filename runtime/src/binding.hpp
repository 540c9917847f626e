#pragma once

#include "array_uses.hpp"
#include "fetchop/codegen/generator.hpp"
#include "fetchop/runtime/launch.hpp"

namespace fetchop::detail {

/// A launch's arguments, matched to the kernel's parameters and checked.
struct Binding {
  Binding(const Generator& generator, std::span<const Argument> arguments, cl_context context,
          const LaunchOptions& options);

  LaunchArguments situation;
  /// Null for what is not an array parameter.
  PerSymbol<const View*> views;
  ArrayUses uses;
};

}  // namespace fetchop::detail
