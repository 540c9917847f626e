#pragma once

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

/// The arrays and scalars of a program, by the symbols of its signature.
class BoundArguments {
 public:
  /// Checks the arguments against the parameters of `signature`, and works out its extents.
  BoundArguments(const KernelData& signature, std::span<const Argument> arguments,
                 bool without_outputs = false);

  /// The symbol may be one of a longer signature that starts with the same symbols.
  void set(SymbolId symbol, AnyArray array);
  /// Null if the symbol has no value.
  [[nodiscard]] const Argument* find(SymbolId symbol) const;
  [[nodiscard]] const AnyArray& array(SymbolId symbol) const;
  /// The shape that the scalars give an array. Throws an `ArgumentError` if an extent is negative.
  [[nodiscard]] Shape shape_of(const KernelData& signature, SymbolId array) const;
  /// A parameter that may be written and another that overlaps it, if there are such.
  [[nodiscard]] std::optional<std::pair<SymbolId, SymbolId>> find_written_overlap(
      const KernelData& signature) const;

 private:
  std::vector<Constant> scalars_;
  PerSymbol<std::optional<Argument>> values_;
};

}  // namespace fetchop
