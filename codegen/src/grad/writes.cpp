#include "writes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

namespace fetchop {
namespace {

/// Indices are short; what lies deeper is taken to depend on everything.
constexpr int max_depth = 12;

class Indices {
 public:
  Indices(const KernelData& kernel, const PerSymbol<ArrayEffects>& effects)
      : kernel_{kernel}, effects_{effects}, ranges_{kernel}, assigned_(kernel.nodes.size()) {
    for (const Id id : kernel.body()) {
      if (kernel[id].op == Op::assign) assigned_[kernel[id][0]] = true;
    }
  }

  /// The atomic whose old value tells the store's cell from that of any other run of the store.
  [[nodiscard]] Id ticket_of(Id store) const {
    for (const Id index : of(store)) {
      const Id ticket = ticket_in(index, index, 0);
      if (ticket != Id::none && is_given_once(ticket, store)) return ticket;
    }
    return Id::none;
  }

  /// The first store that may overwrite what its item, or its ticket, has stored already.
  [[nodiscard]] Id first_overwrite(std::span<const Id> stores, bool by_ticket) const {
    std::map<Id, std::vector<Id>> earlier_by_ticket;
    for (const Id store : stores) {
      const Id ticket = by_ticket ? ticket_of(store) : Id{};
      const auto may_collide = [&](Id other) {
        return !are_exclusive(other, store) && !are_apart(other, store, ticket);
      };
      std::vector<Id>& earlier = earlier_by_ticket[ticket];
      if (!moves_with_loops(store, ticket) || std::ranges::any_of(earlier, may_collide))
        return store;
      earlier.push_back(store);
    }
    return Id::none;
  }

 private:
  [[nodiscard]] std::span<const Id> of(Id access) const {
    return kernel_[kernel_[access][0]].operands();
  }

  /// Looks through wide conversions, and variables that keep their first value.
  [[nodiscard]] Id plain(Id id) const {
    for (;;) {
      const Node& node = kernel_[id];
      if (node.op == Op::convert && is_integer(kernel_[node[0]].type) && !is_short(node.type)) {
        id = node[0];
      } else if (node.op == Op::read && !assigned_[node[0]] && kernel_[node[0]][0] != Id::none) {
        id = kernel_[node[0]][0];
      } else {
        return id;
      }
    }
  }

  [[nodiscard]] bool may_depend(Id id, Id source, int depth = 0) const {
    id = plain(id);
    if (id <= source) return id == source;
    const Node& node = kernel_[id];
    if (node.op == Op::for_) return false;
    const bool reads_input = node.op == Op::load && kernel_[kernel_.array_of(id)].is_read_only();
    return (!is_pure(node.op) && !reads_input) || depth > max_depth ||
           std::ranges::any_of(node.operands(),
                               [&](Id operand) { return may_depend(operand, source, depth + 1); });
  }

  /// A factor of zero would give every trip or ticket one cell. A ticket may be scaled by an
  /// extent, as for rows of that length, which are then empty.
  [[nodiscard]] bool can_scale(Id factor, Id source) const {
    const Node& node = kernel_[plain(factor)];
    const bool is_extent = node.op == Op::parameter && kernel_[node.symbol].role == Role::extent;
    return kernel_.integer(factor).value_or(0) != 0 ||
           (is_extent && kernel_[source].op == Op::atomic);
  }

  /// Whether `id` is `source`, scaled and shifted by what does not depend on it.
  [[nodiscard]] bool steps_with(Id id, Id source, int depth = 0) const {
    id = plain(id);
    const Node& node = kernel_[id];
    if (id <= source || depth > max_depth) return id == source;
    if (node.op != Op::add && node.op != Op::sub && node.op != Op::mul) return false;
    return std::ranges::any_of(std::array<std::size_t, 2>{0, 1}, [&](std::size_t side) {
      const Id other = node[1 - side];
      return (node.op == Op::mul ? can_scale(other, source) : !may_depend(other, source)) &&
             steps_with(node[side], source, depth + 1);
    });
  }

  /// Whether the counter moves on past this old value, and never comes back to it.
  [[nodiscard]] bool is_given_once(Id ticket, Id store) const {
    const Node& node = kernel_[ticket];
    const auto goes_the_same_way = [&](Id access) {
      const Node& other = kernel_[access];
      return other.op == Op::atomic && info(other.atomic()).plain == info(node.atomic()).plain &&
             (other[1] == Id::none || ranges_[other[1]].high > 0);
    };
    // A run of `count` cells that a loop fills may be empty.
    const auto runs_over_amount = [&](Id loop) {
      return kernel_[loop].op == Op::for_ && plain(kernel_[loop][1]) == plain(node[1]);
    };
    return std::ranges::all_of(effects_[kernel_.array_of(ticket)].accesses, goes_the_same_way) &&
           (node[1] == Id::none || ranges_[node[1]].low > 0 ||
            std::ranges::any_of(loops_around(store, ticket), runs_over_amount));
  }

  /// Looks in `part` of an index for a ticket that the whole steps with.
  [[nodiscard]] Id ticket_in(Id index, Id part, int depth) const {
    part = plain(part);
    const Node& node = kernel_[part];
    if (node.op == Op::atomic)
      return info(node.atomic()).combiner == AtomicOp::add && steps_with(index, part) ? part
                                                                                      : Id::none;
    if (depth > max_depth || (node.op != Op::add && node.op != Op::sub && node.op != Op::mul))
      return Id::none;
    const Id first = ticket_in(index, node[0], depth + 1);
    return first != Id::none ? first : ticket_in(index, node[1], depth + 1);
  }

  /// The loops around a store that start after `since`.
  [[nodiscard]] std::vector<Id> loops_around(Id store, Id since) const {
    std::vector<Id> loops;
    for (Id loop = kernel_.loop_around(store); loop != Id::none && loop > since;
         loop = kernel_.loop_around(loop))
      loops.push_back(loop);
    return loops;
  }

  [[nodiscard]] bool moves_with_loops(Id store, Id since) const {
    const std::vector<Id> loops = loops_around(store, since);
    return std::ranges::all_of(loops, [&](Id loop) {
      return std::ranges::any_of(of(store), [&](Id index) {
        const auto interferes = [&](Id other) { return other != loop && may_depend(index, other); };
        return steps_with(index, loop) && std::ranges::none_of(loops, interferes);
      });
    });
  }

  [[nodiscard]] bool are_exclusive(Id first, Id second) const {
    for (Id scope = kernel_[first].scope; scope != Id::none; scope = kernel_[scope].scope) {
      const Id other = kernel_[scope].end;
      if (kernel_[other].op == Op::else_ && kernel_.inside(other).contains(second))
        return kernel_.loop_around(scope) == Id::none || kernel_[first][0] == kernel_[second][0];
    }
    return false;
  }

  /// `id` as a base, which is `none` for a constant, and a constant added to it.
  [[nodiscard]] std::pair<Id, i64> split(Id id) const {
    id = plain(id);
    const Node& node = kernel_[id];
    if (const auto fixed = kernel_.integer(id)) return {Id::none, *fixed};
    const auto offset = node.op == Op::add ? kernel_.integer(node[1]) : std::nullopt;
    return offset ? std::pair{plain(node[0]), *offset} : std::pair{id, i64{0}};
  }

  /// Whether some index differs by a constant, and no loop moves it.
  [[nodiscard]] bool are_apart(Id first, Id second, Id since) const {
    for (std::size_t at = 0; at < of(first).size(); ++at) {
      const auto one = split(of(first)[at]);
      const auto other = split(of(second)[at]);
      const auto moves = [&](Id loop) { return may_depend(of(first)[at], loop); };
      if (one.first == other.first && one.second != other.second &&
          std::ranges::none_of(loops_around(first, since), moves))
        return true;
    }
    return false;
  }

  const KernelData& kernel_;
  const PerSymbol<ArrayEffects>& effects_;
  Ranges ranges_;
  PerNode<bool> assigned_;
};

bool can_be_taken_back(const Node& access) {
  if (access.op != Op::atomic) return access.op != Op::update;
  const AtomicInfo& row = info(access.atomic());
  return row.op == AtomicOp::xchg || (row.plain >= Op::mul && row.plain <= Op::sub);
}

}  // namespace

Writes classify_writes(const KernelData& kernel, const PerSymbol<ArrayEffects>& effects,
                       SymbolId written) {
  const ArrayEffects& array = effects[written];
  if (!array.is_written()) return Writes::none;
  if (array.is_reduction() && array.combines_by(AtomicOp::add)) return Writes::sums;
  if (array.is_reduction() &&
      (array.combines_by(AtomicOp::min) || array.combines_by(AtomicOp::max)))
    return Writes::extrema;

  const auto refusal = [&](Id access, std::string_view cause) {
    return KernelError{kernel.locate(access),
                       fmt::format("there is no gradient through '{}': {}",
                                   kernel[kernel.array_of(access)].name, cause)};
  };
  if (array.combines_by(AtomicOp::reduce)) {
    throw refusal(array.atomic,
                  fmt::format("the reduction '{}' has none; pass its operand through stop_grad, or "
                              "use add, min or max",
                              array.monoid->name));
  }
  const Indices indices{kernel, effects};
  const bool only_stores = array.load == Id::none && array.atomic == Id::none;
  if (array.owned) {
    if (only_stores && indices.first_overwrite(array.accesses, false) == Id::none)
      return Writes::stores;
    for (const Id access : array.accesses) {
      if (!can_be_taken_back(kernel[access]))
        throw refusal(access,
                      "cmpxchg and custom atomics have none, and min and max only on an array that "
                      "gets nothing else; use plain arithmetic");
    }
    return Writes::owned;
  }
  if (array.load != Id::none)
    throw refusal(array.load, "it is read while other items may write it");
  if (array.used_old_value != Id::none)
    throw refusal(array.used_old_value, "this old value depends on the order of items");
  if (array.atomic != Id::none) {
    throw refusal(array.store != Id::none    ? array.store
                  : array.misfit != Id::none ? array.misfit
                                             : array.atomic,
                  "cells that items share must get only add and sub, only min, or only max");
  }
  for (const Id store : array.accesses) {
    if (indices.ticket_of(store) == Id::none)
      throw refusal(store,
                    "two items may store to this cell; index it by the item or by a ticket, or "
                    "add to it");
  }
  if (const Id store = indices.first_overwrite(array.accesses, true); store != Id::none)
    throw refusal(store, "this store may overwrite another with the same ticket");
  return Writes::ticketed;
}

}  // namespace fetchop
