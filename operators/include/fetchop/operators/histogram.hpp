#pragma once

#include "fetchop/operators/basic.hpp"

/// Histograms with NumPy's rules: a bin holds its lower edge, the last one its upper edge too, and
/// NaN and what lies outside are left out.
namespace fetchop::operators {

/// Bins with the edges of `numpy.linspace(low, high, count + 1)`, rounded to the samples' type.
struct EvenBins {
  i64 count;
  double low;
  double high;
};

/// Bins between the elements of one more input, `edges0` for the first dimension and so on. Edges
/// that decrease are a fault.
struct GivenEdges {};

namespace detail {

struct EvenEdges {
  double low;
  double step;
  std::vector<double> edges;
  /// Arithmetic in the samples' own type gives those very edges.
  bool are_exact_in_type;
};

/// Throws an `ArgumentError` for bins that NumPy refuses too.
EvenEdges even_edges(EvenBins bins, Scalar type);

struct Binned {
  Value<bool> is_inside;
  Value<i32> bin;
};

template <class T>
struct EvenAxis {
  EvenAxis(Builder& /*k*/, std::size_t /*dimension*/, EvenBins bins)
      : count{static_cast<i32>(bins.count)}, even{even_edges(bins, scalar_of<T>)} {}

  [[nodiscard]] i32 extent() const { return count; }

  /// Rounding may put a first guess one bin off, which the edges then settle.
  template <class Real>
  Binned find(const Value<T>& x, auto edge) const {
    const auto is_inside = (x >= even.edges.front()) & (x <= even.edges.back());
    const auto place = select(is_inside, (cast<Real>(x) - even.low) * (1 / even.step), 0);
    const auto guess = clamp(cast<i32>(place), 0, count - 1);
    const auto is_above = (x >= edge(guess + 1)) & (guess < count - 1);
    return {is_inside, guess - cast<i32>(x < edge(guess)) + cast<i32>(is_above)};
  }

  Binned find(Builder& k, const Value<T>& x) const {
    constexpr i32 max_table = 2048;
    if (even.are_exact_in_type)
      return find<T>(x, [&](const Value<i32>& j) { return cast<T>(j) * even.step + even.low; });
    if (count > max_table)
      return find<f64>(
          x, [&](const Value<i32>& j) { return cast<T>(cast<f64>(j) * even.step + even.low); });
    const auto table = k.table<T>("edges", {count + 1}, {even.edges.begin(), even.edges.end()});
    return find<T>(x, [&](const Value<i32>& j) { return table[j]; });
  }

  i32 count;
  EvenEdges even;
};

template <class T>
struct GivenAxis {
  GivenAxis(Builder& k, std::size_t dimension, GivenEdges /*bins*/)
      : edges{k.in<T>("edges" + std::to_string(dimension), {"e" + std::to_string(dimension)})} {}

  [[nodiscard]] Index extent() const { return edges.size() - 1; }

  /// Bisects without a branch. Its trips are the same for all items.
  Binned find(Builder& k, const Value<T>& x) const {
    const auto bin = k.var<i64>("bin", 0);
    const auto left = k.var("left", extent());
    k.while_([&] { return left > 1; },
             [&] {
               const auto half = left >> 1;
               bin += half * cast<i64>(x >= edges[bin + half]);
               left -= half;
             });
    return {(x >= edges[0]) & (x <= edges[extent()]) & (extent() > 0), cast<i32>(bin)};
  }

  InputArray<T> edges;
};

template <class T>
Operator checked_edges() {
  Builder k{"checked_edges"};
  const auto given = k.in<T>("given", {"e"});
  const auto checked = k.out<T>("checked", {"e"});
  const auto rule = k.table<T>("edges_must_not_decrease", {1}, {1});
  k.parallel(given.size(), [&](const Index& j) {
    checked[j] = given[j] * rule[cast<i32>(!(given[max(j - 1, 0)] <= given[j]))];
  });
  return Operator{k.finish()};
}

/// What integer weights are summed in, so that no sum wraps.
template <class Weight>
using Total = std::conditional_t<
    is_float(scalar_of<Weight>), Weight,
    WithComponents<Weight, is_signed(scalar_of<Weight>) ? Scalar::i64 : Scalar::u64>>;

/// The totals as `Result`s, or a fault if one does not fit.
template <class Result, std::size_t Rank>
Operator checked_totals() {
  Builder k{"checked_totals"};
  const auto totals = Rows<Rank>::template in<Total<Result>>(k, "totals", "n");
  const auto counts = Rows<Rank>::template out<Result>(k, "counts", "n");
  const auto rule = k.table<ComponentOf<Result>>("sums_must_fit_in_32_bits", {1}, {1});
  Rows<Rank>::parallel(k, "n", [&](const auto&... at) {
    const auto total = totals(at...);
    const auto narrow = cast<ComponentOf<Result>>(total);
    counts(at...) =
        narrow * rule[cast<i32>(any(cast<ComponentOf<Total<Result>>>(narrow) != total))];
  });
  return Operator{k.finish()};
}

template <class T, class Cell, bool Weighted, class... Bins, std::size_t... Axis>
Operator histogram(std::index_sequence<Axis...> /*axes*/, Bins... bins) {
  static_assert(std::same_as<T, f32> || std::same_as<T, f64>,
                "samples are f32 or f64; count integers with bincount");
  using Sample = Point<T, sizeof...(Bins)>;
  Builder k{"histogram"};
  const auto samples = k.in<Sample>("samples", {"n"});
  const auto weights = Weighted ? std::optional{k.in<Cell>("weights", {"n"})} : std::nullopt;
  const std::tuple axes{
      std::conditional_t<std::same_as<Bins, GivenEdges>, GivenAxis<T>, EvenAxis<T>>{k, Axis,
                                                                                    bins}...};
  using Sum = std::conditional_t<Weighted, Total<Cell>, Cell>;
  const auto counts = k.out<Sum>("counts", {std::get<Axis>(axes).extent()...});
  k.parallel(samples.size(), [&](const Index& i) {
    const auto sample = samples[i];
    const std::array found{std::get<Axis>(axes).find(k, coordinate(sample, Axis))...};
    const auto amount = cast<ComponentOf<Sum>>(weights ? (*weights)[i] : k.constant<Cell>(1));
    k.if_((... & found[Axis].is_inside), [&] { counts(found[Axis].bin...) += amount; });
  });
  Operator counting{k.finish()};
  if (!Weighted) counting = counting.with({.counts = {"counts"}});
  constexpr bool narrows = !std::same_as<Sum, Cell>;
  if (!narrows && (std::same_as<Bins, EvenBins> && ...)) return counting;

  Graph g{"histogram"};
  std::vector<Feed> feeds;
  for (const Port& port : counting.ports()) {
    if (port.is_output) continue;
    const Wire given =
        g.array(port.name, Role::in, port.type, std::array{Extent{port.extents.front()}});
    feeds.emplace_back(port.name.starts_with("edges") ? g.apply(checked_edges<T>(), {given})
                                                      : given);
  }
  Wire result = g.apply(counting, feeds);
  if constexpr (narrows) result = g.apply(checked_totals<Wide<Cell>, sizeof...(Bins)>(), {result});
  g.output("counts", result);
  return g.finish();
}

}  // namespace detail

template <class Bins>
concept HistogramAxis = std::same_as<Bins, EvenBins> || std::same_as<Bins, GivenEdges>;

/// `(in samples[n], in edges..., out counts)`, with bins for each dimension. For several, a sample
/// is a vector.
template <class T, std::integral Count = u32, HistogramAxis... Bins>
Operator histogram(Bins... bins) {
  return detail::histogram<T, Count, false>(std::index_sequence_for<Bins...>{}, bins...);
}

/// `(in samples[n], in weights[n], in edges..., out counts)`. Integer weights give counts of at
/// least 32 bits, and a fault if one does not fit in those.
template <class T, ElementType Weight = T, HistogramAxis... Bins>
Operator weighted_histogram(Bins... bins) {
  return detail::histogram<T, Weight, true>(std::index_sequence_for<Bins...>{}, bins...);
}

}  // namespace fetchop::operators
