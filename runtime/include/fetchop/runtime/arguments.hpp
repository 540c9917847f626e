#pragma once

#include <map>

#include "fetchop/expr/sizes.hpp"
#include "fetchop/runtime/launch.hpp"

namespace fetchop {

namespace detail {
[[noreturn]] void refuse_arguments(const KernelData& kernel, const std::string& cause);
}

/// The argument of each parameter, or null. Those without a `name` take the open places in order.
/// With `without_outputs`, `out` arrays take none. Throws an `ArgumentError` if one is given twice,
/// has no parameter, or is missing.
template <class Given>
PerSymbol<const Given*> match_arguments(const KernelData& kernel, std::span<const Given> arguments,
                                        bool without_outputs = false) {
  PerSymbol<const Given*> matched(kernel.symbols.size());
  for (const Given& argument : arguments) {
    if (argument.name.empty()) continue;
    const SymbolId id = parameter_named(kernel, argument.name);
    if (without_outputs && kernel[id].role == Role::out)
      detail::refuse_arguments(kernel,
                               "'" + argument.name + "' is a result, and takes no argument here");
    if (std::exchange(matched[id], &argument) != nullptr)
      detail::refuse_arguments(kernel, "'" + argument.name + "' is given twice");
  }
  auto unnamed = arguments.begin();
  const auto any_unnamed = [&] {
    while (unnamed != arguments.end() && !unnamed->name.empty()) ++unnamed;
    return unnamed != arguments.end();
  };
  int places = 0;
  for (const SymbolId id : kernel.symbols.keys()) {
    if (!kernel[id].is_positional() || (without_outputs && kernel[id].role == Role::out)) continue;
    ++places;
    if (matched[id] != nullptr) continue;
    if (!any_unnamed())
      detail::refuse_arguments(kernel, "no argument is given for '" + kernel[id].name + "'");
    matched[id] = &*unnamed++;
  }
  if (any_unnamed()) {
    detail::refuse_arguments(
        kernel, "it has " + std::to_string(places) +
                    " parameters, but more arguments are given; an extent is passed by name");
  }
  return matched;
}

/// Gives an array or a scalar to its parameter. The argument must outlive the binder.
void bind_argument(SizeBinder& sizes, SymbolId parameter, const Argument& argument);

/// Arguments by name, for a series of kernels that share their names.
class NamedArguments {
 public:
  /// Checks the arguments against the parameters of `signature`, and names them and its extents.
  NamedArguments(const KernelData& signature, std::span<const Argument> arguments,
                 bool without_outputs = false);

  void set(const std::string& name, AnyArray array);
  [[nodiscard]] const Argument& operator[](const std::string& name) const {
    return values_.at(name);
  }
  [[nodiscard]] const AnyArray& array(const std::string& name) const;
  /// The shape of an array of a kernel that has the signature's scalars.
  [[nodiscard]] Shape shape_of(const KernelData& kernel, SymbolId array) const;
  /// The arguments of a launch.
  [[nodiscard]] std::vector<Argument> of(const Kernel& kernel) const;

 private:
  std::vector<Constant> scalars_;
  std::map<std::string, Argument> values_;
};

}  // namespace fetchop
