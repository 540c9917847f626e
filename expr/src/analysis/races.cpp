#include "fetchop/compiler/analysis/races.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "fetchop/compiler/analysis/collisions.hpp"

namespace fetchop {
namespace {

bool is_plain_load(const Node& node) { return node.op == Op::load && !node.is_meant_race(); }

/// For each node, one of the loads `sources` that it depends on, or `none`. Values pass through
/// variables and arrays.
class Dependents {
 public:
  enum class Through : bool {
    /// These include the branches that decide what a variable holds.
    values,
    /// A node also depends on every branch that leads to it.
    values_and_branches
  };

  Dependents(const KernelData& kernel, std::span<const Id> sources, Through through)
      : kernel_{kernel},
        follows_branches_{through == Through::values_and_branches},
        sources_(kernel.nodes.size(), Id::none),
        skips_(kernel.nodes.size(), Id::none),
        arrays_(kernel.symbols.size(), Id::none) {
    for (const Id load : sources) sources_[load] = load;
    for (Id id = kernel.body().first; id != kernel.body().last;) {
      // A loop carries values back to its start, so it is followed until nothing new is learnt.
      const Keys<Id> nodes{id, next(is_loop(kernel[id].op) ? kernel[id].end : id)};
      do {
        has_learnt_ = false;
        for (const Id node : nodes) follow(node);
      } while (has_learnt_);
      id = nodes.last;
    }
  }

  Id operator[](Id id) const { return sources_[id]; }

 private:
  void note(Id& fact, Id source) {
    if (fact != Id::none) return;
    fact = source;
    has_learnt_ = true;
  }

  void follow(Id id) {
    const Node& node = kernel_[id];
    Id& source = sources_[id];
    for (const Id operand : node.operands()) source = std::min(source, sources_[operand]);
    if (is_plain_load(node)) source = std::min(source, arrays_[kernel_.array_of(id)]);
    const Id target = is_jump(node.op)        ? target_of_jump(id)
                      : node.op == Op::assign ? node[0]
                                              : Id::none;
    if (follows_branches_ ? !is_pure(node.op) : target != Id::none) {
      for (Id scope = node.scope; scope != Id::none && (follows_branches_ || scope > target);
           scope = kernel_[scope].scope)
        source = std::min({source, sources_[scope], skips_[scope]});
    }
    if (source == Id::none) return;

    if (node.op == Op::if_ && kernel_[node.end].op == Op::else_) sources_[node.end] = source;
    if (node.op == Op::assign) note(sources_[node[0]], source);
    if (node.op == Op::store) note(arrays_[kernel_.array_of(id)], source);
    if (is_jump(node.op)) note(skips_[target], source);
  }

  [[nodiscard]] Id target_of_jump(Id jump) const {
    const Node& node = kernel_[jump];
    if (node.op == Op::return_) return kernel_.launch;
    return node.op == Op::leave ? node[0] : kernel_.loop_around(jump);
  }

  const KernelData& kernel_;
  bool follows_branches_;
  PerNode<Id> sources_;
  /// For a marker, what a jump out of its scope depends on.
  PerNode<Id> skips_;
  PerSymbol<Id> arrays_;
  bool has_learnt_ = false;
};

bool is_plain_store(const Node& node) { return node.op == Op::store && !node.is_meant_race(); }
bool is_write(const Node& node) { return node.op != Op::load; }
bool overwrites(const Node& node) {
  return is_plain_store(node) || (node.op == Op::atomic && node.atomic() == AtomicOp::xchg);
}
bool counts(const Node& node) {
  return node.op == Op::atomic && info(node.atomic()).combiner == AtomicOp::add;
}

std::vector<Id> those(const KernelData& kernel, const ArrayEffects& array,
                      bool (*matches)(const Node&)) {
  std::vector<Id> found;
  std::ranges::copy_if(array.accesses, std::back_inserter(found),
                       [&](Id access) { return matches(kernel[access]); });
  return found;
}

std::string upgrade_step(std::string_view array) {
  return fmt::format("If the race is meant, write this store as atomic_store(&{}[k], v)", array);
}

std::string lost_update(std::string_view array) {
  return fmt::format(
      "other items may update this cell of '{0}' between the read and the write, and their updates "
      "would be lost; write {0}[k] += v, or use an atomic such as atomic_max(&{0}[k], v). {1}",
      array, upgrade_step(array));
}

class RaceFinder {
 public:
  explicit RaceFinder(const Ranges& ranges) : ranges_{ranges}, kernel_{ranges.kernel()} {}

  /// A store to the array that depends on a load of it which other items' writes can reach.
  std::optional<Race> in_place(const ArrayEffects& array, bool indices_may_alias) {
    std::vector<Id> loads = those(kernel_, array, is_plain_load);
    // Following values is cheap and proofs are not, so most kernels are cleared without one.
    if (dependent_store(array, loads).first == Id::none) return std::nullopt;
    if (!indices_may_alias) keep_exposed(loads, those(kernel_, array, is_write));
    const auto [store, load] = dependent_store(array, loads);
    if (store == Id::none) return std::nullopt;

    const std::string& name = kernel_[kernel_.array_of(store)].name;
    if (indices_may_alias || kernel_.index_alike(store, load) ||
        collisions().between(store, {&store, 1}) == Collision::possible)
      return Race{store, lost_update(name)};
    return Race{
        store, fmt::format("this store depends on a cell of '{}' that is read on line {}, and that "
                           "another item may have written already; {}read from a second array "
                           "that the kernel does not write. {}",
                           name, kernel_[load].position.line,
                           kernel_.has_groups() ? "put a barrier between the two, or " : "",
                           upgrade_step(name))};
  }

  /// A store at an index that was read from the counter, in place of being its old value.
  std::optional<Race> at_count(const ArrayEffects& counter) {
    const std::vector<Id> additions = those(kernel_, counter, counts);
    std::vector<Id> loads = those(kernel_, counter, is_plain_load);
    if (additions.empty() || store_indexed_by(loads) == Id::none) return std::nullopt;
    keep_exposed(loads, additions);
    const Id store = store_indexed_by(loads);
    if (store == Id::none) return std::nullopt;
    const std::string& name = kernel_[kernel_.array_of(store)].name;
    return Race{
        store,
        fmt::format("the index of this store is read from '{0}', which other items add to, "
                    "so two may get the same one; use the old value of the addition, as in "
                    "{1}[atomic_add(&{0}[0], 1)] = v. {2}",
                    kernel_[kernel_.array_of(additions.front())].name, name, upgrade_step(name))};
  }

 private:
  const Collisions& collisions() {
    return collisions_ ? *collisions_ : collisions_.emplace(ranges_);
  }

  void keep_exposed(std::vector<Id>& loads, std::span<const Id> writes) {
    std::erase_if(
        loads, [&](Id load) { return collisions().between(load, writes) != Collision::possible; });
  }

  /// The store, and the load that it depends on.
  std::pair<Id, Id> dependent_store(const ArrayEffects& array, std::span<const Id> loads) {
    std::vector<Id> stores = those(kernel_, array, overwrites);
    if (loads.empty() || stores.empty()) return {Id::none, Id::none};
    const Dependents dependents{kernel_, loads, Dependents::Through::values_and_branches};
    std::erase_if(stores, [&](Id store) { return dependents[store] == Id::none; });
    if (stores.empty()) return {Id::none, Id::none};
    // Items may race to set a flag: all store one value, at a place that the race has not chosen.
    const Dependents places{kernel_, loads, Dependents::Through::values};
    const Id flag = kernel_[stores.front()][1];
    for (const Id store : stores) {
      const Id value = kernel_[store][1];
      if (!collisions().is_invariant(value) || !collisions().are_equal(value, flag) ||
          places[kernel_[store][0]] != Id::none)
        return {store, dependents[store]};
    }
    return {Id::none, Id::none};
  }

  [[nodiscard]] Id store_indexed_by(std::span<const Id> loads) const {
    if (loads.empty()) return Id::none;
    const Dependents dependents{kernel_, loads, Dependents::Through::values};
    for (const Id id : kernel_.body()) {
      if (overwrites(kernel_[id]) && kernel_[kernel_.array_of(id)].role != Role::private_ &&
          dependents[kernel_[id][0]] != Id::none)
        return id;
    }
    return Id::none;
  }

  const Ranges& ranges_;
  const KernelData& kernel_;
  std::optional<Collisions> collisions_;
};

}  // namespace

std::optional<Race> find_race(const Ranges& ranges, const PerSymbol<ArrayEffects>& effects) {
  RaceFinder finder{ranges};
  for (const SymbolId id : effects.keys()) {
    const ArrayEffects& array = effects[id];
    if (array.owned || !array.is_written() || ranges.kernel()[id].role == Role::private_) continue;
    if (auto race = finder.in_place(array, false)) return race;
    if (auto race = finder.at_count(array)) return race;
  }
  return std::nullopt;
}

std::optional<Race> find_race_through_aliases(const Ranges& ranges, const ArrayEffects& array) {
  return RaceFinder{ranges}.in_place(array, true);
}

}  // namespace fetchop
