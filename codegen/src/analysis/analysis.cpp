#include "analysis/analysis.hpp"

#include <algorithm>

#include <set>
#include "analysis/slice.hpp"
#include "emit/statements.hpp"

namespace fetchop {
namespace {

/// How long an operation takes, in additions.
i64 operations_in(Op op, const MachineModel& model) {
  constexpr std::array instructions{Op::sqrt, Op::floor,    Op::ceil,     Op::trunc, Op::rint,
                                    Op::fma,  Op::copysign, Op::popcount, Op::clz};
  if (!is_library_function(op)) return 1;
  return std::ranges::count(instructions, op) > 0 ? model.slow_instruction_operations
                                                  : model.library_function_operations;
}

/// The same, but nothing for a node that only moves a value or steers.
i64 arithmetic_in(const KernelData& kernel, Id id, const MachineModel& model) {
  return is_computed(kernel[id].op) ? operations_in(kernel[id].op, model) : 0;
}

std::vector<Analysis::Region> find_regions(const KernelData& kernel, const MachineModel& model) {
  std::vector<Analysis::Region> regions{{kernel.launch, 0}};
  std::size_t current = 0;
  bool has_jumped = false;
  Id branch_end{};
  for (const Id id : kernel.body()) {
    const Op op = kernel[id].op;
    if (id == kernel[regions[current].marker].end) current = regions[current].parent;
    regions[current].operations += operations_in(op, model);
    regions[current].arithmetic += arithmetic_in(kernel, id, model);
    if (kernel[id].is_atomic_reduce())
      regions[current].operations += std::ssize((*kernel.monoid_of(id)->function)->body());
    has_jumped = has_jumped || is_jump(op);
    if (op == Op::if_ || op == Op::else_) branch_end = std::max(branch_end, kernel[id].end);
    if (op == Op::atomic || op == Op::update)
      regions[current].updates.push_back({kernel.array_of(id), !has_jumped && id > branch_end});
    if (is_loop(op)) {
      regions.push_back({id, current});
      current = regions.size() - 1;
    }
  }
  return regions;
}

std::vector<Id> find_own_counters(const KernelData& kernel, const ArrayEffects& effects) {
  std::vector<Id> counters = effects.owned ? kernel.axes : std::vector<Id>{};
  const auto indices = kernel[kernel[effects.atomic][0]].operands();
  for (std::size_t at = 0; at < indices.size(); ++at) {
    const Id index = indices[at];
    const auto has_index = [&](Id access) { return kernel[kernel[access][0]][at] == index; };
    if ((kernel[index].op == Op::index || kernel[index].op == Op::for_) &&
        std::ranges::all_of(effects.accesses, has_index) &&
        std::ranges::count(counters, index) == 0)
      counters.push_back(index);
  }
  return counters;
}

Id find_row_counter(const KernelData& kernel, SymbolId array, const ArrayEffects& effects) {
  const std::size_t rank = kernel[array].rank();
  if (effects.atomic == Id::none) return Id::none;
  const auto last_index = [&](Id access) { return kernel[kernel[access][0]][rank - 1]; };
  const Id counter = last_index(effects.atomic);
  const bool counts = (counter == kernel.axes.back() && kernel.axes.size() > 1) ||
                      (kernel[counter].op == Op::for_ && kernel.integer(kernel[counter][2]) == 1);
  const auto has_counter = [&](Id access) { return last_index(access) == counter; };
  return counts && std::ranges::all_of(effects.accesses, has_counter) ? counter : Id::none;
}

/// The loads whose index comes from data, and differs between neighbouring items.
std::vector<Id> find_gathers(const KernelData& kernel) {
  std::vector<Id> gathers;
  PerNode<bool> varies(kernel.nodes.size());
  PerNode<bool> is_from_data(kernel.nodes.size());
  varies[kernel.axes.back()] = true;
  for (const Id id : kernel.body()) {
    const Node& node = kernel[id];
    if (node.op == Op::load && is_from_data[node[0]]) gathers.push_back(id);
    const auto any_operand = [&](const PerNode<bool>& has) {
      return std::ranges::any_of(node.operands(), [&](Id operand) -> bool { return has[operand]; });
    };
    varies[id] = node.op == Op::read || any_operand(varies);
    is_from_data[id] = (is_read(node.op) && varies[id]) || any_operand(is_from_data);
  }
  return gathers;
}

i64 count_addresses(const KernelData& kernel, const ArrayEffects& effects) {
  std::set<decltype(Node::slots)> addresses;
  for (const Id access : effects.accesses) addresses.insert(kernel[kernel[access][0]].slots);
  return std::ssize(addresses);
}

/// Drivers mishandle a loop with barriers that a group can skip parts of.
bool may_skip_barriers(const KernelData& kernel) {
  const auto is_read_on_device = [&](Id axis) { return kernel[axis][0] != kernel[axis][1]; };
  if (std::ranges::any_of(kernel.axes, is_read_on_device)) return true;
  // Whole statements are compared, since in a loop an earlier barrier runs again after the return.
  bool may_have_returned = false;
  for (const Id first : statements_in(kernel, kernel.launch)) {
    bool has_barrier = false;
    for (const Id id : statement_at(kernel, first)) {
      may_have_returned = may_have_returned || kernel[id].op == Op::return_;
      has_barrier = has_barrier || kernel[id].op == Op::barrier ||
                    (kernel[id].op == Op::declare && kernel[kernel[id].symbol].role == Role::local);
    }
    if (may_have_returned && has_barrier) return true;
  }
  return false;
}

}  // namespace

i64 declared_bytes(const KernelData& kernel, Role role) {
  i64 bytes = 0;
  for (const SymbolId id : kernel.symbols.keys()) {
    if (kernel[id].role == role) bytes += kernel.fixed_size(id) * bytes_of(kernel[id].type.scalar);
  }
  return bytes;
}

bool has_barrier_or_local_memory(const KernelData& kernel) {
  return std::ranges::count(kernel.nodes, Op::barrier, &Node::op) > 0 ||
         declared_bytes(kernel, Role::local) > 0;
}

std::optional<i64> Analysis::updates_per_item(SymbolId array) const {
  const auto updates_in = [array](const Region& region) {
    return std::ranges::count(region.updates, array, &Update::array);
  };
  if (std::any_of(regions.begin() + 1, regions.end(), updates_in)) return std::nullopt;
  return updates_in(regions.front());
}

bool Analysis::has_shared_counters(SymbolId array) const {
  const auto is_constant = [&](Id access) {
    return std::ranges::all_of(kernel[kernel[access][0]].operands(),
                               [&](Id index) { return kernel[index].op == Op::constant; });
  };
  return effects[array].fixed_cells &&
         (fixed_addresses[array] == 1 ||
          (fixed_addresses[array] <= model().max_shared_counters &&
           std::ranges::all_of(effects[array].accesses, is_constant)));
}

Analysis::Analysis(const Kernel& analysed, const Target& for_target, CompileOptions with_options,
                   std::vector<Shadow> with_shadows)
    : kernel{*analysed},
      target{for_target},
      options{std::move(with_options)},
      ranges{kernel},
      effects{analyse_effects(ranges)},
      shadows{std::move(with_shadows)},
      regions{find_regions(kernel, model())},
      lanes_cooperate{has_barrier_or_local_memory(kernel)},
      can_loop_over_groups{!kernel.has_groups() || !may_skip_barriers(kernel)},
      gathers{find_gathers(kernel)},
      private_bytes{declared_bytes(kernel, Role::private_)},
      uncountable(kernel.symbols.size(), Id::none),
      counting_costs(kernel.symbols.size()),
      fixed_addresses(kernel.symbols.size()),
      row_counters(kernel.symbols.size(), Id::none),
      own_counters(kernel.symbols.size()) {
  if (std::min({target.compute_units, target.max_lanes, target.local_bytes}) < 1)
    throw ArgumentError{"a target needs at least one compute unit, one lane and some local memory"};
  lanes = std::clamp<i64>(max_private_bytes_per_group / std::max<i64>(private_bytes, 1), 1,
                          std::min(model().preferred_lanes, target.max_lanes));
  if (kernel.has_groups()) lanes = kernel.lanes();
  for (const SymbolId id : kernel.symbols.keys()) {
    const ArrayEffects& array = effects[id];
    if (array.used_old_value != Id::none && array.combines_by(AtomicOp::add)) {
      const Slice leading_to_it{kernel, kernel.body(), array.accesses};
      uncountable[id] = leading_to_it.obstacle();
      for (const Id node : leading_to_it.nodes()) {
        counting_costs[id] += std::ranges::binary_search(gathers, node)
                                  ? model().missed_update_cost
                                  : static_cast<double>(arithmetic_in(kernel, node, model())) *
                                        model().operation_cost;
      }
    }
    if (array.fixed_cells) fixed_addresses[id] = count_addresses(kernel, array);
    if (kernel[id].is_global()) row_counters[id] = find_row_counter(kernel, id, array);
    if (is_narrow_sum(id)) own_counters[id] = find_own_counters(kernel, array);
    if (kernel[id].is_global() && array.is_written())
      unrepeatable = std::min({unrepeatable, array.load, array.used_old_value, array.misfit});
  }
}

}  // namespace fetchop
