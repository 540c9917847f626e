// Items own their cells when the indices of any access determine the item that makes it.
//
// In one dimension, each access's index is split into a part that depends on the item's own
// indices, which all accesses must share, and a rest. If the item's indices step over all that the
// rest and the smaller steps can add, as the digits of a number do, they can be read back.

#include <algorithm>
#include <set>

#include "fetchop/compiler/analysis/effects.hpp"
#include "fetchop/compiler/analysis/polynomial.hpp"

namespace fetchop {
namespace {

/// Accesses at more different indices than this are not compared pair by pair.
constexpr std::size_t max_distinct_indices = 64;

class Dimension {
 public:
  explicit Dimension(const Ranges& ranges) : ranges_{ranges}, kernel_{ranges.kernel()} {}

  /// The axes that can be read back from any of `indices`.
  std::vector<Id> determined_axes(const std::set<Id>& indices) {
    if (indices.size() > max_distinct_indices) return {};
    for (const Id index : indices) {
      if (!add(Polynomial::of_index(ranges_, index))) return {};
    }
    std::vector<Id> remaining;
    std::ranges::copy_if(kernel_.axes, std::back_inserter(remaining),
                         [&](Id axis) { return item_part_.has(axis); });
    std::vector<Id> determined = remaining;
    Polynomial covered;
    while (!remaining.empty()) {
      const auto digit = std::ranges::find_if(
          remaining, [&](Id axis) { return is_next_digit(axis, remaining, covered); });
      if (digit == remaining.end()) return {};
      covered = covered + stride(*digit) * (Polynomial::of(ranges_, kernel_[*digit][0]) - 1);
      remaining.erase(digit);
    }
    return determined;
  }

 private:
  struct Rest {
    Polynomial low;
    Polynomial high;
  };

  [[nodiscard]] bool is_shared(const Polynomial& value) const {
    return value.is_valid() && std::ranges::all_of(value.terms(), [&](const auto& term) {
             return std::ranges::all_of(term.factors, [&](Id factor) {
               return factor == Id::none || is_launch_constant(kernel_, factor);
             });
           });
  }

  /// Bounds, in values that all items share, on a term that varies within an item.
  [[nodiscard]] std::optional<Rest> bound(const Polynomial& term) const {
    for (const Id factor : term.terms().front().factors) {
      if (factor == Id::none || kernel_[factor].op != Op::for_ ||
          ranges_[kernel_[factor][2]].low < 0)
        continue;
      const Polynomial slope = term.coefficient_of(factor);
      const Rest rest{slope * Polynomial::of(ranges_, kernel_[factor][0]),
                      slope * (Polynomial::of(ranges_, kernel_[factor][1]) - 1)};
      if (slope.interval(ranges_).low >= 0 && is_shared(rest.low) && is_shared(rest.high))
        return rest;
    }
    const Interval values = term.interval(ranges_);
    return values.is_bounded() ? std::optional{Rest{values.low, values.high}} : std::nullopt;
  }

  bool add(const Polynomial& index) {
    Polynomial item_part;
    Rest rest;
    for (const auto& monomial : index.terms()) {
      const Polynomial term{monomial};
      if (std::ranges::any_of(kernel_.axes, [&](Id axis) { return term.has(axis); })) {
        item_part = item_part + term;
        continue;
      }
      const auto limits = is_shared(term) ? Rest{term, term} : bound(term);
      if (!limits) return false;
      rest = {rest.low + limits->low, rest.high + limits->high};
    }
    if (rests_.empty()) item_part_ = item_part;
    rests_.push_back(rest);
    return index.is_valid() && item_part == item_part_;
  }

  [[nodiscard]] Polynomial stride(Id axis) const {
    const Polynomial slope = item_part_.coefficient_of(axis);
    return slope.interval(ranges_).high <= 0 ? slope * -1 : slope;
  }

  /// Whether `axis` has the smallest of the remaining strides, and steps over what is covered.
  [[nodiscard]] bool is_next_digit(Id axis, const std::vector<Id>& remaining,
                                   const Polynomial& covered) const {
    const Polynomial step = stride(axis);
    if (!is_shared(step) || !is_shared(covered)) return false;
    const auto is_clearly_smaller = [&](Id other) {
      const Interval gap = (step - stride(other)).interval(ranges_);
      return gap.low > 0;
    };
    if (std::ranges::any_of(remaining, is_clearly_smaller)) return false;
    return std::ranges::all_of(rests_, [&](const Rest& upper) {
      return std::ranges::all_of(rests_, [&](const Rest& lower) {
        return is_never_negative(ranges_, step - 1 - covered - (upper.high - lower.low));
      });
    });
  }

  const Ranges& ranges_;
  const KernelData& kernel_;
  Polynomial item_part_;
  std::vector<Rest> rests_;
};

}  // namespace

bool items_own_cells(const Ranges& ranges, std::span<const Id> accesses) {
  const KernelData& kernel = ranges.kernel();
  std::array<std::set<Id>, max_operands> indices;
  for (const Id access : accesses) {
    const auto operands = kernel[kernel[access][0]].operands();
    for (std::size_t at = 0; at < operands.size(); ++at) indices[at].insert(operands[at]);
  }
  std::set<Id> open;
  for (const Id axis : kernel.axes) {
    // Each group has its own local arrays.
    const bool is_apart = kernel[axis].axis() == Axis::group && !accesses.empty() &&
                          kernel[kernel.array_of(accesses.front())].role == Role::local;
    if (ranges[axis].high > 0 && !is_apart) open.insert(axis);
  }
  for (const auto& dimension : indices) {
    for (const Id axis : Dimension{ranges}.determined_axes(dimension)) open.erase(axis);
  }
  return accesses.empty() || open.empty();
}

}  // namespace fetchop
