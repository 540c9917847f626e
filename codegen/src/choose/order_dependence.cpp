#include "choose/order_dependence.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "choose/obstacles.hpp"
#include "fetchop/compiler/analysis/barriers.hpp"
#include "fetchop/compiler/analysis/collisions.hpp"

namespace fetchop {
namespace {

using Kind = Dependence::Kind;

class Finder {
 public:
  Finder(const Analysis& analysis, const PerSymbol<Layout>& layouts)
      : analysis_{analysis}, kernel_{analysis.kernel}, layouts_{layouts}, barriers_{kernel_} {}

  [[nodiscard]] std::optional<Dependence> find(SymbolId array) const {
    const ArrayEffects& effects = analysis_.effects[array];
    const Symbol& symbol = kernel_[array];
    if (!effects.is_written() || symbol.role == Role::private_ || layouts_[array].exact ||
        (effects.owned && layouts_[array].distinct))
      return std::nullopt;
    const auto found = [&](Kind kind, Id where, std::string_view cause) {
      return Dependence{kind, array, where, fmt::format(fmt::runtime(cause), symbol.shown_name())};
    };
    if (symbol.is_global() && effects.is_reduction() && rounds(effects.atomic) &&
        effects.combines_by(AtomicOp::add))
      return found(Kind::float_sum, effects.atomic, "the float sum into '{}' rounds at each step");
    if (effects.used_old_value != Id::none) {
      const Estimate estimate = ordering_obstacle(analysis_, array, layouts_[array],
                                                  std::ranges::any_of(layouts_, &Layout::overlaps));
      Dependence tickets = found(estimate.is_legal() ? Kind::shared_ticket : Kind::other,
                                 effects.used_old_value, "an old value of '{}' is used");
      if (!estimate.is_legal())
        tickets.cause += fmt::format(", and cannot go by index, since {}", estimate.obstacle);
      return tickets;
    }
    if (layouts_[array].distinct && is_filled_by_ticket(effects)) return std::nullopt;
    const std::vector<Id> accesses = representatives(array);
    for (auto second = accesses.begin(); second != accesses.end(); ++second) {
      for (const Id first : std::span{accesses.begin(), second + 1}) {
        const std::string_view cause = conflict(first, *second);
        if (!cause.empty() && may_meet(first, *second)) return found(Kind::other, *second, cause);
      }
    }
    const auto [store, collision] = worst_store(array);
    if (collision == Collision::never) return std::nullopt;
    // Across a barrier the later store must win, and not that of the higher item.
    const Kind kind = collision == Collision::undecided ? Kind::unproven_stores
                      : analysis_.lanes_cooperate       ? Kind::other
                                                        : Kind::colliding_stores;
    return found(kind, store, "two items may store to one cell of '{}'");
  }

 private:
  /// The store that is likeliest to meet another item's store of a different value.
  [[nodiscard]] std::pair<Id, Collision> worst_store(SymbolId array) const {
    std::vector<Id> stores;
    std::ranges::copy_if(analysis_.effects[array].accesses, std::back_inserter(stores),
                         [this](Id access) { return kernel_[access].op == Op::store; });
    std::pair worst{Id::none, Collision::never};
    if (stores.empty()) return worst;
    const Collisions collisions{analysis_.ranges};
    const auto stores_the_same = [&](Id store) {
      return kernel_[store][1] == kernel_[stores.front()][1] &&
             collisions.is_invariant(kernel_[store][1]);
    };
    if (std::ranges::all_of(stores, stores_the_same)) return worst;
    if (!layouts_[array].distinct) return {stores.front(), Collision::possible};
    for (std::size_t at = 0; at < stores.size() && worst.second != Collision::possible; ++at) {
      const Collision collision = collisions.between(stores[at], std::span{stores}.subspan(at));
      if (collision > worst.second) worst = {stores[at], collision};
    }
    return worst;
  }

  [[nodiscard]] std::optional<AtomicOp> combiner_of(Id access) const {
    return kernel_[access].op == Op::atomic ? info(kernel_[access].atomic()).combiner
                                            : std::nullopt;
  }

  [[nodiscard]] bool rounds(Id atomic) const {
    return is_float(kernel_[atomic].type) && combiner_of(atomic) <= AtomicOp::mul;
  }

  /// Whether it only gets stores, each at an old value of one counter that goes up by one.
  [[nodiscard]] bool is_filled_by_ticket(const ArrayEffects& effects) const {
    const auto ticket_of = [&](Id access) {
      const Id index = kernel_[kernel_[access][0]][0];
      const bool widens = index != Id::none && kernel_[index].op == Op::convert &&
                          kernel_[index].type == Scalar::i64;
      return widens ? kernel_[index][0] : index;
    };
    const Id first = ticket_of(effects.accesses.front());
    if (first == Id::none || kernel_[first].op != Op::atomic || is_short(kernel_[first].type))
      return false;
    const ArrayEffects& counter = analysis_.effects[kernel_.array_of(first)];
    const auto steps_by_one = [&](Id access) {
      return kernel_.index_alike(access, first) && is_unit_step(kernel_, kernel_[access]);
    };
    return kernel_[kernel_.array_of(first)].is_global() && counter.fixed_cells &&
           std::ranges::all_of(counter.accesses, steps_by_one) &&
           std::ranges::all_of(effects.accesses, [&](Id access) {
             return kernel_[access].op == Op::store &&
                    std::ranges::binary_search(counter.accesses, ticket_of(access));
           });
  }

  /// Barriers order nothing between groups, so one access of each sort speaks for a global array.
  [[nodiscard]] std::vector<Id> representatives(SymbolId array) const {
    const std::vector<Id>& all = analysis_.effects[array].accesses;
    if (kernel_[array].role == Role::local) return all;
    std::vector<Id> chosen;
    for (const Id access : all) {
      const auto is_alike = [&](Id other) {
        return kernel_[other].op == kernel_[access].op && combiner_of(other) == combiner_of(access);
      };
      if (std::ranges::none_of(chosen, is_alike)) chosen.push_back(access);
    }
    return chosen;
  }

  /// Whether two items may make the accesses to one cell in either order.
  [[nodiscard]] bool may_meet(Id first, Id second) const {
    return kernel_[kernel_.array_of(first)].role != Role::local ||
           (!barriers_.part(first, second) &&
            !items_own_cells(analysis_.ranges, std::array{first, second}));
  }

  /// Why the order of two accesses matters; empty if it does not, and for two stores.
  [[nodiscard]] std::string_view conflict(Id first, Id second) const {
    const auto count = [&](Op op) {
      return (kernel_[first].op == op ? 1 : 0) + (kernel_[second].op == op ? 1 : 0);
    };
    if (count(Op::load) == 2 || count(Op::store) == 2) return {};
    if (count(Op::load) == 1) return "'{}' is read while other items may write it";
    if (count(Op::store) == 1) return "'{}' gets both stores and atomics";
    if (!combiner_of(first) || combiner_of(first) != combiner_of(second))
      return "the updates of '{}' do not commute";
    if (kernel_[first].is_atomic_reduce() && !kernel_.monoid_of(first)->is_exact)
      return "the reduction of '{}' is applied in no fixed order";
    if (!rounds(first)) return {};
    return combiner_of(first) == AtomicOp::mul
               ? "the float product in '{}' rounds at each step"
               : "the float sum into '{}' rounds at each step, and only a global array that is "
                 "just added to can be exact";
  }

  const Analysis& analysis_;
  const KernelData& kernel_;
  const PerSymbol<Layout>& layouts_;
  Barriers barriers_;
};

}  // namespace

std::vector<Dependence> find_dependences(const Analysis& analysis,
                                         const PerSymbol<Layout>& layouts) {
  const Finder finder{analysis, layouts};
  std::vector<Dependence> all;
  for (const SymbolId array : analysis.kernel.symbols.keys()) {
    if (auto found = finder.find(array)) all.push_back(std::move(*found));
  }
  return all;
}

std::string explain_order(const Analysis& analysis, const PerSymbol<Layout>& layouts) {
  const CompileOptions& options = analysis.options;
  std::string lines;
  bool depends = false;
  bool races = false;
  for (const Dependence& found : find_dependences(analysis, layouts)) {
    const std::string& name = analysis.kernel[found.array].name;
    std::string text = found.cause;
    if (found.kind == Kind::float_sum && options.reproducible) {
      text = fmt::format("the sum into '{}' is exact, and rounded once", name);
    } else if (found.kind == Kind::shared_ticket && analysis.orders_tickets()) {
      text = fmt::format("the old values of '{}' go by index", name);
    } else if (found.kind == Kind::colliding_stores && options.reproducible) {
      text = fmt::format("where items store to one cell of '{}', the highest wins", name);
    } else if (found.kind == Kind::colliding_stores || found.kind == Kind::unproven_stores) {
      races = true;
    } else {
      depends = true;
      text += found.kind == Kind::float_sum       ? "; reproducible mode makes it exact"
              : found.kind == Kind::shared_ticket ? "; reproducible mode gives them by index"
                                                  : "";
    }
    const Location where = analysis.kernel.locate(found.where);
    lines += fmt::format("  {}: {}\n", line_of(where), text);
  }
  return fmt::format("order: the result {} on the order of items{}\n{}",
                     depends ? "can depend" : "does not depend",
                     races && !depends ? ", unless stores collide" : "", lines);
}

}  // namespace fetchop
