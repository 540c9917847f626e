#include "analysis/capabilities.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace fetchop {
namespace {

constexpr i64 max_private_bytes = 256 << 10;

}  // namespace

void require_capabilities(const Analysis& analysis, const Schedule& schedule) {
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
  for (const Symbol& symbol : kernel.symbols) {
    if (!symbol.monoid) continue;
    for (const Node& node : symbol.monoid->function.value()->nodes)
      require_f64(node.type, symbol.position);
  }

  for (const SymbolId id : kernel.symbols.keys()) {
    const ArrayEffects& array = analysis.effects[id];
    const Scalar type = kernel[id].type.scalar;
    // Some sizes would need no atomic, but a kernel should not start to fail as its input grows.
    const bool is_plain =
        array.owned && schedule.arrays[id].layout.distinct && !analysis.options.runs_as_written();
    // Values of several components move 32 bits at a time.
    if (array.atomic == Id::none || is_plain || cell_width(kernel[id]) > 1 ||
        target.missing_extension(type).empty())
      continue;
    const auto shadow = std::ranges::find(analysis.shadows, id, &Shadow::stand_in);
    if (shadow != analysis.shadows.end()) {
      refuse(kernel[array.atomic].position,
             fmt::format("{} needs the extension {}, which this device lacks",
                         shadow->kind == Shadowing::stamps ? "ordering stores that may collide"
                                                           : "an exact sum",
                         target.missing_extension(type)));
    }
    refuse(kernel[array.atomic].position,
           fmt::format(
               "an atomic on {} needs the extension {}, which this device lacks; use a 32-bit type",
               name_of(type), target.missing_extension(type)));
  }

  for (const Node& node : kernel.nodes) {
    const bool races = (node.op == Op::load || node.op == Op::store) && node.is_meant_race();
    if (races && !target.is_cpu() && !target.missing_extension(kernel[node[0]].type).empty())
      refuse(node.position,
             "a 64-bit atomic_load or atomic_store needs the extension cl_khr_int64_base_atomics, "
             "which this device lacks; use a 32-bit type");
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
