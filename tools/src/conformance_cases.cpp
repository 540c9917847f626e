#include "conformance_cases.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <random>

#include "fetchop/compiler/evaluate.hpp"
#include "fetchop/expr/host_arithmetic.hpp"

namespace fetchop::tools {
namespace {

constexpr std::size_t contended_cells = 5;

std::vector<Constant> special_values(Scalar type) {
  std::vector<Constant> values;
  if (is_float(type)) {
    constexpr double infinity = std::numeric_limits<double>::infinity();
    for (const double value :
         {0.0, -0.0, 1.0, -1.0, 3.0, -5.0, 0.1, infinity, -infinity, std::nan(""), -std::nan("")})
      values.push_back(Constant::from_real(type, value));
    values.push_back(Constant::from_bits(type, Constant::from_real(type, infinity).bits() - 1));
    return values;
  }
  // The fourth carries into the top byte.
  const u64 top = u64{1} << (bits_of(type) - 1);
  for (const u64 bits : {u64{0}, u64{1}, u64{2}, (top >> 7) - 1, u64{7}, u64{100}, top - 1, top,
                         top + 1, ~u64{4}, ~u64{1}, ~u64{0}})
    values.push_back(Constant::from_bits(type, bits));
  return values;
}

/// Float sums and products stay exact in any order: all but a few operands change nothing.
Constant contending_value(AtomicOp op, Scalar type, bool is_rare, std::mt19937_64& random) {
  const u64 draw = random();
  const auto small = static_cast<i64>(draw % 7) - 3;
  const bool scales = op == AtomicOp::mul || op == AtomicOp::div;
  if (is_float(type)) {
    if (scales)
      return Constant::from_real(type, (small < 0 ? -1 : 1) * (is_rare && draw % 11 == 0 ? 2 : 1));
    if (info(op).combiner == AtomicOp::add)
      return Constant::from_real(type, is_rare ? static_cast<double>(small) : 0);
    return Constant::from_real(
        type,
        static_cast<double>(op == AtomicOp::cmpxchg ? small : static_cast<i64>(draw % 201) - 100));
  }
  const u64 bit = u64{1} << draw % static_cast<u64>(bits_of(type));
  switch (op) {
    case AtomicOp::mul: return Constant::from_bits(type, draw | 1);
    case AtomicOp::div:
      return Constant::from_bits(type, is_rare && draw % 11 == 0      ? 2
                                       : is_signed(type) && small < 0 ? ~u64{0}
                                                                      : 1);
    case AtomicOp::bit_and: return Constant::from_bits(type, is_rare ? ~bit : ~u64{0});
    case AtomicOp::bit_or: return Constant::from_bits(type, is_rare ? bit : 0);
    case AtomicOp::bit_xor: return Constant::from_bits(type, bit);
    case AtomicOp::inc_wrap:
    case AtomicOp::dec_wrap: return Constant::from_bits(type, 37);
    case AtomicOp::logical_and:
    case AtomicOp::logical_or:
    case AtomicOp::cmpxchg: return Constant::from_bits(type, static_cast<u64>(small));
    default: return Constant::from_bits(type, draw);
  }
}

class Judge {
 public:
  Judge(const Trial& trial, bool divides_exactly)
      : trial_{trial}, divides_exactly_{divides_exactly} {}

  /// A conditional atomic stores only what is less than 100.
  [[nodiscard]] bool stores(Constant old, const Update& update) const {
    const std::array operands{sum(old, update), Literal{100}.as(old.type()).value_or(Constant{})};
    return trial_.form != Trial::Form::conditional ||
           evaluate(Op::lt, Scalar::boolean, operands) == Constant::of(true);
  }

  [[nodiscard]] Constant after(Constant old, const Update& update) const {
    return stores(old, update) ? sum(old, update) : old;
  }

  /// Arithmetic may give any NaN.
  [[nodiscard]] u64 key(Constant value) const {
    const bool moves_bits = trial_.op == AtomicOp::xchg || trial_.op == AtomicOp::cmpxchg;
    return is_float(value.type()) && !moves_bits && std::isnan(value.real()) ? ~u64{0}
                                                                             : value.bits();
  }

  /// Allows for what is left to the device: subnormals, and the last bits of a division.
  [[nodiscard]] bool agree(Constant wanted, Constant got) const {
    if (key(wanted) == key(got)) return true;
    if (!is_float(wanted.type()) || wanted.type() == Scalar::f64 || trial_.op != AtomicOp::div)
      return false;
    if (got.real() == 0 && std::abs(wanted.real()) < 4 * double{std::numeric_limits<f32>::min()})
      return true;
    return !divides_exactly_ &&
           std::max(wanted.bits(), got.bits()) - std::min(wanted.bits(), got.bits()) <= 3;
  }

  /// Each update is an edge from its old value to its new one. They form one serial order exactly
  /// if a path from the first value to the last can use each edge once.
  [[nodiscard]] bool chains(Constant first, Constant last,
                            const std::vector<std::pair<Constant, Constant>>& edges) const {
    std::map<u64, i64> balance{{key(first), 1}};
    --balance[key(last)];
    std::multimap<u64, u64> unused;
    for (const auto& [from, to] : edges) {
      --balance[key(from)];
      ++balance[key(to)];
      unused.emplace(key(from), key(to));
    }
    for (std::vector<u64> reached{key(first)}; !reached.empty();) {
      const u64 from = reached.back();
      reached.pop_back();
      for (auto edge = unused.find(from); edge != unused.end(); edge = unused.find(from))
        reached.push_back(unused.extract(edge).mapped());
    }
    return unused.empty() &&
           std::ranges::all_of(balance, [](const auto& entry) { return entry.second == 0; });
  }

 private:
  [[nodiscard]] Constant sum(Constant old, const Update& update) const {
    return with_host_type(old.type(), [&]<class T>(T) {
      return Constant::of(host::result_of(trial_.op, old.as<T>(), update.value.as<T>(),
                                          update.replacement.as<T>()));
    });
  }

  const Trial& trial_;
  bool divides_exactly_;
};

}  // namespace

std::vector<Trial> trials_for(Scalar type, bool only_reductions) {
  std::vector<Trial> trials;
  for (const AtomicInfo& row : atomic_table) {
    if (includes(row.kinds, type) && (!only_reductions || row.combiner))
      trials.push_back({row.name, row.op});
  }
  if (!only_reductions)
    trials.insert(trials.end(), {{"atomic_update", AtomicOp::add, Trial::Form::update},
                                 {"atomic_if", AtomicOp::add, Trial::Form::conditional}});
  return trials;
}

Scenario make_scenario(AtomicOp op, Scalar type, std::size_t contenders, std::size_t group,
                       bool spread) {
  const std::vector<Constant> specials = special_values(type);
  const Constant one = Literal{1}.as(type).value_or(Constant{});
  const std::size_t pairs = (specials.size() * specials.size() + group - 1) / group * group;
  Scenario scenario;
  for (std::size_t at = 0; at < pairs; ++at) {
    const Constant value = specials[at % specials.size()];
    const bool would_fault = op == AtomicOp::div && is_integer(type) && value.bits() == 0;
    scenario.cells.push_back(specials[at / specials.size() % specials.size()]);
    scenario.updates.push_back(
        {at, would_fault ? one : value, specials[(at + 5) % specials.size()]});
  }
  std::mt19937_64 random{static_cast<u64>(op)};
  for (std::size_t at = 0; at < contenders; ++at) {
    // Cells that nobody updates must keep their bits, whatever they are.
    const bool is_contended = (spread ? at : at % group) < contended_cells;
    if (!spread || at < group)
      scenario.cells.push_back(!is_contended ? specials[at % specials.size()]
                               : op == AtomicOp::cmpxchg || is_float(type)
                                   ? one
                                   : Constant::from_bits(type, random()));
    const std::size_t cell = pairs + (spread ? 0 : at / group * group) + random() % contended_cells;
    const Constant value = contending_value(op, type, at % (contenders / 64) == 0, random);
    scenario.updates.push_back({cell, value, contending_value(op, type, false, random)});
  }
  return scenario;
}

Scenario make_contention(AtomicOp op, Scalar type, const std::vector<std::size_t>& cell_of_item) {
  // Few enough for the sums of a `bf16` to stay exact.
  constexpr std::size_t changes_a_cell = 32;
  const std::size_t cells = std::ranges::max(cell_of_item) + 1;
  const std::size_t rarity = cell_of_item.size() / cells / changes_a_cell + 1;
  std::mt19937_64 random{static_cast<u64>(op)};
  Scenario scenario;
  for (std::size_t cell = 0; cell < cells; ++cell)
    scenario.cells.push_back(is_float(type) ? Constant::from_real(type, 1)
                                            : Constant::from_bits(type, random()));
  for (const std::size_t cell : cell_of_item) {
    const Constant value = contending_value(op, type, random() % rarity == 0, random);
    scenario.updates.push_back({cell, value, value});
  }
  return scenario;
}

std::string judge(const Trial& trial, const Scenario& scenario,
                  const std::vector<Constant>& returned, const std::vector<Constant>& final_cells,
                  bool divides_exactly) {
  const Judge rules{trial, divides_exactly};
  std::vector<std::vector<std::size_t>> items(scenario.cells.size());
  for (std::size_t item = 0; item < scenario.updates.size(); ++item)
    items[scenario.updates[item].cell].push_back(item);

  for (std::size_t cell = 0; cell < items.size(); ++cell) {
    const Constant first = scenario.cells[cell];
    const Constant last = final_cells[cell];
    if (items[cell].empty() && first != last)
      return fmt::format("a cell of {} that nobody updates became {}", to_string(first),
                         to_string(last));
    if (items[cell].size() > 1 && !returned.empty() && trial.form != Trial::Form::conditional) {
      std::vector<std::pair<Constant, Constant>> edges;
      for (const std::size_t item : items[cell])
        edges.emplace_back(returned[item], rules.after(returned[item], scenario.updates[item]));
      if (!rules.chains(first, last, edges))
        return fmt::format("the old values of {} updates of one cell fit no serial order",
                           edges.size());
      continue;
    }
    // What is left has one right answer: a lone update, a reduction, or the sum of what was stored.
    Constant wanted = first;
    for (const std::size_t item : items[cell]) {
      const Update& update = scenario.updates[item];
      const bool says_stored = trial.form != Trial::Form::conditional || returned[item].bits() != 0;
      const bool is_right =
          returned.empty() || items[cell].size() > 1 ||
          (trial.form == Trial::Form::conditional ? says_stored == rules.stores(first, update)
                                                  : rules.key(returned[item]) == rules.key(first));
      if (!is_right)
        return fmt::format("with {} on a cell of {} it returned {}", to_string(update.value),
                           to_string(first), to_string(returned[item]));
      if (says_stored)
        wanted = Judge{{trial.name, trial.op}, divides_exactly}.after(wanted, update);
    }
    if (!rules.agree(wanted, last)) {
      const std::string cause = items[cell].size() == 1
                                    ? to_string(scenario.updates[items[cell][0]].value)
                                    : fmt::format("{} updates", items[cell].size());
      return fmt::format("with {}, a cell of {} became {}, not {}", cause, to_string(first),
                         to_string(last), to_string(wanted));
    }
  }
  return {};
}

}  // namespace fetchop::tools
