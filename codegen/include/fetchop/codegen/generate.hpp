#pragma once

#include <map>
#include <string>

#include "fetchop/codegen/options.hpp"
#include "fetchop/codegen/plan.hpp"
#include "fetchop/codegen/target.hpp"

namespace fetchop {

/// What to generate for when there are no arguments. Sizes that are left out are taken to be many
/// items and few cells, and arrays to be dense.
struct Assumptions {
  /// An extent or a scalar.
  struct Size {
    template <ElementType T>
    Size(const T& value) : components{literals_of(value)} {}
    explicit Size(std::vector<Literal> given) : components{std::move(given)} {}

    std::vector<Literal> components;
  };

  std::map<std::string, Size, std::less<>> sizes{};
  std::map<std::string, Layout, std::less<>> layouts{};
};

Plan generate(const Kernel& kernel, const Target& target, const CompileOptions& options = {},
              const Assumptions& assumptions = {});

std::string explain(const Kernel& kernel, const Target& target, const CompileOptions& options = {},
                    const Assumptions& assumptions = {});

}  // namespace fetchop
