#include "analysis.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "fetchop/expr/evaluate.hpp"
#include "slice.hpp"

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
      regions.push_back(
          {id, current, regions[current].copies * unrolled_trips(kernel, id).value_or(0)});
      current = regions.size() - 1;
    }
  }
  return regions;
}

}  // namespace

std::optional<i64> unrolled_trips(const KernelData& kernel, Id loop) {
  constexpr i64 max_trips = 16;
  constexpr i64 max_effects = 48;
  const Node& node = kernel[loop];
  if (node.op != Op::for_ || kernel.has_groups() || kernel.integer(node[2]) != 1)
    return std::nullopt;
  const auto begin = kernel.integer(node[0]);
  const auto end = kernel.integer(node[1]);
  const i64 trips = begin && end ? exactly(Op::sub, *end, *begin).value_or(0) : 0;
  if (trips < 1 || trips > max_trips) return std::nullopt;
  // Only effects that no pass adds or drops are counted, so that every pass gets the same answer.
  i64 effects = 0;
  bool updates = false;
  for (Id id = next(loop); id != node.end; id = next(id)) {
    const Op op = kernel[id].op;
    if (is_jump(op)) return std::nullopt;
    updates = updates || op == Op::atomic;
    effects += op == Op::atomic || op == Op::store || op == Op::assign || op == Op::update ? 1 : 0;
    if (!is_loop(op)) continue;
    const auto inner = unrolled_trips(kernel, id);
    if (!inner) return std::nullopt;
    effects += *inner * *inner;
  }
  return updates && trips * effects <= max_effects ? std::optional{trips} : std::nullopt;
}

std::optional<i64> Analysis::updates_per_item(SymbolId array) const {
  i64 total = 0;
  for (const Region& region : regions) {
    const auto sites = std::ranges::count(region.updates, array);
    if (sites > 0 && region.copies == 0) return std::nullopt;
    total += sites * region.copies;
  }
  return total;
}

Analysis::Analysis(const Kernel& analysed, const Target& for_target,
                   const CompileOptions& with_options, std::vector<ExactSum> sums)
    : kernel{*analysed},
      target{for_target},
      options{with_options},
      ranges{kernel},
      effects{analyse_effects(ranges)},
      exact_sums{std::move(sums)},
      regions{find_regions(kernel)},
      private_bytes{declared_bytes(kernel, Role::private_)},
      uncountable(kernel.symbols.size(), Id::none) {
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
    if (array.used_old_value != Id::none && array.family == Family::sum)
      uncountable[id] = Slice{kernel, array.accesses}.obstacle();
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
    if (kernel[id].type.is_exact()) {
      refuse(kernel[array.atomic].position,
             fmt::format("an exact sum needs the extension {}, which this device lacks",
                         target.missing_extension(type)));
    }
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
