#include "analysis.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace fetchop {
namespace {

constexpr i64 preferred_lanes = 256;
/// CPU drivers keep a whole group's private memory on one thread's stack.
constexpr i64 max_private_bytes_per_group = 1 << 20;
constexpr i64 max_private_bytes = 256 << 10;

i64 declared_bytes(const KernelData& kernel, Role role) {
  i64 bytes = 0;
  for (const SymbolId id : kernel.symbols.keys()) {
    if (kernel[id].role == role) bytes += kernel.fixed_size(id) * bytes_of(kernel[id].type.scalar);
  }
  return bytes;
}

std::vector<Analysis::Region> find_regions(const KernelData& kernel) {
  std::vector<Analysis::Region> regions{{kernel.launch, 0}};
  std::size_t current = 0;
  for (const Id id : kernel.body()) {
    const Op op = kernel[id].op;
    if (id == kernel[regions[current].marker].end) current = regions[current].parent;
    // A function such as `sin` takes as long as many additions.
    regions[current].nodes += op > Op::abs && is_operation(op) ? 32 : 1;
    if (op == Op::atomic || op == Op::update)
      regions[current].updates.push_back(kernel.array_of(id));
    if (is_loop(op)) {
      regions.push_back({id, current});
      current = regions.size() - 1;
    }
  }
  return regions;
}

}  // namespace

Analysis::Analysis(const Kernel& analysed, const Target& for_target,
                   const CompileOptions& with_options)
    : kernel{*analysed},
      target{for_target},
      options{with_options},
      ranges{kernel},
      effects{analyse_effects(ranges)},
      regions{find_regions(kernel)},
      private_bytes{declared_bytes(kernel, Role::private_)} {
  if (std::min({target.compute_units, target.max_lanes, target.local_bytes}) < 1)
    throw ArgumentError{"a target needs at least one compute unit, one lane and some local memory"};
  has_barrier =
      std::ranges::any_of(kernel.nodes, [](const Node& node) { return node.op == Op::barrier; }) ||
      declared_bytes(kernel, Role::local) > 0;
  lanes = std::clamp<i64>(max_private_bytes_per_group / std::max<i64>(private_bytes, 1), 1,
                          std::min(preferred_lanes, target.max_lanes));
  if (kernel.has_groups()) lanes = kernel.lanes();
  for (const SymbolId id : kernel.symbols.keys()) {
    const ArrayEffects& array = effects[id];
    if (kernel[id].is_global() && array.is_written())
      unrepeatable = std::min({unrepeatable, array.load, array.used_old_value, array.misfit});
  }
}

void require_capabilities(const Analysis& analysis, const Variant& variant) {
  const KernelData& kernel = analysis.kernel;
  const Target& target = analysis.target;
  const auto refuse = [&](Position where, const std::string& cause) {
    throw CapabilityError{kernel.locate(where), cause};
  };
  const auto require_f64 = [&](Scalar type, Position where) {
    if (type == Scalar::f64 && !target.has_f64)
      refuse(where, "f64 needs the extension cl_khr_fp64, which this device lacks; use f32");
  };
  for (const Symbol& symbol : kernel.symbols) require_f64(symbol.type.scalar, symbol.position);
  for (const Node& node : kernel.nodes) require_f64(node.type, node.position);

  for (const SymbolId id : kernel.symbols.keys()) {
    const ArrayEffects& array = analysis.effects[id];
    const Scalar type = kernel[id].type.scalar;
    // Some sizes would need no atomic, but a kernel should not start to fail as its input grows.
    const bool is_plain =
        array.owned && variant.arrays[id].layout.distinct && !analysis.is_forced(Strategy::direct);
    if (array.atomic == Id::none || is_plain || target.missing_extension(type).empty()) continue;
    refuse(kernel[array.atomic].position,
           fmt::format(
               "an atomic on {} needs the extension {}, which this device lacks; use a 32-bit type",
               name_of(type), target.missing_extension(type)));
  }

  const auto require = [&](Position where, i64 needed, i64 limit, std::string_view what) {
    if (needed > limit)
      refuse(where, fmt::format("kernel '{}' needs {} {}, but the limit on this device is {}",
                                kernel.name, needed, what, limit));
  };
  const Position launch = kernel[kernel.launch].position;
  require(launch, analysis.lanes, target.max_lanes, "lanes in a group");
  require(launch, declared_bytes(kernel, Role::local), target.local_bytes, "bytes of local memory");
  require(kernel.position, declared_bytes(kernel, Role::table), target.constant_bytes,
          "bytes of constant tables");
  require(launch, analysis.private_bytes,
          std::min(max_private_bytes, max_private_bytes_per_group / analysis.lanes),
          "bytes of private arrays for each item");
}

}  // namespace fetchop
