#pragma once

#include <map>

#include "fetchop/expr/sizes.hpp"
#include "fetchop/runtime/launch.hpp"

namespace fetchop {

/// The argument of each parameter, or null. Those without a name take the open places in order.
/// Throws an `ArgumentError` if one is given twice or has no parameter, or if one is missing that
/// `is_optional` does not allow.
PerSymbol<const Argument*> match_arguments(const KernelData& kernel,
                                           std::span<const Argument> arguments,
                                           bool (*is_optional)(const Symbol&) = nullptr);

/// Arguments by name, for a series of kernels that share their names.
class NamedArguments {
 public:
  /// Checks the arguments against the parameters of `signature`, and names them and its extents.
  /// The arrays that `is_optional` allows may be left out.
  NamedArguments(const KernelData& signature, std::span<const Argument> arguments,
                 bool (*is_optional)(const Symbol&) = nullptr);

  void set(const std::string& name, AnyArray array);
  [[nodiscard]] bool has(const std::string& name) const { return values_.contains(name); }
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
