// Two accesses collide if their indices are equal in two different items. That question, with the
// bounds of the axes and the conditions around both accesses, is put as a system of integer
// constraints. For the red-black sweep
//
//   parallel i < n { if i % 2 == colour { a[i] = a[i + 1]; } }
//
// it is `p = 2u + colour`, `q = 2v + colour` and `p = q + 1`, which has no solution.

#include "fetchop/compiler/analysis/collisions.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <unordered_map>

#include "../ir/value_key.hpp"
#include "integer_system.hpp"

namespace fetchop {
namespace {

constexpr int max_encoded_nodes = 400;
constexpr int max_guards = 16;
constexpr std::size_t max_alternatives = 16;

const Alternatives anything{Constraints{}};

Alternatives both(const Alternatives& left, const Alternatives& right) {
  if (left.size() * right.size() > max_alternatives) return left;
  Alternatives pairs;
  for (const Constraints& one : left) {
    for (const Constraints& other : right) pairs.emplace_back(one).add(other);
  }
  return pairs;
}

Alternatives either(Alternatives left, const Alternatives& right) {
  left.insert(left.end(), right.begin(), right.end());
  return left.size() > max_alternatives ? anything : left;
}

Alternatives equal(const Polynomial& a, const Polynomial& b) { return {{.zero = {a - b}}}; }
Alternatives at_most(const Polynomial& a, const Polynomial& b) {
  return {{.nonnegative = {b - a}}};
}
Alternatives different(const Polynomial& a, const Polynomial& b) {
  return either(at_most(a + 1, b), at_most(b + 1, a));
}

}  // namespace

/// Writes down what is known of two items that each make one access.
class Collisions::Encoder {
 public:
  /// Which values the two items are sure to agree on.
  enum class Relation : u8 { apart, same_group, same_group_and_trip };

  Encoder(const Collisions& collisions, Relation relation)
      : collisions_{collisions}, kernel_{collisions.kernel_}, relation_{relation} {}

  Collision collide(Id one, Id other) {
    array_ = kernel_.array_of(one);
    Alternatives items_differ;
    for (const Id axis : kernel_.axes) {
      const bool tells_apart =
          (kernel_[axis].axis() == Axis::lane) == (relation_ != Relation::apart);
      const Polynomial first = value(axis, 0);
      const Polynomial second = value(axis, 1);
      if (tells_apart) items_differ = either(items_differ, different(first, second));
    }
    assume_guards(one, 0);
    assume_guards(other, 1);

    const auto indices = kernel_[kernel_[one][0]].operands();
    for (std::size_t at = 0; at < indices.size(); ++at) {
      const Id counterpart = kernel_[kernel_[other][0]][at];
      const Polynomial first = value(indices[at], 0);
      assume(equal(first, value(counterpart, 1)));
      // An access that is out of range is a fault, and touches nothing.
      assume(at_most(0, first));
    }
    choices_.insert(choices_.begin(), items_differ);
    if (!may_have_solution(fixed_, choices_)) return Collision::never;
    const bool is_suspect = invites_collision(kernel_[one][0]) ||
                            invites_collision(kernel_[other][0]) ||
                            (is_common(kernel_[one][0]) && is_common(kernel_[other][0]));
    // Two variables may be tied to each other, as the halves of a double buffer are.
    const bool is_certain = is_faithful_ && assumed_free_ <= 1;
    return is_certain || is_suspect ? Collision::possible : Collision::undecided;
  }

 private:
  /// An index comes from data, or goes round a table of any size.
  [[nodiscard]] bool invites_collision(Id address) const {
    return std::ranges::any_of(kernel_[address].operands(), [this](Id index) {
      const Node& node = kernel_[collisions_.facts_[index].original];
      return collisions_.facts_[index].origins.data ||
             ((node.op == Op::rem || node.op == Op::mod) && collisions_.is_invariant(node[1]) &&
              !kernel_.integer(node[1]));
    });
  }

  /// Nothing in the address tells the two items apart, so only a branch could keep one away.
  [[nodiscard]] bool is_common(Id address) const {
    if (!kernel_.has_groups()) return false;
    if (relation_ == Relation::apart) return !collisions_.facts_[address].origins.group;
    return std::ranges::all_of(kernel_[address].operands(), [this](Id index) {
      return is_shared(collisions_.facts_[index].original);
    });
  }
  /// 0 for the first item, and 1 for the second.
  using Item = int;

  void assume(const Alternatives& alternatives) {
    if (alternatives.size() == 1) return fixed_.add(alternatives.front());
    choices_.push_back(alternatives);
  }

  void assume_guards(Id access, Item item) {
    std::optional<std::size_t> at = collisions_.facts_[access].guard;
    for (int taken = 0; at && taken < max_guards; ++taken) {
      const Guard& guard = collisions_.guards_[*at];
      assume(cases(guard.condition, guard.truth, item));
      at = guard.outer;
    }
    is_faithful_ = is_faithful_ && !at;
  }

  [[nodiscard]] bool is_shared(Id id) const {
    if (collisions_.is_invariant(id)) return true;
    if (relation_ == Relation::apart || !collisions_.uniformity_->is_uniform(id)) return false;
    const Id loop = is_loop(kernel_[id].op) ? id : kernel_.loop_around(id);
    return loop == Id::none ||
           (relation_ == Relation::same_group_and_trip && collisions_.barriers_.any_inside(loop));
  }

  Polynomial unknown() { return Polynomial{std::exchange(next_unknown_, next(next_unknown_))}; }

  /// An integer, or a truth value as 0 or 1.
  Polynomial value(Id given, Item item) {
    const Id id = collisions_.facts_[given].original;
    if (const auto fixed = kernel_.integer(id)) return *fixed;
    const std::pair key{id, is_shared(id) ? 0 : item};
    if (const auto known = values_.find(key); known != values_.end()) return known->second;
    std::optional<Polynomial> result = --nodes_left_ > 0 ? computed(id, key.second) : std::nullopt;
    if (!result || !result->is_valid()) result = opaque(id);
    return values_[key] = *result;
  }

  /// A value of which only the range is known.
  Polynomial opaque(Id id) {
    const Node& node = kernel_[id];
    // Inputs may hold anything, so it loses nothing to say that they do.
    // A stride that the whole group shares is taken to be as free.
    const bool is_stride = (node.op == Op::read || node.op == Op::shl) && is_shared(id);
    assumed_free_ += is_stride ? 1 : 0;
    const bool is_free = node.op == Op::parameter || is_stride ||
                         (node.op == Op::load && (kernel_.array_of(id) == array_ ||
                                                  kernel_[kernel_.array_of(id)].is_read_only()));
    is_faithful_ = is_faithful_ && is_free;
    const Polynomial result = unknown();
    const Interval range = collisions_.ranges_[id];
    constexpr i64 telling = 1 << 20;
    if (range.low > -telling) assume(at_most(range.low, result));
    if (range.high < telling) assume(at_most(result, range.high));
    return result;
  }

  /// Signed arithmetic counts as exact, since an index in which it wraps is a fault.
  [[nodiscard]] bool is_exact(Id id) const {
    const Node& node = kernel_[id];
    if (collisions_.ranges_.is_exact(id)) return true;
    if (is_short(node.type)) return false;
    if (node.op != Op::convert) return is_signed(node.type);
    return !collisions_.facts_[node[0]].origins.data &&
           (is_signed(node.type) || collisions_.ranges_[node[0]].low >= 0);
  }

  std::optional<Polynomial> computed(Id id, Item item) {
    const Node& node = kernel_[id];
    if (node.op == Op::constant && node.type == Scalar::boolean) return static_cast<i64>(node.bits);
    if (node.op == Op::index || node.op == Op::for_) return counter(node, item);
    if (!is_computed(node.op) || is_float(kernel_[node.operands().back()].type))
      return std::nullopt;
    if (node.type == Scalar::boolean) {
      if (!is_condition(node)) return std::nullopt;
      const Polynomial result = unknown();
      const Alternatives if_true = both(cases(id, true, item), equal(result, 1));
      assume(either(if_true, both(cases(id, false, item), equal(result, 0))));
      return result;
    }
    if (node.op >= Op::div && node.op != Op::add && node.op != Op::sub && node.op != Op::shl &&
        node.op != Op::convert)
      return selected_or_divided(node, item);
    if (!is_exact(id)) return std::nullopt;

    const Polynomial a = value(node[0], item);
    const Polynomial b = node[1] == Id::none ? a : value(node[1], item);
    const std::optional<i64> count = node[1] == Id::none ? std::nullopt : kernel_.integer(node[1]);
    switch (node.op) {
      case Op::convert: return a;
      case Op::neg: return a * -1;
      case Op::add: return a + b;
      case Op::sub: return a - b;
      case Op::shl:
        return count ? std::optional{a * (i64{1} << std::min<i64>(*count, 62))} : std::nullopt;
      case Op::mul:
        is_faithful_ = is_faithful_ && (count || kernel_.integer(node[0]));
        return a * b;
      default: return std::nullopt;
    }
  }

  Polynomial counter(const Node& node, Item item) {
    if (node.op == Op::index) {
      const Polynomial index = unknown();
      assume(both(at_most(0, index), at_most(index + 1, value(node[0], item))));
      return index;
    }
    const Polynomial begin = value(node[0], item);
    const Polynomial step = value(node[2], item);
    const Polynomial end = value(node[1], item);
    const Polynomial trips = unknown();
    const Polynomial result = begin + step * trips;
    const Alternatives upwards = both(at_most(begin, result), at_most(result + 1, end));
    const Alternatives downwards = both(at_most(result, begin), at_most(end + 1, result));
    const Interval steps = collisions_.ranges_[node[2]];
    assume(at_most(0, trips));
    assume(steps.low >= 0 ? upwards : steps.high < 0 ? downwards : either(upwards, downwards));
    is_faithful_ = is_faithful_ && steps.low == steps.high;
    return result;
  }

  std::optional<Polynomial> selected_or_divided(const Node& node, Item item) {
    const std::optional<i64> fixed = node[1] == Id::none ? std::nullopt : kernel_.integer(node[1]);
    const auto one_of = [&](Id first, const Alternatives& if_first, Id second,
                            const Alternatives& if_second) {
      const Polynomial result = unknown();
      const Alternatives takes_first = both(if_first, equal(result, value(first, item)));
      assume(either(takes_first, both(if_second, equal(result, value(second, item)))));
      return result;
    };
    switch (node.op) {
      case Op::bounded: return value(node[0], item);
      case Op::select: {
        const Alternatives if_true = cases(node[0], true, item);
        return one_of(node[1], if_true, node[2], cases(node[0], false, item));
      }
      case Op::min:
      case Op::max: {
        const Polynomial a = value(node[node.op == Op::min ? 0 : 1], item);
        const Polynomial b = value(node[node.op == Op::min ? 1 : 0], item);
        return one_of(node[0], at_most(a, b), node[1], at_most(b, a));
      }
      case Op::div:
      case Op::rem:
      case Op::mod: {
        is_faithful_ = is_faithful_ && fixed;
        const Polynomial dividend = value(node[0], item);
        const bool may_be_negative = node.op != Op::mod && collisions_.ranges_[node[0]].low < 0;
        const Division division = divide(dividend, value(node[1], item), may_be_negative);
        return node.op == Op::div ? division.quotient : division.rest;
      }
      case Op::shr:
        if (!fixed || *fixed > 32) return std::nullopt;
        return divide(value(node[0], item), i64{1} << *fixed, false).quotient;
      case Op::bit_and:
        if (fixed <= 0 || !std::has_single_bit(static_cast<u64>(*fixed) + 1) || *fixed > 1 << 30)
          return std::nullopt;
        return divide(*fixed == 1 ? with_same_parity(node[0], item) : value(node[0], item),
                      *fixed + 1, false)
            .rest;
      case Op::bit_xor: {
        const Polynomial left = value(node[0], item);
        const Polynomial right = value(node[1], item);
        const bool mask_is_first = is_shared(collisions_.facts_[node[0]].original);
        return mask_is_first ? partner(right, left) : partner(left, right);
      }
      default: return std::nullopt;
    }
  }

  struct Pairing {
    Polynomial index;
    Polynomial mask;
    Polynomial partner;
  };

  /// `index ^ mask`, of which it is known only that one mask pairs all indices off.
  Polynomial partner(const Polynomial& index, const Polynomial& mask) {
    is_faithful_ = false;
    const Polynomial result = unknown();
    const auto both_or_neither = [&](const Polynomial& of_index, const Polynomial& of_result) {
      assume(either(both(equal(index, of_index), equal(result, of_result)),
                    both(different(index, of_index), different(result, of_result))));
    };
    for (const Pairing& known : pairings_) {
      if (known.mask != mask) continue;
      both_or_neither(known.index, known.partner);
      both_or_neither(known.partner, known.index);
    }
    pairings_.push_back({index, mask, result});
    return result;
  }

  Polynomial with_same_parity(Id id, Item item) {
    const Node& node = kernel_[id];
    if (node.op != Op::bit_xor) return value(id, item);
    const Polynomial left = value(node[0], item);
    return left + value(node[1], item);
  }

  struct Division {
    Polynomial dividend;
    Polynomial divisor;
    bool truncates;
    Polynomial quotient;
    Polynomial rest;
  };

  /// The rest is never negative, unless the division `truncates` a negative dividend.
  Division divide(const Polynomial& dividend, const Polynomial& divisor, bool truncates) {
    for (const Division& known : divisions_) {
      if (known.dividend == dividend && known.divisor == divisor && known.truncates == truncates)
        return known;
    }
    const Polynomial quotient = unknown();
    const Polynomial rest = unknown();
    assume(equal(dividend, quotient * divisor + rest));
    const auto is_smaller_than = [&](const Polynomial& size) {
      return both(at_most(rest + 1, size), at_most(truncates ? Polynomial{1} - size : 0, rest));
    };
    assume(either(is_smaller_than(divisor), is_smaller_than(divisor * -1)));
    if (truncates)
      assume(either(both(at_most(0, dividend), at_most(0, rest)),
                    both(at_most(dividend, 0), at_most(rest, 0))));
    return divisions_.emplace_back(Division{dividend, divisor, truncates, quotient, rest});
  }

  static bool is_condition(const Node& node) {
    return node.op == Op::logical_not || (node.op >= Op::lt && node.op <= Op::bit_or);
  }

  /// The cases in which `condition` has the value `truth`.
  Alternatives cases(Id condition, bool truth, Item item) {
    const Node& node = kernel_[collisions_.facts_[condition].original];
    if (is_computed(node.op) && is_float(kernel_[node[0]].type)) return anything;
    if (--nodes_left_ <= 0 || !is_condition(node))
      return equal(value(condition, item), truth ? 1 : 0);
    if (node.op == Op::logical_not) return cases(node[0], !truth, item);
    if (node.op == Op::bit_and || node.op == Op::bit_or) {
      const Alternatives left = cases(node[0], truth, item);
      const Alternatives right = cases(node[1], truth, item);
      return (node.op == Op::bit_and) == truth ? both(left, right) : either(left, right);
    }
    const Polynomial a = value(node[0], item);
    const Polynomial b = value(node[1], item);
    if (node.op > Op::ge) return (node.op == Op::eq) == truth ? equal(a, b) : different(a, b);
    const bool left_is_less = (node.op == Op::lt || node.op == Op::le) == truth;
    const i64 gap = (node.op == Op::lt || node.op == Op::gt) == truth ? 1 : 0;
    return left_is_less ? at_most(a + gap, b) : at_most(b + gap, a);
  }

  const Collisions& collisions_;
  const KernelData& kernel_;
  Relation relation_;
  SymbolId array_ = SymbolId::none;
  Constraints fixed_;
  std::vector<Alternatives> choices_;
  std::map<std::pair<Id, Item>, Polynomial> values_;
  std::vector<Division> divisions_;
  std::vector<Pairing> pairings_;
  Id next_unknown_{};
  int assumed_free_ = 0;
  int nodes_left_ = max_encoded_nodes;
  /// Nothing that could rule out a collision has been left out of the system.
  bool is_faithful_ = true;
};

Collisions::Collisions(const Ranges& ranges)
    : ranges_{ranges}, kernel_{ranges.kernel()}, barriers_{kernel_}, facts_(kernel_.nodes.size()) {
  if (kernel_.has_groups()) uniformity_.emplace(kernel_);
  find_values();
  find_origins();
  find_guards();
}

void Collisions::find_values() {
  PerNode<bool> is_assigned(kernel_.nodes.size());
  for (const Node& node : kernel_.nodes) {
    if (node.op == Op::assign) is_assigned[node[0]] = true;
  }
  // Reads of a variable are alike until it is assigned, or a loop that might do so starts.
  PerNode<Id> last_assignment(kernel_.nodes.size(), Id{});
  Id last_loop{};
  std::unordered_map<ValueKey, Id, ValueKey::Hash> seen;
  for (const Id id : kernel_.nodes.keys()) {
    Node node = kernel_[id];
    Facts& facts = facts_[id];
    if (node.op == Op::read && !is_assigned[node[0]] && kernel_[node[0]][0] != Id::none) {
      facts = facts_[kernel_[node[0]][0]];
      continue;
    }
    const bool reads_input = node.op == Op::load && kernel_[kernel_.array_of(id)].is_read_only();
    const auto is_invariant = [this](Id operand) { return facts_[operand].is_invariant; };
    facts = {id, (is_pure(node.op) || reads_input) &&
                     std::ranges::all_of(node.operands(), is_invariant)};
    if (node.op == Op::assign) last_assignment[node[0]] = id;
    if (is_loop(node.op)) last_loop = id;
    if (node.op == Op::read)
      node.bits = static_cast<u64>(std::max(last_assignment[node[0]], last_loop));
    if (!is_pure(node.op) && !reads_input && node.op != Op::read) continue;
    for (Id& slot : node.slots) slot = slot == Id::none ? slot : facts_[slot].original;
    facts.original = seen.try_emplace(ValueKey{node}, id).first->second;
  }
}

void Collisions::find_origins() {
  // What decides whether a branch is taken, or when a loop ends.
  PerNode<Origins> deciders(kernel_.nodes.size());
  // A counter takes the same values however soon its loop ends, but its last value depends on that.
  PerNode<Id> last_loop(kernel_.nodes.size(), Id::none);
  // The second round brings what a loop assigns back to its start.
  for (int round = 0; round < 2; ++round) {
    for (const Id id : kernel_.nodes.keys()) {
      const Node& node = kernel_[id];
      Origins& origins = facts_[id].origins;
      if (node.op == Op::index) {
        origins.group = node.axis() == Axis::group;
        continue;
      }
      for (const Id operand : node.operands()) origins.add(facts_[operand].origins);
      if (is_access(node.op) && kernel_[kernel_.array_of(id)].role != Role::table)
        origins.data = true;
      if (node.op == Op::if_) deciders[id] = deciders[node.end] = origins;
      if (node.op == Op::break_unless) deciders[kernel_.loop_around(id)].add(origins);
      if (node.op == Op::break_) deciders[kernel_.loop_around(id)].add(deciders[node.scope]);
      if (node.op == Op::variable) last_loop[id] = Id::none;
      if (node.op == Op::read && last_loop[node[0]] != Id::none &&
          id > kernel_[last_loop[node[0]]].end)
        origins.add(deciders[last_loop[node[0]]]);
      if (node.op != Op::assign) continue;

      Origins& variable = facts_[node[0]].origins;
      variable.add(origins);
      last_loop[node[0]] = Id::none;
      for (Id scope = node.scope; scope != Id::none && scope > node[0];
           scope = kernel_[scope].scope) {
        if (!is_loop(kernel_[scope].op)) variable.add(deciders[scope]);
        if (is_loop(kernel_[scope].op) && last_loop[node[0]] == Id::none)
          last_loop[node[0]] = scope;
      }
    }
  }
}

void Collisions::find_guards() {
  std::optional<std::size_t> current;
  const auto learn = [&](Id condition, bool truth) {
    guards_.push_back({condition, truth, current});
    current = guards_.size() - 1;
  };
  std::vector<Id> open;
  for (const Id id : kernel_.body()) {
    const Node& node = kernel_[id];
    if (closes_scope(node.op)) {
      const Id marker = open.back();
      open.pop_back();
      current = facts_[marker].guard;
      const Op last = kernel_[previous(id)].op;
      const bool always_leaves = is_jump(last) && last != Op::break_unless;
      facts_[id].guard = current;
      if (kernel_[marker].op == Op::if_ && (node.op == Op::else_ || always_leaves))
        learn(kernel_[marker][0], false);
    } else {
      facts_[id].guard = current;
    }
    if (opens_scope(node.op)) open.push_back(id);
    if (node.op == Op::if_ || node.op == Op::break_unless) learn(node[0], true);
  }
}

Collision Collisions::of_pair(Id one, Id other) const {
  using Relation = Encoder::Relation;
  if (--proofs_left_ < 0) return Collision::undecided;
  const bool is_local = kernel_[kernel_.array_of(one)].role == Role::local;
  const Collision apart =
      is_local ? Collision::never : Encoder{*this, Relation::apart}.collide(one, other);
  if (!kernel_.has_groups() || barriers_.part(one, other)) return apart;
  const Relation relation =
      barriers_.part_within_trip(one, other) ? Relation::same_group : Relation::same_group_and_trip;
  return std::max(apart, Encoder{*this, relation}.collide(one, other));
}

Collision Collisions::between(Id access, std::span<const Id> others) const {
  // Only a `groups` kernel is given the benefit of the doubt, so elsewhere any doubt settles it.
  const Collision enough = kernel_.has_groups() ? Collision::possible : Collision::undecided;
  Collision worst = Collision::never;
  for (const Id other : others) {
    worst = std::max(worst, of_pair(access, other));
    if (worst >= enough) return Collision::possible;
    if (proofs_left_ < 0) break;
  }
  return worst;
}

}  // namespace fetchop
