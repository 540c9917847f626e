// Which nodes run at all, and which share a kernel.

#include <algorithm>
#include <set>

#include "fetchop/compiler/generator.hpp"
#include "fusion.hpp"

namespace fetchop::detail {
namespace {

/// The least that OpenCL allows a kernel's arguments, less those that every step has.
constexpr std::size_t max_argument_bytes = 1024 - 96;

std::vector<const GraphNode*> live_nodes(const GraphState& graph) {
  std::set<SymbolId> needed = graph.visible_arrays();
  std::vector<const GraphNode*> live;
  std::for_each(graph.nodes.rbegin(), graph.nodes.rend(), [&](const GraphNode& node) {
    const auto is_wanted = [&](const auto& use) {
      return use.second.writes && needed.contains(use.first);
    };
    if (std::ranges::none_of(node.uses, is_wanted)) return;
    for (const auto& [array, use] : node.uses) needed.insert(array);
    live.push_back(&node);
  });
  std::ranges::reverse(live);
  return live;
}

/// The arrays that both use, and at least one writes.
std::vector<SymbolId> conflicts(const GraphNode& one, const GraphNode& other) {
  std::vector<SymbolId> arrays;
  for (const auto& [array, use] : one.uses) {
    const auto same = other.uses.find(array);
    if (same != other.uses.end() && (use.writes || same->second.writes)) arrays.push_back(array);
  }
  return arrays;
}

/// Whether the arguments fit in whatever layouts the launch gives the ports.
bool stays_small(const GraphState& graph, const Group& group) {
  constexpr std::size_t word = 8;
  std::map<SymbolId, std::size_t> bytes;
  std::set<Id> scalars;
  std::size_t nodes = 0;
  for (const GraphNode* node : group) {
    nodes += node->step.kernel->nodes.size();
    for (const auto& [name, binding] : *node->bindings)
      scalars.insert(binding.values.begin(), binding.values.end());
    for (const auto& [array, use] : node->uses) {
      const std::size_t layout =
          graph.is_port(array) ? 1 + 4 * graph.ir->kernel()[array].rank() : 0;
      const std::size_t scratch = use.writes && !use.is_elementwise ? 10 : 0;
      bytes[array] = std::max(bytes[array], word * (1 + layout + scratch));
    }
  }
  // An expression may bring in any of the graph's scalars.
  const auto is_plain = [&](Id id) { return is_leaf(graph.ir->kernel()[id].op); };
  const auto is_passed = [&](Id id) { return graph.ir->kernel()[id].op == Op::parameter; };
  std::size_t total =
      word * (std::ranges::all_of(scalars, is_plain)
                  ? static_cast<std::size_t>(std::ranges::count_if(scalars, is_passed))
                  : graph.ir->kernel().slots);
  for (const auto& [array, size] : bytes) total += size;
  return total <= max_argument_bytes && std::cmp_less_equal(nodes, MachineModel{}.max_fused_nodes);
}

/// Whether the last node and the others are expected to cost no more together than apart. One of
/// them may rule out the other's best strategy, or its vector code. A graph does not know its
/// device or its sizes yet, so this must hold on a CPU and on a GPU, for the sizes that `generate`
/// assumes.
bool pays_to_fuse(const GraphState& graph, const Group& group) {
  const auto scatters = [](const GraphNode* node) {
    return std::ranges::any_of(node->uses, [](const auto& use) {
      return use.second.writes && !use.second.is_elementwise;
    });
  };
  const auto calls_function = [](const GraphNode* node) {
    return std::ranges::any_of(node->step.kernel->nodes, is_library_function, &Node::op);
  };
  if (std::ranges::none_of(group, scatters) && std::ranges::none_of(group, calls_function))
    return true;

  const std::set<SymbolId> visible = graph.visible_arrays();
  const auto step_of = [&](const Group& nodes) {
    const auto is_seen_elsewhere = [&](SymbolId array) {
      return visible.contains(array) ||
             std::ranges::any_of(graph.nodes, [&](const GraphNode& other) {
               return other.uses.contains(array) && !std::ranges::contains(nodes, &other);
             });
    };
    return fuse_group(graph, nodes, "trial", is_seen_elsewhere);
  };
  const Program::Step together = step_of(group);
  const std::array apart{step_of({group.begin(), group.end() - 1}), step_of({group.back()})};
  // All three have the graph's scalars, in the same slots.
  const std::vector<Constant> scalars = assumed_arguments(*together.kernel).scalars;
  const auto is_cheaper_on = [&](const Target& target) {
    const auto cost = [&](const Program::Step& step) {
      LaunchArguments arguments = assumed_arguments(*step.kernel);
      arguments.scalars = scalars;
      return Generator{
          step.kernel, target, {.ordered_tickets = step.ordering == Ordering::by_index}}
          .cost(arguments);
    };
    return cost(together) <= cost(apart[0]) + cost(apart[1]);
  };
  // Whether a GPU runs the items once for each part of an array hangs on sizes that are only
  // guessed.
  Target gpu = Target::gpu();
  gpu.model.window_share = 0;
  try {
    return is_cheaper_on(Target::cpu()) && is_cheaper_on(gpu);
  } catch (const Error&) {
    // The assumed sizes do not suit these kernels, so nothing speaks against saving a pass.
    return true;
  }
}

bool can_join(const GraphState& graph, Group group, const GraphNode& node) {
  const auto is_same = [&](Id one, Id other) { return graph.is_same_size(one, other); };
  if (node.domain.empty() || !std::ranges::equal(group.front()->domain, node.domain, is_same))
    return false;
  // Tickets are counted ahead, so nothing that may lead to them can read written memory.
  if (node.takes_tickets && std::ranges::any_of(group, &GraphNode::reads_its_writes)) return false;
  group.push_back(&node);
  // An array that was there before may be a view whose cells repeat, or hold accumulators.
  const auto is_made_here = [&](SymbolId array) {
    return std::ranges::any_of(group, [&](const GraphNode* member) {
      return member->uses.contains(array) && member->uses.at(array).made != nullptr;
    });
  };
  for (const GraphNode* one : group) {
    for (const GraphNode* other : group) {
      if (one == other) continue;
      for (const SymbolId array : conflicts(*one, *other)) {
        if (!one->uses.at(array).is_elementwise || !is_made_here(array)) return false;
      }
    }
  }
  return stays_small(graph, group) && pays_to_fuse(graph, group);
}

}  // namespace

std::vector<Group> form_groups(const GraphState& graph, bool fuse) {
  std::vector<Group> groups;
  for (const GraphNode* node : live_nodes(graph)) {
    const auto holds_it_back = [&](const GraphNode* earlier) {
      return !conflicts(*earlier, *node).empty();
    };
    Group* home = nullptr;
    for (auto group = groups.rbegin(); fuse && home == nullptr && group != groups.rend(); ++group) {
      if (can_join(graph, *group, *node)) home = &*group;
      if (std::ranges::any_of(*group, holds_it_back)) break;
    }
    (home != nullptr ? *home : groups.emplace_back()).push_back(node);
  }
  return groups;
}

}  // namespace fetchop::detail
