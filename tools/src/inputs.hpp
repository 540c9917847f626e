#pragma once

#include <map>

#include "fetchop/runtime/device.hpp"
#include "fetchop/runtime/launch.hpp"
#include "fetchop/tools/commands.hpp"
#include "fetchop/tools/host_array.hpp"

namespace fetchop::tools {

/// The kernel that a command line names, and the arguments that it gives.
struct Inputs {
  explicit Inputs(const Request& request);

  Kernel kernel;
  std::map<SymbolId, HostArray> arrays;
  std::map<SymbolId, std::vector<Literal>> scalars;
  /// Each array's shape in elements, without the dimensions of vectors and matrices.
  std::map<SymbolId, Shape> shapes;

  /// The gradients of written arrays.
  std::map<SymbolId, HostArray> seeds;

  /// A binder that has been told all of the above.
  [[nodiscard]] SizeBinder sizes() const;
  /// Whether a scalar or extent still has no value there.
  [[nodiscard]] bool has_unbound(SizeBinder& binder) const;
};

/// Splits `name=VALUE`, and looks the name up.
std::pair<SymbolId, std::string> split_assignment(const KernelData& kernel,
                                                  const std::string& text);

/// The device of `--device`, else the best.
Device device_of(const Request& request);
/// The device's own target, shaped as `--target` says.
Target target_of(const Request& request, const Device& device);
/// The target with the changes that `--set` makes to its machine model.
Target with_knobs(const Request& request, Target target);
CompileOptions options_of(const Request& request);

}  // namespace fetchop::tools
